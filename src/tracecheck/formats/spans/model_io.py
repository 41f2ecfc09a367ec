"""What a model was shown and what it said, in the spellings that only these platforms have."""

from typing import Any

from tracecheck._util.values import decoded
from tracecheck.formats.spans.payloads import prompt_of, reply_of
from tracecheck.formats.spans.span import Span


def set_prompt(span: Span, recorded: Any) -> None:
    value = decoded(recorded)
    if type(value) is dict and "messages" not in value and (text := value.get("prompt") or value.get("prompts")):
        value = {"system": value.get("system"), "messages": text}
    elif type(value) is list:
        value = [message for message in value if not _defines_tool(message)]
    span.prompt = prompt_of(value) if value else []


def set_reply(span: Span, recorded: Any) -> None:
    span.text, span.requests = reply_of(recorded)


def _defines_tool(message: Any) -> bool:
    """Langfuse's LangChain handler appends each tool's schema to the prompt, as if it were a result."""
    if type(message) is not dict or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = message.get("content")
    return type(content) is dict and ("function" in content or "input_schema" in content)
