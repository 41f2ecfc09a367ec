"""Messages in span attributes, where they may be withheld, redacted or cut short."""

from typing import Any

from tracecheck._util.values import decoded
from tracecheck.formats.spans.envelopes import REDACTED, outcome
from tracecheck.formats.spans.payloads import prompt_of, reply_of
from tracecheck.formats.spans.span import Answer, Message, Prompt, Span


def message_list(value: Any) -> list[Any] | None:
    """None if the messages are not recorded, or were cut short by a limit on the length of attributes."""
    if value is None:
        return None
    value = decoded(value)
    return value if type(value) is list else [value] if type(value) is dict else None


def prompt_items(messages: list[Any]) -> Prompt:
    items: Prompt = []
    for item in prompt_of(messages):
        if isinstance(item, Message):
            if item.text != REDACTED:
                items.append(item)
        elif type(item.output) is dict or item.output == REDACTED:
            output, ok = outcome(item.output)
            items.append(Answer(item.id, item.tool, output, ok if item.ok is None else item.ok))
        else:
            items.append(item)
    return items


def read_reply(span: Span, messages: list[Any] | None) -> None:
    if not messages:
        return
    text, requests = reply_of(messages)
    for request in requests:
        span.requests.append(request._replace(args=None) if request.args == REDACTED else request)
    withheld = REDACTED in text if text else _lacks_its_text(messages[-1])
    span.text = None if withheld else text


def _lacks_its_text(message: Any) -> bool:
    """With content turned off, a reply keeps its role, and perhaps the types of its parts."""
    parts = message.get("parts", message.get("content"))
    if type(parts) is list:
        return {"type": "text"} in parts
    return parts is None and not message.get("tool_calls")
