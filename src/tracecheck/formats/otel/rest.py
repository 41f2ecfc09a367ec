"""Sorts what is left of a span once its step is read: bookkeeping, copies of other spans, and the unknown."""

import re
from typing import Any

from tracecheck._util.values import decoded, other_keys
from tracecheck.formats.otel import genai, langfuse, mlflow, openinference
from tracecheck.formats.otel.attributes import Attributes, KeyPattern, Spread, from_any
from tracecheck.formats.otel.containers import SpanEvent
from tracecheck.formats.spans.declared import tool_names
from tracecheck.formats.spans.leftovers import is_harmless
from tracecheck.formats.spans.span import Sort, Span
from tracecheck.trace.unread import KnownKeys

_BOOKKEEPING = KeyPattern(
    r"gen_ai\.(operation\.name|system|provider\.name|conversation\.id|output\.type|agent\.(name|id|description)"
    r"|request\.(model|temperature|top_[pk]|max_tokens|seed|stop_sequences|\w+_penalty)"
    r"|response\.(id|model|finish_reasons)|(aggregated_)?usage\.[\w.]+_tokens"
    r"|tool\.(call\.id|description|type|status|json_schema))"
    r"|llm\.(model_name|system|provider|finish_reason|request\.type|token_count\.[\w.]+)"
    r"|ai\.(operationId|model\.(id|provider)|usage\.\w+Tokens|toolCall\.id|response\.(id|model|timestamp|finishReason))"
    r"|(in|out)put\.mime_type|tool\.(id|description|parameters|json_schema)|tool_call\.id|mcp\.method\.name"
    r"|(openinference\.|traceloop\.)?span\.kind|operation\.name|logfire\.(msg|json_schema|span_type)"
    r"|langfuse\.observation\.(type|level|status_message|model\.name|(usage|cost)_details)|error(\.type)?"
    r"|mlflow\.(traceRequestId|experimentId|span(Type|LogLevel|FunctionName)|llm\.\w+|chat\.tokenUsage|message\.format)"
    r"|gen_ai\.cost\.\w+|llm\.cost\.[\w.]+|operation\.cost|agent\.name|graph\.node\.\w+"
    r"|(session|user)\.id|server\.(address|port)|exception\.(type|message|stacktrace|escaped)|event(\.name)?"
)
_is_declaration = re.compile(
    r"llm\.(tools\.\d+\.tool\.json_schema|request\.functions\.\d+\.name)|gen_ai\.tool\.definitions|ai\.prompt\.tools"
    r"|gen_ai\.agent\.tools|mlflow\.chat\.tools"
).fullmatch
_is_given = re.compile(
    r"(input\.value|gen_ai\.(input\.messages|prompt|system_instructions)|ai\.prompt|llm\.input_messages"
    r"|traceloop\.entity\.input|langfuse\.(observation|trace)\.input|mlflow\.spanInputs)($|\.)"
).match
_is_copy = re.compile(
    r"(output\.value|gen_ai\.(output|completion)|ai\.(response|result)|llm|traceloop\.entity\.output|gcp\.vertex\.agent"
    r"|langfuse\.(observation|trace)\.(output|metadata)|mlflow\.(spanOutputs|chat\.messages)|final_result"
    r"|pydantic_ai\.all_messages|all_messages_events|retrieval|embedding|reranker|metadata|crew_tasks|crew_agents)($|\.)"
).match
MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_COPY_EVENTS = frozenset({"gen_ai.choice", "gen_ai.client.inference.operation.details"})

_PLAIN_KEYS = KnownKeys(
    "name kind attributes events span_events logs tags flags operationName duration processID span_kind id"
    " traceId spanId parentSpanId traceID spanID parentSpanID trace_id span_id parent_id parent_span_id parentId"
    " startTime endTime startTimeUnixNano endTimeUnixNano start_time end_time start_time_unix_nano end_time_unix_nano"
    " traceState trace_state status_code status_message context.trace_id context.span_id droppedLinksCount"
    " droppedAttributesCount droppedEventsCount dropped_attributes_count dropped_events_count"
).names
# Each of these is an object, or a list of them.
_PARTS = KnownKeys(
    "status context parent parentSpanContext references links resource process scope warnings"
    " instrumentationScope instrumentationLibrary instrumentation_scope"
).names
_SPAN_KEYS = _PLAIN_KEYS | _PARTS
_PLAIN_PART = KnownKeys(
    "code message status_code description trace_id span_id trace_state traceId spanId refType traceID spanID"
)


def leave_the_rest(span: Span, raw: dict[str, Any], attributes: Attributes, events: list[SpanEvent]) -> None:
    if not _PLAIN_KEYS.issuperset(raw):
        _leave_keys(span, raw)
    rest = _unread(attributes)
    if span.kind == "other" and (kind := _unknown_kind(attributes)) is not None:
        given = next((decoded(value) for key, value in rest.items() if _is_given(key)), None)
        span.leave("free", {kind: {"type": kind, "name": span.name, "input": given, "attributes": rest}})
    elif rest:
        _leave_attributes(span, rest)
    for name, fields in events:
        sort: Sort = "given" if name in MESSAGE_EVENTS else "copy" if name in _COPY_EVENTS else "free"
        if content := _unread(fields):
            span.leave(sort, {str(name): {"event": name, **content} if sort == "free" else content})


def with_plain_attributes(value: Any) -> Any:
    """A copy in which each list of keys and values is an object."""
    if type(value) is dict:
        return {key: with_plain_attributes(item) for key, item in value.items()}
    if type(value) is not list:
        return value
    is_pairs = value and all(type(item) is dict and type(item.get("key")) is str for item in value)
    return from_any(value) if is_pairs else list(map(with_plain_attributes, value))


def _unread(attributes: Attributes) -> Attributes:
    keys = _BOOKKEEPING.others(attributes)
    levels = attributes.levels if type(attributes) is Spread else ()
    return {key: attributes[key] for key in keys if key not in levels and type(key) is str}


def _leave_keys(span: Span, raw: dict[str, Any]) -> None:
    for key in _PARTS.intersection(raw):
        part = raw[key]
        if part and not _PLAIN_PART.covers(part) and not is_harmless(fields := {key: with_plain_attributes(part)}):
            span.leave("free", fields)
    if not _SPAN_KEYS.issuperset(raw):
        rest = other_keys(raw, _SPAN_KEYS)
        is_row = "attributes" not in raw and "spanID" not in raw
        span.leave("keys", {key: rest[key] for key in rest if not (is_row and key.startswith("attributes."))})


def _leave_attributes(span: Span, rest: Attributes) -> None:
    by_sort: dict[Sort, Attributes] = {"given": {}, "copy": {}, "free": {}}
    for key, value in rest.items():
        if _is_declaration(key):
            span.offered += tool_names(value)
            if not is_harmless({"tools": [value]}):
                by_sort["free"][key] = value
        else:
            by_sort["given" if _is_given(key) else "copy" if _is_copy(key) else "free"][key] = value
    for sort, fields in by_sort.items():
        span.leave(sort, fields)


def _unknown_kind(attributes: Attributes) -> str | None:
    if (kind := attributes.get(openinference.KIND)) is not None:
        return None if str(kind).upper() in openinference.KINDS else str(kind)
    if (kind := attributes.get(langfuse.KIND)) is not None:
        return None if str(kind).lower() in langfuse.KINDS else str(kind)
    if (kind := attributes.get(mlflow.KIND)) is not None:
        return None if str(kind).upper() in mlflow.KINDS else str(kind)
    kind = attributes.get("gen_ai.operation.name")
    return None if kind is None or genai.is_known_operation(kind) else str(kind)
