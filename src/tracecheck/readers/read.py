"""Reads one file from end to end: detects its format and feeds its reader."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, BinaryIO

from tracecheck.model.dispatch import Dispatch
from tracecheck.model.log import Log
from tracecheck.model.trace import ReadOptions, Trace
from tracecheck.model.values import kind_of
from tracecheck.readers.base import SHAPE_ERRORS, Match
from tracecheck.readers.documents import Record
from tracecheck.readers.encoding import UnreadableError, as_utf8
from tracecheck.readers.formats import FORMATS
from tracecheck.readers.records import read_records
from tracecheck.readers.sources import Source

Progress = Callable[[int], None]
RECORDS_TO_DETECT = 1000


def read_source(
    source: Source, options: ReadOptions, dispatch: Dispatch, log: Log, progress: Progress | None = None
) -> Trace:
    """Push every run of one file through `dispatch`. What cannot be read goes to `log`; nothing is raised."""
    trace = Trace(source.name, options, dispatch, Log())
    try:
        with source.open() as stream:
            _read_stream(stream, trace, progress)
    except OSError as error:
        trace.error(None, f"cannot read this file: {error.strerror or error}")
    log.merge(trace.log)
    return trace


def _read_stream(stream: BinaryIO, trace: Trace, progress: Progress | None) -> None:
    done = 0

    def report_progress() -> None:
        nonlocal done
        if progress is not None and stream.seekable():
            before, done = done, stream.tell()
            progress(done - before)

    records = read_records(as_utf8(stream), trace, report_progress)
    reader = None
    try:
        name, head = (trace.options.input_format, []) if trace.options.input_format else _detect(records, trace)
        if name is None:
            _explain_no_format(trace, head)
            return
        trace.input_format = name
        reader = FORMATS[name].load()(trace)
        reader.feed(chain(_drain(head, trace), records))
    except UnreadableError as error:
        trace.error(error.line, str(error))
    if reader is not None:
        try:
            reader.finish()
        except SHAPE_ERRORS as error:
            reader.reject(1, {}, error)
    if not trace.runs and not trace.log.error_count:
        trace.error(None, "this file holds no run")


def _detect(records: Iterator[Record], trace: Trace) -> tuple[str | None, list[tuple[int, Record]]]:
    """The format, and the records that were read to tell, each with the number of its array."""
    head = []
    fallback = None
    for record in records:
        head.append((trace.arrays, record))
        for name, match in _matches(record[2]):
            if match is Match.SURE:
                return name, head
            fallback = fallback or name
        if len(head) == RECORDS_TO_DETECT:
            break
    return fallback, head


def _matches(value: Any) -> Iterator[tuple[str, Match]]:
    record = value[0] if type(value) is list and value else value
    if type(record) is dict:
        for name, known in FORMATS.items():
            try:
                if match := known.recognises(record):
                    yield name, match
            except SHAPE_ERRORS:
                continue


def _drain(head: list[tuple[int, Record]], trace: Trace) -> Iterator[Record]:
    head.reverse()
    while head:
        trace.arrays, record = head.pop()
        yield record


def _explain_no_format(trace: Trace, head: list[tuple[int, Record]]) -> None:
    log = trace.log
    if log.errors:
        # One cause serves better than an error for each line of a file that is no trace.
        del log.errors[1:]
        log.error_count = 1
    elif not head:
        trace.error(None, "this file is empty" if not trace.arrays else "this file holds only an empty array")
    else:
        line, _, value = head[0][1]
        keys = trace.quote.text(", ".join(trace.quote.redact(list(value))), 100) if type(value) is dict else ""
        shape = f"has the keys {keys}" if keys else f"is {kind_of(value)}"
        trace.error(
            line, f"unknown trace format: the first record {shape}. Known formats: {', '.join(sorted(FORMATS))}"
        )
