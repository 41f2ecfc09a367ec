"""One Langfuse observation as a span. Keys are in camelCase from the UI and the API, and snake_case from Python."""

from collections.abc import Container
from typing import Any

from tracecheck._util.values import decoded, first, parse_json
from tracecheck.formats.langfuse.usage import langfuse_tokens
from tracecheck.formats.messages.parts import Request
from tracecheck.formats.spans.content import read_reply, read_request
from tracecheck.formats.spans.envelopes import arguments_in_input, set_error, set_result
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.times import nanoseconds
from tracecheck.trace.malformed import MalformedError, expect
from tracecheck.trace.origin import Origin

_NAME_KEYS = ("gen_ai.tool.name", "ai.toolCall.name", "tool.name")
_ID_KEYS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool_call.id", "tool.id")
_NAME_PREFIXES = ("running tool: ", "execute_tool ", "ai.toolCall ")


def span_of(at: Origin, observation: dict[str, Any], trace_id: Any, requested: Container[str] | None) -> Span:
    """`requested` holds the tools that the trace's generations asked for, or is None if they are not yet known."""
    get = observation.get
    kind, span_id = observation["type"], observation["id"]
    trace_id = trace_id or get("traceId") or observation["trace_id"]
    parent_id = get("parentObservationId") or get("parent_observation_id") or None
    if type(span_id) is not str or type(trace_id) is not str:
        raise MalformedError("an observation's id and trace id must be strings")
    expect(parent_id, str, "parentObservationId")
    start = nanoseconds(get("startTime") or get("start_time")) or 0
    end = start if kind == "EVENT" else nanoseconds(get("endTime") or get("end_time"))
    span = Span(at, trace_id, span_id, parent_id, start, end)
    if kind == "GENERATION":
        _read_generation(span, observation)
    elif kind in ("TOOL", "SPAN"):
        _read_tool(span, observation, requested)
    if get("level") == "ERROR":
        set_error(span, get("statusMessage") or get("status_message"))
    return span


def unquoted(value: Any) -> Any:
    """Downloads write some values as JSON text, so that a string gets a second pair of quotes."""
    if type(value) is str and value.startswith('"'):
        try:
            return parse_json(value)
        except ValueError:
            return value
    return value


def _read_generation(span: Span, observation: dict[str, Any]) -> None:
    get = observation.get
    span.kind = "model"
    span.model = get("model") or get("providedModelName") or get("provided_model_name")
    span.input_tokens, span.output_tokens = langfuse_tokens(observation)
    read_request(span, unquoted(get("input")))
    read_reply(span, unquoted(get("output")))
    if not span.requests:  # Langfuse's own list of the calls is there even when the output is not
        names = get("toolCallNames") or get("tool_call_names") or ()
        calls = map(decoded, get("toolCalls") or get("tool_calls") or [{}] * len(names))
        span.requests = [
            Request(name, call.get("arguments"), call.get("id") or None)
            for name, call in zip(names, calls, strict=False)
        ]


def _read_tool(span: Span, observation: dict[str, Any], requested: Container[str] | None) -> None:
    """A plain SPAN is a tool call if it is labelled as one, or has the name of a tool that was asked for."""
    name = observation.get("name") or ""
    attributes = _attributes(observation.get("metadata"))
    labelled = first(attributes, *_NAME_KEYS) or _after_prefix(name)
    if labelled or observation["type"] == "TOOL":
        span.kind = "tool"
    elif requested is not None and name not in requested:
        return
    span.tool = labelled or name
    if type(span.tool) is not str or (span.kind == "tool" and not span.tool):
        raise MalformedError('a tool observation needs a "name"')
    span.call_id = first(attributes, *_ID_KEYS)
    recorded, output = unquoted(observation.get("input")), unquoted(observation.get("output"))
    span.args = arguments_in_input(
        first(attributes, "tool_arguments", "ai.toolCall.args") if recorded is None else recorded
    )
    set_result(span, first(attributes, "tool_response", "ai.toolCall.result") if output is None else output)


def _attributes(metadata: Any) -> dict[str, Any]:
    metadata = decoded(unquoted(metadata))
    attributes = decoded(metadata.get("attributes")) if type(metadata) is dict else None
    return attributes if type(attributes) is dict else {}


def _after_prefix(name: str) -> str | None:
    if not name.startswith(_NAME_PREFIXES):
        return None
    return next(name.removeprefix(prefix) for prefix in _NAME_PREFIXES if name.startswith(prefix))
