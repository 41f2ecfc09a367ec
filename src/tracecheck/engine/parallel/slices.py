"""Cuts one large JSONL file into slices that can be read side by side.

A cut is only a guess that no run spans it. Reading the slice before it proves the guess, or says that it was wrong.
"""

import io
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import orjson

from tracecheck.formats.base import SHAPE_ERRORS
from tracecheck.formats.detect import detect
from tracecheck.formats.read import reader_for
from tracecheck.formats.registry import FORMATS
from tracecheck.inputs.encoding import BLOCK, Chunks, UnreadableError, as_utf8
from tracecheck.inputs.records import read_records
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Log
from tracecheck.trace.dispatch import Dispatch
from tracecheck.trace.file import ReadOptions, Trace

# How far past the ideal place a cut is looked for.
SEARCH_BYTES = 4 << 20


class Slice(NamedTuple):
    start: int
    end: int
    input_format: str
    is_last: bool


def cut(source: Source, options: ReadOptions, size: int) -> list[Slice]:
    """Slices of about this size, or none if the file has to be read whole."""
    offsets = [0]
    with suppress(OSError, UnreadableError), source.open() as stream:
        name = _format_of(stream, options)
        ends_run = None if name is None else FORMATS[name].load().ends_run
        while name and ends_run and offsets[-1] + size < source.size:
            offset = _next_cut(stream, offsets[-1] + size, ends_run)
            if offset is None or offset >= source.size:
                break
            offsets.append(offset)
        if name and len(offsets) > 1:
            return [Slice(start, end, name, end == source.size) for start, end in pairwise([*offsets, source.size])]
    return []


def read_slice(source: Source, part: Slice, options: ReadOptions, dispatch: Dispatch, log: Log) -> int | None:
    """The number of lines, or None if the slice does not stand alone. Lines and runs are counted from its start."""
    trace = Trace(source.name, options, dispatch, Log())
    reader = reader_for(part.input_format, trace)
    try:
        with source.open() as stream:
            stream.seek(part.start)
            # The last slice reads to the end, as one process would if the file has grown.
            within = Chunks(lambda: stream.read(BLOCK if part.is_last else min(BLOCK, part.end - stream.tell())))
            buffered: BinaryIO = io.BufferedReader(within)
            reader.feed(read_records(buffered if part.start else as_utf8(buffered), trace, lambda: None))
        if not part.is_last and not reader.is_between_runs():
            return None
        reader.finish()
    except (OSError, UnreadableError):
        return None
    log.merge(trace.log.in_line_order())
    return trace.lines


def _format_of(stream: BinaryIO, options: ReadOptions) -> str | None:
    """None unless the file is plain UTF-8 that opens with an object."""
    head = stream.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not head.startswith(b"{") or b"\0" in head:
        return None
    stream.seek(0)
    trace = Trace("", options, Dispatch([], lambda run: None), Log())
    detected, _ = detect(read_records(as_utf8(stream), trace, lambda: None), trace)
    return detected and (options.input_format or detected)


def _next_cut(stream: BinaryIO, start: int, ends_run: Callable[[Any], bool]) -> int | None:
    stream.seek(start)
    stream.readline(SEARCH_BYTES)
    while stream.tell() < start + SEARCH_BYTES and (line := stream.readline(SEARCH_BYTES)).endswith(b"\n"):
        with suppress(*SHAPE_ERRORS):
            if ends_run(orjson.loads(line)):
                return stream.tell()
    return None
