"""The files that hold OpenTelemetry spans: OTLP, Tempo, Jaeger, the console exporter, Phoenix and flat lists."""

from collections.abc import Callable, Iterator
from typing import Any

from tracecheck._util.values import first, other_keys
from tracecheck.formats.otel.attributes import Attributes, from_any, from_otlp
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.times import nanoseconds
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin

Opener = Callable[[Origin, Any], tuple[Span, Attributes]]
# Takes the other keys of what holds the spans, with its pointer.
OnRest = Callable[[str, dict[str, Any]], None]
SpanEvent = tuple[str, Attributes]

_BATCHES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_ENVELOPES = ("spans", "data", "trace", "result")
_SPAN_KEYS = frozenset({"attributes", "spanID", "context.span_id"})
_EVENT_KEYS = frozenset({"name", "event_name", "attributes", "fields", "timestamp", "time", "timeUnixNano"})
_ERROR_CODES = frozenset({"2", "ERROR", "STATUS_CODE_ERROR", "STATUSCODE.ERROR"})


def find_spans(pointer: str, record: Any, on_rest: OnRest) -> Iterator[tuple[str, Any, Opener]]:
    """Each span of a record, with its pointer and the function that reads its shape."""
    if type(record) is list:
        for index, item in enumerate(record):
            yield from find_spans(f"{pointer}/{index}", item, on_rest)
        return
    if type(record) is dict:
        for key in _BATCHES:
            if key in record:
                if len(record) > 1:
                    on_rest(pointer, other_keys(record, (key,)))
                yield from _batched(f"{pointer}/{key}", record[key], on_rest)
                return
        for key in _ENVELOPES:
            if type(record.get(key)) in (list, dict) and _SPAN_KEYS.isdisjoint(record):
                on_rest(pointer, other_keys(record, (key,)))
                yield from find_spans(f"{pointer}/{key}", record[key], on_rest)
                return
    yield pointer, record, _open_jaeger if type(record) is dict and "spanID" in record else _open_flat


def _batched(pointer: str, batches: Any, on_rest: OnRest) -> Iterator[tuple[str, Any, Opener]]:
    for batch_index, batch in enumerate(batches or ()):
        on_rest(f"{pointer}/{batch_index}", other_keys(batch, _SCOPES))
        for key in _SCOPES:
            if key in batch:
                for scope_index, scope in enumerate(batch[key] or ()):
                    at = f"{pointer}/{batch_index}/{key}/{scope_index}"
                    on_rest(at, other_keys(scope, ("spans",)))
                    for index, raw in enumerate(scope.get("spans") or ()):
                        yield f"{at}/spans/{index}", raw, _open_otlp


def _open_otlp(at: Origin, raw: Any) -> tuple[Span, Attributes]:
    if "traceId" not in raw:
        return _open_flat(at, raw)
    parent = raw.get("parentSpanId")
    span = Span(
        at,
        id_of(raw["traceId"]),
        id_of(raw["spanId"]),
        id_of(parent) if parent and parent != "0000000000000000" else None,
        int(raw.get("startTimeUnixNano") or 0),
        int(raw.get("endTimeUnixNano") or 0) or None,
    )
    return span, from_otlp(raw.get("attributes"))


def _open_jaeger(at: Origin, raw: Any) -> tuple[Span, Attributes]:
    parents = (link["spanID"] for link in raw.get("references") or () if link.get("refType") == "CHILD_OF")
    parent = next(parents, raw.get("parentSpanID"))
    start = int(raw["startTime"]) * 1000
    end = start + int(raw.get("duration") or 0) * 1000
    span = Span(at, id_of(raw["traceID"]), id_of(raw["spanID"]), id_of(parent) if parent else None, start, end)
    return span, from_any(raw.get("tags"))


def _open_flat(at: Origin, raw: Any) -> tuple[Span, Attributes]:
    ids = raw.get("context") or raw
    trace_id = first(ids, "trace_id", "traceId", "context.trace_id")
    span_id = first(ids, "span_id", "spanId", "context.span_id")
    if trace_id is None or span_id is None:
        raise MalformedError("expected a span, but this has no trace id or no span id")
    parent = first(raw, "parent_id", "parent_span_id", "parentSpanId", "parentId", "parent", "parentSpanContext")
    if type(parent) is dict:
        parent = first(parent, "span_id", "spanId")
    span = Span(
        at,
        id_of(trace_id),
        id_of(span_id),
        id_of(parent) if parent and parent == parent else None,
        _time(first(raw, "start_time", "start_time_unix_nano", "startTimeUnixNano", "startTime")) or 0,
        _time(first(raw, "end_time", "end_time_unix_nano", "endTimeUnixNano", "endTime")),
    )
    if "attributes" in raw:
        attributes = from_any(raw["attributes"])
    else:  # a row of a dataframe
        attributes = from_any({key[11:]: value for key, value in raw.items() if key.startswith("attributes.")})
    if "span_kind" in raw and str(raw["span_kind"]).upper() in ("LLM", "TOOL", "AGENT", "CHAIN", "EMBEDDING"):
        attributes.setdefault("openinference.span.kind", raw["span_kind"])
    return span, attributes


def id_of(value: Any) -> str:
    """Hex may come in either case. Base64, which these ids always pad, must keep its own."""
    if type(value) not in (str, int, float) or value == "":
        raise MalformedError("a span's ids must be text or numbers")
    text = str(value)
    return text if text[-1:] == "=" else text.lower()


def _time(time: Any) -> int | None:
    if type(time) is list:  # JavaScript's pair of seconds and nanoseconds
        return int(time[0]) * 10**9 + int(time[1])
    return nanoseconds(time) if time == time else None


def name_of(raw: Any) -> str:
    return str(raw.get("name") or raw.get("operationName") or "")


def events_of(raw: Any) -> list[SpanEvent]:
    if "logs" in raw:
        logs = [_fields(log, "fields") for log in raw["logs"] or ()]
        return [(str(fields.get("event")), fields) for fields in logs]
    events = raw.get("events") or raw.get("span_events")
    return [(one.get("name") or one.get("event_name"), _fields(one, "attributes")) for one in events] if events else []


def _fields(event: dict[str, Any], key: str) -> Attributes:
    fields = from_any(event.get(key))
    if not _EVENT_KEYS.issuperset(event):
        fields |= other_keys(event, _EVENT_KEYS)
    return fields


def error_of(raw: Any, attributes: Attributes) -> str | None:
    """What a failed span says of its failure, which may be nothing; None if it is not marked as failed."""
    status = raw.get("status")
    if type(status) is dict:
        code = status.get("code") or status.get("status_code")
        message = status.get("message") or status.get("description")
    else:
        code = status or raw.get("status_code") or attributes.get("otel.status_code")
        message = raw.get("status_message") or attributes.get("otel.status_description")
    if (code and str(code).upper() in _ERROR_CODES) or attributes.get("error.type"):
        return str(message or "")
    return str(message or "") if attributes.get("error") in (True, "true") else None
