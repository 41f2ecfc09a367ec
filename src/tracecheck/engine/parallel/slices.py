"""Cuts one large JSONL file into slices that can be read side by side.

A cut is only a guess that no run spans it. Reading the slice before it proves the guess, or says that it was wrong.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import orjson

from tracecheck.formats.base import Format, Reader
from tracecheck.formats.detect import detect, forced_format
from tracecheck.formats.files.long_lists import LONG_LISTS
from tracecheck.formats.options import ReadOptions
from tracecheck.formats.read import events_of, last_events
from tracecheck.formats.registry import FORMATS
from tracecheck.inputs import limits
from tracecheck.inputs.changes import Stamp
from tracecheck.inputs.encoding import BLOCK, UnreadableError, as_utf8, stream_of
from tracecheck.inputs.records import Records
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics, FileDiagnostics
from tracecheck.trace.events import Stretch
from tracecheck.trace.file import TraceFile
from tracecheck.trace.follower import Begin, Followers
from tracecheck.trace.malformed import SHAPE_ERRORS

# How far past the ideal place a cut is looked for.
SEARCH_BYTES = 4 << 20


class Slice(NamedTuple):
    start: int
    end: int
    input_format: str
    is_last: bool
    # Of the file before it was cut.
    stamp: Stamp


def cut(source: Source, options: ReadOptions, size: int) -> list[Slice]:
    """Slices of about this size, or none if the file has to be read whole."""
    offsets = [0]
    with suppress(OSError, UnreadableError, MemoryError):
        stamp = source.stamp()
        with source.open() as stream:
            known = _format_of(stream, options)
            if known is None:
                return []
            reader = known.open(TraceFile(source.name, options))
            while offsets[-1] + size < source.size:
                offset = _next_cut(stream, offsets[-1] + size, reader)
                if offset is None or offset >= source.size:
                    break
                offsets.append(offset)
        if len(offsets) > 1:
            bounds = pairwise([*offsets, source.size])
            return [Slice(start, end, known.name, end == source.size, stamp) for start, end in bounds]
    return []


def read_slice(source: Source, part: Slice, options: ReadOptions, begin: Begin, diagnostics: Diagnostics) -> int | None:
    """The number of lines, or None if the slice does not stand alone. Lines and runs are counted from its start."""
    reading, followers = _SliceReading(source, part, options), Followers(begin)
    for stretches in reading:
        followers.deliver(stretches)
    diagnostics.merge(reading.file.diagnostics.in_line_order())
    return reading.lines


class _SliceReading:
    def __init__(self, source: Source, part: Slice, options: ReadOptions) -> None:
        self.file = TraceFile(source.name, options)
        self.lines: int | None = None
        self._source = source
        self._part = part

    def __iter__(self) -> Iterator[list[Stretch]]:
        part, reader = self._part, FORMATS[self._part.input_format].open(self.file)
        with suppress(OSError, UnreadableError):
            with self._source.open() as stream:
                stream.seek(part.start)
                # The last slice reads to the end, as one process would if the file has grown.
                within = stream_of(lambda: stream.read(BLOCK if part.is_last else min(BLOCK, part.end - stream.tell())))
                records = Records(within if part.start else as_utf8(within), self.file, {})
                yield from events_of(reader, records)
            if part.is_last or reader.is_between_runs():
                yield last_events(reader)
                self.lines = records.lines


def _format_of(stream: BinaryIO, options: ReadOptions) -> Format | None:
    """None unless the file is plain UTF-8 that opens with an object."""
    head = stream.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not head.startswith(b"{") or b"\0" in head:
        return None
    stream.seek(0)
    detected, _ = detect(iter(Records(as_utf8(stream), FileDiagnostics(""), LONG_LISTS)), options.input_map)
    return detected and (forced_format(options.input_format, options.input_map) or detected)


def _next_cut(stream: BinaryIO, start: int, reader: Reader) -> int | None:
    stream.seek(start)
    stream.readline(SEARCH_BYTES)
    while stream.tell() < start + SEARCH_BYTES and (line := stream.readline(SEARCH_BYTES)).endswith(b"\n"):
        offset = stream.tell()
        with suppress(*SHAPE_ERRORS):
            if len(line) > limits.TINY and reader.ends_run(record := orjson.loads(line)):
                following = next(filter(bytes.strip, iter(lambda: stream.readline(SEARCH_BYTES), b"")), b"")
                if not reader.goes_on(record, orjson.loads(following)):
                    return offset
        stream.seek(offset)
    return None
