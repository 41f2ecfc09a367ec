"""Reads one file from end to end, with the files of its subagents."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from math import inf
from typing import BinaryIO

from msgspec.structs import replace

from tracecheck.formats.base import Reader
from tracecheck.formats.detect import detect, explain_no_format, forced_format, is_plainly_no_trace
from tracecheck.formats.files.long_lists import LONG_LISTS
from tracecheck.formats.files.lookalikes import refusing_other_text
from tracecheck.formats.finding.folders import is_ignored, refuse_steps
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.banners import without_banners
from tracecheck.inputs.compression import decompressed
from tracecheck.inputs.documents import Record
from tracecheck.inputs.encoding import UnreadableError, as_utf8
from tracecheck.inputs.own_files import is_own_document
from tracecheck.inputs.records import Records
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.trace.events import End, Event, Stretch
from tracecheck.trace.file import TraceFile
from tracecheck.trace.follower import Begin, Followers
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.subagents import Subagent

Progress = Callable[[int], None]


def read_source(
    source: Source, options: ReadOptions, begin: Begin, diagnostics: Diagnostics, progress: Progress | None = None
) -> bool:
    """Give each run of one file to the follower that `begin` makes. What cannot be read goes to `diagnostics`.

    False if the file was found in a folder and is no trace, or if it is a subagent's and has been read already.
    """
    if source.is_subagents and _real_name(source, source.path) in diagnostics.subagent_files:
        if source.folder is not None:
            diagnostics.folders[source.folder] = True
        if progress is not None:
            progress(source.size)
        return False
    reading, followers, of_subagents = _FileReading(source, options, progress), Followers(begin), Diagnostics()
    file, splicer = reading.file, None
    for stretches in reading:  # out here, no handler of the reading can take a follower's fault for the file's
        if splicer is None and file.has_subagent_files:
            from tracecheck.trace.splicing import Splicer

            read = partial(_read_subagent, source, options, of_subagents)
            splicer = Splicer(followers, read, file.path, counts_calls=not options.skip_denied)
        (splicer or followers).deliver(stretches)
    if not reading.is_trace:
        diagnostics.skip_file(source.name)
    elif source.folder is not None:
        diagnostics.folders[source.folder] = True
    diagnostics.merge(file.diagnostics.in_line_order())
    if splicer is not None:
        diagnostics.merge(of_subagents)
    return reading.is_trace


def _read_subagent(
    parent: Source, options: ReadOptions, diagnostics: Diagnostics, link: Subagent
) -> Generator[Event, None, None]:
    """Its name is spelt as its parent's is, wherever the process that reads it stands."""
    folder = os.path.dirname(parent.path)
    below = os.path.relpath(link.path, os.path.join(parent.base, folder) or ".")
    path = os.path.join(folder, below)
    source = Source(os.path.normpath(path) if below.startswith(os.pardir) else path, base=parent.base)
    if parent.names is not None:
        source = Source(os.path.normpath(link.path), names=parent.names)
        if source.path not in parent.names:  # a transcript in git cannot lead to a file of this machine
            return
    if is_ignored(source, options):
        return
    with suppress(OSError):  # opening it will say why
        source = replace(source, size=os.path.getsize(link.path))
    reading, run = _FileReading(source, options, None), None
    reading.file.path, reading.file.started_by = link.path, link
    for stretches in reading:
        for start, events in stretches:
            if start is not run:
                yield (run := start)
            yield from events
    yield End(link.at, False, reading.file.diagnostics.error_count > 0)
    diagnostics.merge(reading.file.diagnostics.in_line_order())
    diagnostics.subagent_files[_real_name(source, link.path)] = source.name


def _real_name(source: Source, path: str) -> str:
    return os.path.realpath(path) if source.names is None else source.name


def events_of(reader: Reader, batches: Iterable[list[Record]]) -> Iterator[list[Stretch]]:
    for batch in batches:
        reader.feed(batch)
        batch.clear()  # the next one can then use the same memory, which is in the processor's cache
        yield reader.file.take_events()


def last_events(reader: Reader) -> list[Stretch]:
    """The events that close every run."""
    file = reader.file
    file.line = inf
    try:
        reader.finish()
    except SHAPE_ERRORS as error:
        file.reject(Origin(file.name, 1), {}, error)
    file.close_open_runs()
    return file.take_events()


class _FileReading:
    def __init__(self, source: Source, options: ReadOptions, progress: Progress | None) -> None:
        self.file = TraceFile(source.name, options)
        if source.is_local_file:
            self.file.path = os.path.join(source.base, source.path)
        self.is_trace = True
        self._source = source
        self._options = options
        self._progress = progress
        self._bytes_done = 0
        self._has_array = False

    def __iter__(self) -> Iterator[list[Stretch]]:
        file, reader = self.file, None
        try:
            with closing(self._batches()) as everything:
                reader, batches = self._choose_reader(everything)
                if reader is not None:
                    yield from events_of(reader, batches)
        except UnreadableError as error:
            file.error(error.line, str(error))
        except OSError as error:
            file.error(None, f"cannot read this file: {error.strerror or error}")
        if reader is not None:
            yield last_events(reader)
            if not file.runs and not file.diagnostics.error_count:
                file.error(None, f"read as {file.input_format}, this file holds no run")

    def _batches(self) -> Generator[list[Record], None, None]:
        for part in self._source.parts or (self._source,):
            self.file.name, self._bytes_done = part.name, 0
            with replace(part, base=self._source.base).open() as stream:
                text = without_banners(as_utf8(refusing_other_text(decompressed(stream))))
                long_lists = LONG_LISTS if self._options.input_map is None else {}
                records = Records(text, self.file, long_lists, partial(self._report_progress, stream))
                is_empty = True
                for batch in records:
                    is_empty = is_empty and not batch
                    yield batch
                self._has_array = records.has_array
            if is_empty and self._source.parts:
                self.file.error(None, "this file holds no message")

    def _choose_reader(self, batches: Iterator[list[Record]]) -> tuple[Reader | None, Iterator[list[Record]]]:
        input_map, in_folder = self._options.input_map, self._source.folder is not None
        forced = forced_format(self._options.input_format, input_map)
        is_mapped = self._options.input_format == "map"
        detected, head = detect(batches, input_map) if forced is None or in_folder or is_mapped else (None, [])
        if is_mapped and detected is not None and detected.name == "map":
            forced = detected
        if detected is None and in_folder and is_plainly_no_trace(self.file, head):
            rest = (record for batch in chain([head], batches) for record in batch)
            refuse_steps(self.file, ((at.line, value) for at, value in rest if not is_own_document(value)))
            self.is_trace = self.file.diagnostics.error_count > 0
        elif (known := forced or detected) is not None:
            return known.open(self.file), chain([head], batches)
        else:
            explain_no_format(self.file, head, has_array=self._has_array, has_map=input_map is not None)
        return None, batches

    def _report_progress(self, stream: BinaryIO) -> None:
        if self._progress is not None and stream.seekable():
            before, self._bytes_done = self._bytes_done, stream.tell()
            self._progress(self._bytes_done - before)
