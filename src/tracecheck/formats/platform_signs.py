"""How these formats are told from one record."""

from typing import Any

from tracecheck.formats.base import Format, Match, sure

_RUN_LINKS = ("trace_id", "parent_run_id", "dotted_order", "child_runs")


def _is_run(record: dict[str, Any]) -> bool:
    linked = not record.keys().isdisjoint(_RUN_LINKS)
    return ("run_type" in record and linked) or "dotted_order" in record


def _langsmith(record: dict[str, Any]) -> Match:
    runs = record.get("post") or record.get("patch") or record.get("runs")
    return sure(_is_run(record) or (type(runs) is list and _is_run(runs[0])))


def _is_observation(record: dict[str, Any]) -> bool:
    placed = ("traceId" in record and "startTime" in record) or ("trace_id" in record and "start_time" in record)
    return placed and str(record.get("type")).isupper()


def _is_trace(record: dict[str, Any]) -> bool:
    observations = record.get("observations")
    if type(observations) is not list:
        return False
    return "htmlPath" in record or "html_path" in record or (bool(observations) and _is_observation(observations[0]))


def _langfuse(record: dict[str, Any]) -> Match:
    page = record.get("data")
    item = page[0] if type(page) is list and page else record
    trace = item.get("trace")
    return sure(_is_observation(item) or _is_trace(item) or (type(trace) is dict and _is_trace(trace)))


FORMATS = {
    "langsmith": Format("langsmith.reader:LangSmithReader", _langsmith),
    "langfuse": Format("langfuse.reader:LangfuseReader", _langfuse),
}
