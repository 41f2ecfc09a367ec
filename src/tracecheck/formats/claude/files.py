"""Where Claude Code, and Entire's checkpoints of it, keep the transcripts of a session's subagents."""

import os
import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.files.neighbours import (
    file_at,
    files_in,
    first_record,
    matches_in,
    plain_name,
    stem_of,
    unpacked,
)
from tracecheck.formats.messages.content import text_of
from tracecheck.trace.times import seconds_of

_STARTED = re.compile(rb'"agentId": ?"([\w-]+)"')


class SubagentFiles:
    def __init__(self, transcript: str) -> None:
        # The id on the latest line. A resumed session has had others.
        self.session: Any = None
        self._folder, self._stem = os.path.dirname(transcript), stem_of(transcript)
        self._by_call: dict[str, dict[str, str]] = {}

    def of_agent(self, agent_id: Any) -> str | None:
        if plain_name(agent_id) is None:
            return None
        paths = (file_at(os.path.join(folder, f"agent-{agent_id}.jsonl")) for folder in self._folders())
        return next(filter(None, paths), None)

    def of_call(self, call_id: Any) -> str | None:
        if plain_name(call_id) is None:
            return None
        for folder in self._own_folders():
            if folder not in self._by_call:
                self._by_call[folder] = _calls_noted_in(folder)
            if call_id in self._by_call[folder]:
                return self._by_call[folder][call_id]
        for checkpoint in (self._folder, os.path.join(self._folder, os.pardir)) if self._stem == "full" else ():
            if paths := files_in(os.path.join(checkpoint, "tasks", call_id), "agent-", ".jsonl"):
                return paths[0]
        return None

    def of_prompt(self, prompt: Any, since: float | None, until: float | None) -> list[str]:
        """This session's that open with the prompt within that time, the earliest first."""
        found = []
        for folder in self._folders() if type(prompt) is str and prompt else ():
            for path in files_in(folder, "agent-", ".jsonl"):
                line = first_record(path, having="message")
                if line.get("sessionId") == self.session and text_of(dig(line, "message", "content")) == prompt:
                    time = seconds_of(line.get("timestamp"))
                    if time is None or (since or time) <= time <= (until or time):
                        found.append((time or 0, path))
        return [path for _, path in sorted(found)]

    def of_workflow(self, run_id: Any) -> tuple[list[str], bool]:
        """Its subagents' files, and whether those are all that its journal names."""
        for folder in self._own_folders() if plain_name(run_id) else ():
            inner = os.path.join(folder, "workflows", run_id)
            if paths := files_in(inner, "agent-", ".jsonl"):
                journal = file_at(os.path.join(inner, "journal.jsonl"))
                named = {f"agent-{one.decode()}" for one in matches_in(journal, _STARTED)} if journal else set()
                return paths, named <= set(map(stem_of, paths))
        return [], False

    def _own_folders(self) -> list[str]:
        if self._stem.startswith("agent-"):
            return [self._folder]
        names = dict.fromkeys((self._stem, plain_name(self.session) or self._stem, ""))
        return [os.path.join(self._folder, name, "subagents") for name in names]

    def _folders(self) -> list[str]:
        """Version 2.0 kept every session's subagents among the sessions."""
        return list(dict.fromkeys((*self._own_folders(), self._folder)))


def noted_type(transcript: str | None) -> str | None:
    """A subagent's type, from the note beside its transcript."""
    note = transcript and file_at(unpacked(transcript).removesuffix(".jsonl") + ".meta.json")
    name = first_record(note).get("agentType") if note else None
    return name if type(name) is str and name else None


def _calls_noted_in(folder: str) -> dict[str, str]:
    by_call = {}
    for note in files_in(folder, "agent-", ".meta.json"):
        call_id = first_record(note).get("toolUseId")
        if type(call_id) is str and (path := file_at(unpacked(note).removesuffix(".meta.json") + ".jsonl")):
            by_call[call_id] = path
    return by_call
