"""The GenAI vocabulary, with the dialects of pydantic-ai, Google ADK, Vercel, OpenLLMetry, Strands and any-agent."""

from typing import Any

from tracecheck._util.values import first
from tracecheck.formats.otel.attributes import Attributes
from tracecheck.formats.otel.containers import events_of, name_of
from tracecheck.formats.otel.genai_messages import read_messages
from tracecheck.formats.otel.usage import OUTPUT, read_usage
from tracecheck.formats.spans.envelopes import arguments_in_attribute, set_result
from tracecheck.formats.spans.history import Histories
from tracecheck.formats.spans.span import Span

_OPERATIONS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm", "completion"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    **dict.fromkeys(("create_agent", "embeddings", "embedding", "retrieval", "rerank"), "other"),
    "execute_tool": "tool",
}
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "ai.response.model", "ai.model.id")
_REPLY = (*OUTPUT, "gen_ai.output.messages", "gen_ai.completion.0.role", "gen_ai.response.finish_reasons")
_TOOL = ("gen_ai.tool.name", "ai.toolCall.name", "traceloop.entity.name", "tool.name")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "gen_ai.tool.args",
    "traceloop.entity.input",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "gen_ai.output",
    "traceloop.entity.output",
)
KEYS = frozenset(
    {
        *_MODEL,
        "gen_ai.operation.name",
        "gen_ai.tool.name",
        "ai.operationId",
        "llm.request.type",
        "traceloop.span.kind",
        "gcp.vertex.agent.llm_request",
    }
)


def describe(span: Span, raw: Any, attributes: Attributes, histories: Histories) -> None:
    kind = _OPERATIONS.get(attributes.get("gen_ai.operation.name", "")) or _kind_in_dialect(raw, attributes)
    if kind == "model":
        span.kind = "model"
        span.model = first(attributes, *_MODEL)
        read_usage(span, attributes)
        read_messages(span, raw, attributes, histories)
    elif kind == "tool":
        _describe_tool(span, raw, attributes)
    elif kind == "agent":
        read_usage(span, attributes)


def _kind_in_dialect(raw: Any, attributes: Attributes) -> str:
    if operation := attributes.get("ai.operationId"):
        if operation.endswith((".doGenerate", ".doStream")):
            return "model"
        return "tool" if operation == "ai.toolCall" else "other"
    if "gen_ai.tool.name" in attributes or attributes.get("traceloop.span.kind") == "tool":
        return "tool"
    if kind := _OPERATIONS.get(attributes.get("llm.request.type", "")):
        return kind
    if name_of(raw) == "call_llm" or (first(attributes, *_MODEL) and first(attributes, *_REPLY) is not None):
        return "model"
    return "other"


def _describe_tool(span: Span, raw: Any, attributes: Attributes) -> None:
    tool = str(first(attributes, *_TOOL) or name_of(raw).removeprefix("execute_tool "))
    if tool == "(merged tools)":  # ADK's summary of parallel calls, each of which has its own span
        return
    args, result = first(attributes, *_ARGUMENTS), first(attributes, *_RESULT)
    if args == "{}" == result == attributes.get("gcp.vertex.agent.tool_response"):  # ADK with content turned off
        args = result = None
    if args is None and result is None:
        args, result = _tool_events(raw)
    span.kind = "tool"
    span.tool = tool
    span.call_id = first(attributes, "gen_ai.tool.call.id", "ai.toolCall.id")
    span.args = arguments_in_attribute(args)
    set_result(span, result)
    status = attributes.get("gen_ai.tool.status")
    if status in ("success", "error") and span.ok is not False:
        span.ok = status == "success"


def _tool_events(raw: Any) -> tuple[Any, Any]:
    """Strands records a tool's arguments as a message to it, and the result as its reply."""
    events = dict(events_of(raw))
    return events.get("gen_ai.tool.message", {}).get("content"), events.get("gen_ai.choice", {}).get("message")
