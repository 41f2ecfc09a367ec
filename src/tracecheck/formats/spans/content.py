"""The prompts and replies inside spans. Frameworks wrap them, and they may be withheld, redacted or cut short."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import decoded
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.messages.dialects import Role
from tracecheck.formats.messages.heard import Heard
from tracecheck.formats.messages.parts import Answer, Request, Unread
from tracecheck.formats.spans.envelopes import REDACTED, answer_in
from tracecheck.formats.spans.span import Prompt, Span
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import sightings

# A prompt repeats those before it, so it is read once for all the spans that show it.
_IN_A_SPAN = Origin("", 0)
_LIST_KEYS = ("messages", "contents", "choices", "generations", "candidates", "output", "input")
_MESSAGE_KEYS = frozenset({"role", "type", "content", "text", "tool_calls", "toolCalls"})


def message_list(value: Any) -> list[Any] | None:
    """None if the messages are not recorded, or were cut short by a limit on the length of attributes."""
    if value is None:
        return None
    value = decoded(value)
    return value if type(value) is list else [value] if type(value) is dict else None


def prompt_of(value: Any) -> Prompt:
    """The system and user messages and the tool results of a prompt. Plain text is a user message."""
    messages = (raw for raw in _messages(value, "user") if raw.get("role") != "assistant" and not _defines_tool(raw))
    items: Prompt = []
    for item in Heard.of(_IN_A_SPAN, messages, "user").inputs:
        if isinstance(item, Answer):
            items.append(_unwrapped(item) if type(item.output) is dict or item.output == REDACTED else item)
        elif item.text and item.text != REDACTED:
            items.append(item)
    return items


def read_request(span: Span, recorded: Any) -> None:
    """The whole input of a model call, which may have a plain prompt in place of messages."""
    value = decoded(recorded)
    if type(value) is dict and "messages" not in value and (text := value.get("prompt") or value.get("prompts")):
        value = {"system": value.get("system"), "messages": text}
    span.prompt = prompt_of(value) if value else []


def read_reply(span: Span, recorded: Any) -> None:
    """The model's text, the calls that it asked for, and the results of those that the provider ran."""
    if recorded is None:
        return
    messages = list(_messages(recorded, "assistant"))
    reply = Heard.of(span.at, messages, "assistant")
    span.requests = [Request(one.tool, None, one.id) if one.args == REDACTED else one for one in reply.requests]
    span.answers, span.closes_on_text = reply.answers, reply.closes_on_text
    span.unread = next(
        (note.name for note in reply.notes if type(note) is Unread and sightings(note.value, note.read)), None
    )
    text = reply.text if messages else text_of(recorded)  # or structured output that only looks like messages
    withheld = REDACTED in text if text else bool(messages) and _lacks_its_text(messages[-1])
    span.text = None if withheld else text


def _messages(value: Any, speaker: Role) -> Iterator[dict[str, Any]]:
    """The messages, out of the requests, choices and generations that hold them."""
    todo = [decoded(value)]
    while todo:
        node = todo.pop()
        if type(node) is list:
            todo.extend(reversed(node))
        elif type(node) is str:
            yield {"role": speaker, "content": node}
        elif type(node) is not dict:
            continue
        elif "lc" in node and type(node.get("kwargs")) is dict and "Message" not in str(node.get("id")):
            todo.append(node["kwargs"])
        elif "message" in node and type(node["message"]) is dict:
            todo.append(node["message"])
        elif "content" in node and type(node["content"]) is dict and "parts" in node["content"]:
            todo.append(node["content"])
        elif "role" in node:
            yield node
        elif "toolName" in node:
            yield {"role": speaker, "content": [node]}
        elif key := _list_key(node):
            todo.append(node[key])
            if speaker == "user" and (instructions := node.get("system") or node.get("instructions")):
                todo.append({"role": "system", "content": instructions})
        elif not _MESSAGE_KEYS.isdisjoint(node):
            yield node


def _list_key(node: dict[str, Any]) -> str | None:
    """A call has an `input` too, and a result an `output`."""
    kind = str(node.get("type"))
    if "call" in kind or "tool" in kind:
        return None
    return next((key for key in _LIST_KEYS if node.get(key)), None)


def _defines_tool(message: dict[str, Any]) -> bool:
    """Langfuse's LangChain handler appends each tool's schema to the prompt, as if it were a result."""
    if message.get("role") != "tool" or "tool_call_id" in message:
        return message.get("type") == "function" and "content" not in message
    content = message.get("content")
    return type(content) is dict and ("function" in content or "input_schema" in content)


def _unwrapped(answer: Answer) -> Answer:
    inner = answer_in(answer.output)
    return Answer(answer.id, inner.output, inner.ok if answer.ok is None else answer.ok, answer.tool)


def _lacks_its_text(message: dict[str, Any]) -> bool:
    """With content turned off, a reply keeps its role, and perhaps the types of its parts."""
    parts = message.get("parts", message.get("content"))
    if type(parts) is list:
        return {"type": "text"} in parts
    return parts is None and "type" not in message and not (message.get("tool_calls") or "text" in message)
