"""Orders a list of files so that a subagent's file comes after any whose run may take it in.

Whether one does is known only once it is read. A subagent's file that none took in is a run of its own.
"""

import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from tracecheck._util.values import dig
from tracecheck.formats.files.neighbours import files_in, first_bytes, first_record, matches_in, stem_of, unpacked
from tracecheck.inputs.sources import Source
from tracecheck.trace.times import seconds_of

_HEAD = 512
# Patterns are compiled when they are needed, since this module is loaded at every start.
_CLAUDE_CALL = rb'"type": ?"(tool_use)"'
_CURSOR_PROMPT = rb'\{"role": ?"user", ?"message":'
# Claude Code's own errands, which no call starts. Their files copy the session's history.
_CLAUDE_ERRANDS = ("agent-acompact-", "agent-aside_question-", "agent-aprompt_suggestion-")
_CLAUDE_JOURNAL = r"subagents[/\\]workflows[/\\][^/\\]+[/\\]journal\.jsonl$"


def subagents_last(sources: list[Source]) -> list[Source]:
    """Also adds the files in a Claude Code session's folder of subagents, and drops the notes beside those."""
    sources = [*sources, *_unnamed_in_sessions(sources)]
    if len(sources) < 2:
        return sources
    paths = {unpacked(source.path) for source in sources}
    sources = [source for source in sources if not _is_note(unpacked(source.path), paths)]
    started: dict[str, float] = {}
    referred: set[str] = set()
    for source in sources:
        if source.is_local_file and not source.path.endswith(".eval"):
            head = first_bytes(source.path, _HEAD)
            if (time := _start_of_subagent(source.path, head)) is not None:
                started[source.path] = time
            elif b'"ATIF-' in head or b'"schema_version"' in head or "trajectory" in os.path.basename(source.path):
                from tracecheck.formats.atif.files import referred_files

                referred.update(map(os.path.realpath, referred_files(source.path)))
    if referred:
        started |= {source.path: 0 for source in sources if os.path.realpath(source.path) in referred}
    last = [replace(source, is_subagents=True) for source in sources if source.path in started]
    last.sort(key=lambda source: started[source.path])
    return [*(source for source in sources if source.path not in started), *last]


def is_subagents_file(path: str) -> bool:
    return _start_of_subagent(path, first_bytes(path, _HEAD)) is not None


def _start_of_subagent(path: str, head: bytes) -> float | None:
    """None unless the file is a subagent's. One starts before those that it starts."""
    name = os.path.basename(path)
    if name.startswith("agent-"):
        line = first_record(path, having="isSidechain")
        if line.get("isSidechain"):
            return seconds_of(line.get("timestamp")) or 0
    if b'"session_meta"' in head or name.startswith("rollout-"):
        from tracecheck.formats.codex.subagents import parent_of

        thread = first_record(path).get("payload")
        return (seconds_of(dig(thread, "timestamp")) or 0) if parent_of(thread) else None
    if b'"projectHash"' in head and (header := first_record(path)).get("kind") == "subagent":
        return seconds_of(header.get("startTime")) or 0
    if re.match(_CURSOR_PROMPT, head):
        from tracecheck.formats.cursor.subagents import is_among_subagents

        return 0 if is_among_subagents(path) else None
    return None


def _unnamed_in_sessions(sources: list[Source]) -> Iterator[Source]:
    """Those with calls. If the session does not show what started one, it is checked all the same."""
    known: set[str] | None = None
    for source in sources:
        folder = os.path.join(os.path.dirname(source.path), stem_of(source.path), "subagents")
        if source.folder is None and not source.parts and os.path.isdir(folder):
            known = known or {os.path.realpath(one.path) for one in sources}
            for inner in sorted(inner for inner, _, _ in os.walk(folder)):
                for path in files_in(inner, "agent-", ".jsonl"):
                    is_new = (real := os.path.realpath(path)) not in known
                    known.add(real)
                    is_errand = os.path.basename(path).startswith(_CLAUDE_ERRANDS)
                    if is_new and not is_errand and any(matches_in(path, re.compile(_CLAUDE_CALL))):
                        yield Source(path, os.path.getsize(path))


def _is_note(path: str, paths: set[str]) -> bool:
    if path.endswith(".meta.json") and os.path.basename(path).startswith("agent-"):
        return path.removesuffix(".meta.json") + ".jsonl" in paths
    return path.endswith("journal.jsonl") and re.search(_CLAUDE_JOURNAL, path) is not None
