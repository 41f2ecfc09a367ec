"""OTLP logs, where some instrumentations put messages and calls. They are not read, but must not hide a step."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import first, other_keys
from tracecheck.formats.otel.attributes import any_value
from tracecheck.formats.otel.containers import id_of
from tracecheck.formats.otel.rest import MESSAGE_EVENTS, with_plain_attributes
from tracecheck.formats.spans.leftovers import is_harmless
from tracecheck.formats.spans.span import Span
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin

LOG_KEYS = ("resourceLogs", "resource_logs")
_SCOPES = ("scopeLogs", "scope_logs")
_RECORDS = ("logRecords", "log_records")


def spans_of_logs(file: TraceFile, at: Origin, record: dict[str, Any]) -> Iterator[Span]:
    """A log that looks like a step joins its trace, where it may prove to be a repeat."""
    for signal in LOG_KEYS:
        if signal not in record or signal in file.options.ignore_types:
            continue
        untraced = []
        for index, log in enumerate(_logs(record[signal])):
            if is_harmless(content := {signal: _content(log)}):
                continue
            if trace_id := first(log, "traceId", "trace_id"):
                span = Span(at, id_of(trace_id), f"log {at.line}{at.pointer} {index}", "log", 0, None, signal)
                span.leave("free", content)
                yield span
            else:
                untraced.append(content)
        file.unread(at, signal, untraced)


def _logs(batches: Any) -> Iterator[dict[str, Any]]:
    """And the other keys of what holds them."""
    for batch in batches or ():
        yield other_keys(batch, _SCOPES)
        for scope in first(batch, *_SCOPES) or ():
            yield other_keys(scope, _RECORDS)
            yield from first(scope, *_RECORDS) or ()


def _content(log: dict[str, Any]) -> dict[str, Any]:
    content = with_plain_attributes(other_keys(log, ("body",)))
    body = any_value(log.get("body"))
    name = first(log, "eventName", "event_name") or (content.get("attributes") or {}).get("event.name")
    if name == "gen_ai.choice" and type(body) is dict and type(body.get("message")) is dict:
        body = {**body, "message": {"role": "assistant", **body["message"]}}
    elif name in MESSAGE_EVENTS and type(body) is dict and body.get("content"):
        body = {"role": MESSAGE_EVENTS[name], **body}
    return {**content, "body": body}
