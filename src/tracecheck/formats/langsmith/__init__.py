"""LangSmith's exported runs."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT

_RUN_LINKS = ("trace_id", "parent_run_id", "dotted_order", "child_runs")


def _is_run(record: dict[str, Any]) -> bool:
    linked = not record.keys().isdisjoint(_RUN_LINKS)
    return ("run_type" in record and linked) or "dotted_order" in record


def _recognises(record: dict[str, Any]) -> Match:
    runs = record.get("post") or record.get("patch") or record.get("runs")
    return sure(_is_run(record) or (type(runs) is list and _is_run(runs[0])))


def _reader(file: TraceFile) -> Reader:
    from tracecheck.formats.langsmith.reader import LangSmithReader

    return LangSmithReader(file)


FORMAT = Format(
    name="langsmith",
    reader=_reader,
    recognises=_recognises,
    records=frozenset(CONTENT),
    answers_closing_calls=False,
    saved_by="exported runs: flat, nested, or post and patch pairs",
    failures="flagged",
    tokens="yes",
    end="root run",
    tried_on="real files",
)
