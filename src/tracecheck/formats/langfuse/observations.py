"""One Langfuse observation as a span. Keys are in camelCase from the UI and the API, and snake_case from Python."""

import re
from collections.abc import Container
from itertools import zip_longest
from typing import Any

from tracecheck._util.values import decoded, first, other_keys
from tracecheck.formats.messages.parts import Request
from tracecheck.formats.spans.agents import agent_in_attributes, agent_in_metadata
from tracecheck.formats.spans.buckets import read_langfuse_usage
from tracecheck.formats.spans.content import STOP_ATTRIBUTES, calls_as_recorded, read_reply, read_request, read_stop
from tracecheck.formats.spans.envelopes import arguments_in_input, set_error, set_result, unquoted
from tracecheck.formats.spans.leftovers import is_harmless
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.times import nanoseconds
from tracecheck.trace.malformed import MalformedError, expect
from tracecheck.trace.origin import Origin

_NAME_KEYS = ("gen_ai.tool.name", "ai.toolCall.name", "tool.name")
_ID_KEYS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool_call.id", "tool.id")
_NAME_PREFIXES = ("running tool: ", "execute_tool ", "ai.toolCall ")
_WRAPPERS = frozenset({"SPAN", "EVENT", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"})


def _in_both_cases(keys: str) -> list[str]:
    return list(dict.fromkeys([*keys.split(), *re.sub("([A-Z])", r"_\1", keys).lower().split()]))


_FREE_FORM = _in_both_cases(
    "metadata modelParameters usage usageDetails providedUsageDetails costDetails providedCostDetails scores"
)
_KNOWN_KEYS = frozenset(_FREE_FORM).union(
    _in_both_cases(
        "id traceId projectId parentObservationId type name level statusMessage environment version input output"
        " startTime endTime completionStartTime createdAt updatedAt latency timeToFirstToken model providedModelName"
        " internalModel internalModelId modelId promptId promptName promptVersion usagePricingTierId unit tags"
        " usagePricingTierName toolDefinitions toolCalls toolCallNames traceTags traceName userId sessionId"
    )
)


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
    span = Span(at, trace_id, span_id, parent_id, start, end, get("name"))
    metadata = decoded(unquoted(get("metadata")))
    attributes = _attributes(metadata)
    span.agent, span.is_agent = agent_in_attributes(attributes) or agent_in_metadata(metadata), kind == "AGENT"
    if kind == "GENERATION":
        _read_generation(span, observation, attributes)
    elif kind in ("TOOL", "SPAN"):
        _read_tool(span, observation, attributes, requested)
    _leave_the_rest(span, observation)
    if get("level") == "ERROR":
        set_error(span, get("statusMessage") or get("status_message"))
    return span


def _leave_the_rest(span: Span, observation: dict[str, Any]) -> None:
    get, kind = observation.get, observation["type"]
    if not _KNOWN_KEYS.issuperset(observation):
        span.leave("keys", other_keys(observation, _KNOWN_KEYS))
    if span.kind == "other" and kind in _WRAPPERS:
        span.leave("given", {"input": unquoted(get("input"))})
        span.leave("copy", {"output": unquoted(get("output"))})
    elif span.kind == "other":
        whole = {"type": kind, "name": span.name, "input": unquoted(get("input")), "output": unquoted(get("output"))}
        span.leave("type", {str(kind): whole})
    if span.kind != "model":
        span.leave("copy", {"toolCalls": calls_as_recorded(_listed_calls(observation))})
    for key in filter(get, _FREE_FORM):
        value = decoded(unquoted(observation[key]))
        is_counts = type(value) is dict and all(type(item) in (int, float) for item in value.values())
        if value and not is_counts and not is_harmless({key: value}):
            span.leave("copy", {key: value})


def _listed_calls(observation: dict[str, Any]) -> list[Request]:
    """Langfuse's own list of the calls is there even when the output is not."""
    get = observation.get
    names = get("toolCallNames") or get("tool_call_names") or ()
    calls = map(decoded, get("toolCalls") or get("tool_calls") or ())
    return [
        Request(name or call.get("name") or call["function"]["name"], call.get("arguments"), call.get("id") or None)
        for name, call in ((name, call or {}) for name, call in zip_longest(names, calls))
    ]


def _read_generation(span: Span, observation: dict[str, Any], attributes: dict[str, Any]) -> None:
    get = observation.get
    span.kind = "model"
    span.model = get("model") or get("providedModelName") or get("provided_model_name")
    read_langfuse_usage(span, observation)
    read_request(span, unquoted(get("input")))
    read_reply(span, unquoted(get("output")))
    read_stop(span, first(attributes, *STOP_ATTRIBUTES))
    if type(defined := decoded(get("toolDefinitions") or get("tool_definitions"))) is dict:
        span.offered += tuple(defined)
    if span.requests:
        span.leave("copy", {"toolCalls": calls_as_recorded(_listed_calls(observation))})
    else:
        span.requests = _listed_calls(observation)


def _read_tool(
    span: Span, observation: dict[str, Any], attributes: dict[str, Any], requested: Container[str] | None
) -> None:
    """A plain SPAN is a tool call if it is labelled as one, or has the name of a tool that was asked for."""
    name = observation.get("name") or ""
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
    attributes = decoded(metadata.get("attributes")) if type(metadata) is dict else None
    return attributes if type(attributes) is dict else {}


def _after_prefix(name: str) -> str | None:
    if not name.startswith(_NAME_PREFIXES):
        return None
    return next(name.removeprefix(prefix) for prefix in _NAME_PREFIXES if name.startswith(prefix))
