"""How these formats are told from one record.

A container does not say which vocabulary its spans use, so the reader settles the name once it has seen them.
"""

from typing import Any

from tracecheck.formats.base import Format, sure


def _is_span(record: dict[str, Any]) -> bool:
    if "context.span_id" in record or ("spanID" in record and "operationName" in record):
        return True
    ids = record["context"] if type(record.get("context")) is dict else record
    return ("span_id" in ids or "spanId" in ids) and "attributes" in record and "name" in record


def _holds_spans(record: dict[str, Any]) -> bool:
    if "resourceSpans" in record or "resource_spans" in record or _is_span(record):
        return True
    for key in ("spans", "data", "trace", "result", "batches"):
        inner = record.get(key)
        first = inner[0] if type(inner) is list and inner else inner
        if type(first) is not dict:
            continue
        if "scopeSpans" in first or "instrumentationLibrarySpans" in first or _holds_spans(first):
            return True
    return False


FORMATS = {
    "openinference": Format("otel.reader:OtelReader", lambda record: sure("span_kind" in record and _is_span(record))),
    "otel-genai": Format("otel.reader:OtelReader", lambda record: sure(_holds_spans(record))),
}
