"""Lists the traces to read. A file that a folder skips must not be passed over in silence if it holds steps."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from tracecheck.formats.finding.families import subagents_last
from tracecheck.formats.finding.task_folders import with_tasks_joined
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.compression import decompressed
from tracecheck.inputs.encoding import UnreadableError, as_utf8
from tracecheck.inputs.find import find_sources, with_folders_joined
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics, FileDiagnostics
from tracecheck.trace.unread import sightings

# Source code and prose quote steps, and media hold none.
_NOT_TESTED = (
    "md mdx rst html xml toml yaml yml ini cfg lock sarif patch diff ipynb py pyi pyc js mjs ts tsx jsx map go rs"
    " java kt c h cpp cs rb php sh css so png jpg jpeg gif svg webp pdf mp3 mp4 wav cast"
)
_NEVER_LOGS = tuple(f".{suffix}" for suffix in _NOT_TESTED.split())
_LONGEST_LINE = 8 << 20


def find_traces(arguments: Iterable[str], options: ReadOptions, diagnostics: Diagnostics) -> list[Source]:
    """The traces that the arguments lead to, less those of `ignore_files`."""
    arguments = list(arguments)
    others: list[Source] = []
    traces = find_sources(arguments, diagnostics, others)
    for source in others:
        if not is_ignored(source, options):
            file = FileDiagnostics(source.name)
            if not source.name.lower().endswith(_NEVER_LOGS):
                refuse_steps(file, _json_lines(source))
            if not file.diagnostics.error_count:
                diagnostics.skip_file(source.name)
            diagnostics.merge(file.diagnostics)
    named = set(arguments)
    traces = [source for source in traces if _is_wanted(source, named, options)]
    traces = subagents_last(with_tasks_joined(with_folders_joined(traces)))
    return [source for source in traces if not source.is_subagents or _is_wanted(source, named, options)]


def refuse_steps(file: FileDiagnostics, values: Iterable[tuple[int, Any]]) -> None:
    for line, value in values:
        if found := sightings(value, may_be_settings=True):
            advice = "name it as a trace, or list it under [input] ignore_files"
            file.error(line, f"this file would be skipped, but holds what looks like {found[0]}; {advice}")
            return


def _is_wanted(source: Source, named: set[str], options: ReadOptions) -> bool:
    return source.path in named or not is_ignored(source, options)


def is_ignored(source: Source, options: ReadOptions) -> bool:
    path = "/" + source.name.replace("\\", "/")
    return any(
        fnmatchcase(path, "*/" + glob.removeprefix("**/").removeprefix("./").lstrip("/"))
        for glob in options.ignore_files
    )


def _json_lines(source: Source) -> Iterator[tuple[int, str]]:
    """The lines that may hold JSON, and then the start of the file as a whole, in case it is pretty-printed."""
    if not source.size:  # or a pipe, which would block
        return
    try:
        with source.open() as stream:
            start, rest, number = b"", b"", 1
            for chunk in as_utf8(decompressed(stream)):
                if not start and b"\0" in chunk:
                    return
                start += chunk if len(start) < _LONGEST_LINE else b""
                *lines, rest = (rest[-_LONGEST_LINE:] + chunk).split(b"\n")
                yield from (
                    (at, line.decode(errors="replace")) for at, line in enumerate(lines, number) if b"{" in line
                )
                number += len(lines)
            yield number, rest.decode(errors="replace")
            if start.lstrip()[:1] in (b"{", b"["):
                yield 1, start.decode(errors="replace").strip()
    except (OSError, UnreadableError):
        return
