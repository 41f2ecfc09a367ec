"""Langfuse's exported traces and observations."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT


def _is_observation(record: dict[str, Any]) -> bool:
    placed = ("traceId" in record and "startTime" in record) or ("trace_id" in record and "start_time" in record)
    return placed and str(record.get("type")).isupper()


def _is_trace(record: dict[str, Any]) -> bool:
    observations = record.get("observations")
    if type(observations) is not list:
        return False
    return "htmlPath" in record or "html_path" in record or (bool(observations) and _is_observation(observations[0]))


def _recognises(record: dict[str, Any]) -> Match:
    page = record.get("data")
    item = page[0] if type(page) is list and page else record
    trace = item.get("trace")
    return sure(_is_observation(item) or _is_trace(item) or (type(trace) is dict and _is_trace(trace)))


def _reader(file: TraceFile) -> Reader:
    from tracecheck.formats.langfuse.reader import LangfuseReader

    return LangfuseReader(file)


FORMAT = Format(
    name="langfuse",
    reader=_reader,
    recognises=_recognises,
    records=frozenset(CONTENT),
    answers_closing_calls=False,
    saved_by="the UI's download, or an SDK or API dump",
    failures="`level: ERROR`",
    tokens="yes",
    end="root span",
    limits="Arguments and user text may be null.",
    tried_on="real files",
)
