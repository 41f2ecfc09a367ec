"""The OpenInference vocabulary."""

from typing import Any

from tracecheck._util.values import decoded, first
from tracecheck.formats.otel.attributes import Attributes, indexed
from tracecheck.formats.otel.containers import name_of
from tracecheck.formats.otel.usage import read_usage
from tracecheck.formats.spans.content import prompt_of, read_reply
from tracecheck.formats.spans.envelopes import REDACTED, arguments_in_attribute, set_result
from tracecheck.formats.spans.span import Span

KIND = "openinference.span.kind"
# The SDK drops attributes over its limit, and the kind may be among them.
MODEL_KEYS = frozenset({"llm.token_count.prompt", "llm.output_messages.0.message.role"})


def describe(span: Span, raw: Any, attributes: Attributes) -> None:
    kind = str(attributes.get(KIND, "LLM")).upper()
    if kind == "LLM":
        span.kind = "model"
        span.model = attributes.get("llm.model_name")
        read_usage(span, attributes)
        span.prompt = prompt_of([_message(item) for item in indexed(attributes, "llm.input_messages.")])
        read_reply(span, [_message(item) for item in indexed(attributes, "llm.output_messages.")] or None)
    elif kind == "TOOL":
        span.kind = "tool"
        span.tool = str(attributes.get("tool.name") or name_of(raw))
        span.call_id = first(attributes, "tool.id", "tool_call.id", "gen_ai.tool.call.id")
        span.args = arguments_in_attribute(first(attributes, "input.value", "tool_call.function.arguments"))
        set_result(span, attributes.get("output.value"))
    elif kind == "AGENT":
        read_usage(span, attributes)
        _describe_agent(span, attributes)


def _describe_agent(span: Span, attributes: Attributes) -> None:
    """Where an SDK writes no LLM spans, this is all that is known of the conversation."""
    span.model = attributes.get("llm.model_name")
    asked, said = attributes.get("input.value"), attributes.get("output.value")
    if type(asked) is str and type(decoded(asked)) is str:
        span.prompt = prompt_of([{"role": "user", "content": asked}])
    if type(said) is str and said != REDACTED:
        span.text = said


def is_wrapper(attributes: Attributes) -> bool:
    """Whether the kind rules out a call, whatever attributes of another vocabulary the span has too."""
    return str(attributes.get(KIND, "UNKNOWN")).upper() != "UNKNOWN"


def _message(item: Attributes) -> dict[str, Any]:
    content = item.get("message.content")
    if content is None:
        parts = indexed(item, "message.contents.")
        content = [
            {"type": "text", "text": part["message_content.text"]}
            for part in parts
            if "message_content.text" in part and part.get("message_content.type", "text") == "text"
        ]
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in indexed(item, "message.tool_calls.")
    ]
    if not calls and "message.function_call_name" in item:
        calls = [
            {"name": item["message.function_call_name"], "arguments": item.get("message.function_call_arguments_json")}
        ]
    return {
        # Anthropic's results come in a message of the user.
        "role": "tool" if "message.tool_call_id" in item else item.get("message.role"),
        "content": None if content == [] else content,
        "tool_calls": calls,
        "tool_call_id": item.get("message.tool_call_id"),
        "name": item.get("message.name"),
    }
