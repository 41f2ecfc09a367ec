"""Reads one file from end to end."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

from tracecheck.formats.base import SHAPE_ERRORS, Reader
from tracecheck.formats.detect import Head, detect, explain_no_format, is_plainly_no_trace
from tracecheck.formats.registry import FORMATS, WITHOUT_COMPACTIONS
from tracecheck.inputs.compression import decompressed
from tracecheck.inputs.documents import Record
from tracecheck.inputs.encoding import UnreadableError, as_utf8
from tracecheck.inputs.records import read_records
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Log
from tracecheck.trace.dispatch import Dispatch
from tracecheck.trace.file import ReadOptions, Trace

Progress = Callable[[int], None]


def read_source(
    source: Source, options: ReadOptions, dispatch: Dispatch, log: Log, progress: Progress | None = None
) -> bool:
    """Push every run of one file through `dispatch`. What cannot be read goes to `log`; nothing is raised.

    False if the file was found in a folder and is no trace.
    """
    trace = Trace(source.name, options, dispatch, Log())
    is_trace = True
    try:
        with source.open() as stream:
            is_trace = _read_stream(stream, source, trace, progress)
    except OSError as error:
        trace.error(None, f"cannot read this file: {error.strerror or error}")
    if not is_trace:
        log.skip_file(source.name)
    elif source.folder is not None:
        log.folders[source.folder] = True
    log.merge(trace.log.in_line_order())
    return is_trace


def _read_stream(stream: BinaryIO, source: Source, trace: Trace, progress: Progress | None) -> bool:
    done = 0

    def report_progress() -> None:
        nonlocal done
        if progress is not None and stream.seekable():
            before, done = done, stream.tell()
            progress(done - before)

    reader = None
    try:
        records = read_records(as_utf8(decompressed(stream)), trace, report_progress)
        name = trace.options.input_format
        head: Head = []
        if name is None or source.folder is not None:
            detected, head = detect(records, trace)
            if detected is None and source.folder is not None and is_plainly_no_trace(trace, head):
                return False
            name = name or detected
        if name is None:
            explain_no_format(trace, head)
            return True
        reader = reader_for(name, trace)
        reader.feed(chain(_drain(head, trace), records))
    except UnreadableError as error:
        trace.error(error.line, str(error))
    if reader is not None:
        try:
            reader.finish()
        except SHAPE_ERRORS as error:
            reader.reject(1, {}, error)
    if not trace.runs and not trace.log.error_count:
        trace.error(None, f"read as {trace.input_format}, this file holds no run")
    return True


def reader_for(name: str, trace: Trace) -> Reader:
    trace.input_format = name
    trace.shows_compactions = name not in WITHOUT_COMPACTIONS
    return FORMATS[name].load()(trace)


def _drain(head: Head, trace: Trace) -> Iterator[Record]:
    arrays = trace.arrays
    head.reverse()
    while head:
        trace.arrays, record = head.pop()
        yield record
    trace.arrays = arrays
