"""A model's message: its text, its calls, its usage and why it stopped."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from tracecheck._util.values import decoded, other_keys
from tracecheck.formats.messages import keys
from tracecheck.formats.messages.content import THOUGHT, parts_of, request_of, text_of
from tracecheck.formats.messages.dialects import CALL_LISTS
from tracecheck.formats.messages.parts import (
    NO_TOKENS,
    Answer,
    Note,
    Part,
    Request,
    Unread,
    Unspoken,
    said,
    unread_keys,
)
from tracecheck.formats.messages.usage import tokens_of
from tracecheck.trace.origin import Origin
from tracecheck.trace.run import Tokens


class ModelReply(Struct):
    """A model's response, or one of the items that it is made of. Each step is a call, a result or a summary."""

    at: Origin
    text: str
    steps: list[tuple[Origin, Part]]
    closes_on_text: bool = False
    model: Any = None
    tokens: Tokens = NO_TOKENS
    stop_reason: Any = None
    id: Any = None
    is_item: bool = False
    notes: tuple[tuple[Origin, Note], ...] = ()


def reply_in(at: Origin, raw: dict[str, Any]) -> ModelReply:
    content = raw.get("content")
    if type(content) is str:
        reply = ModelReply(at, content, [])
    else:
        reply = ModelReply(at, "", [])
        if content is not None:
            add_parts(reply, parts_of(content))
    if len(raw) > 2 or content is None:
        for key in raw:
            if key != "role" and key != "content" and raw[key]:
                _read_key(reply, key, raw)
    return reply


def joined(earlier: ModelReply, later: ModelReply) -> ModelReply:
    """Two items of one response. The later one has its usage and its stop reason."""
    closes_on_text = earlier.closes_on_text or (bool(later.text) and _ends_on_answer(earlier))
    later.closes_on_text |= closes_on_text and not later.steps
    earlier.steps += later.steps
    later.notes = earlier.notes + later.notes
    later.at, later.text, later.steps = earlier.at, said([earlier.text, later.text]), earlier.steps
    return later


def add_parts(reply: ModelReply, parts: Sequence[Part]) -> None:
    for part in parts:
        if isinstance(part, Unread | Unspoken):
            reply.notes += ((reply.at, part),)
        elif not isinstance(part, str):
            reply.steps.append((reply.at, part))
            reply.closes_on_text = False
        elif part:
            reply.text = f"{reply.text}\n{part}" if reply.text else part
            reply.closes_on_text = _ends_on_answer(reply)


def _ends_on_answer(reply: ModelReply) -> bool:
    return bool(reply.steps) and type(reply.steps[-1][1]) is Answer


def _add_listed_calls(reply: ModelReply, calls: list[Any]) -> None:
    """The same calls may stand once more among the blocks."""
    if reply.steps:
        listed = {None, *(key for call in map(request_of, calls) for key in (call.id, call.tool))}
        reply.steps = [step for step in reply.steps if type(step[1]) is not Request or step[1].id not in listed]
        reply.closes_on_text = False
    for call in calls:
        reply.steps.append((reply.at, request_of(call)))
        if len(call) > 3 or "type" not in call or "id" not in call:
            add_parts(reply, unread_keys(call, keys.CALL))


def _read_key(reply: ModelReply, key: str, raw: dict[str, Any]) -> None:
    """A key of a model's message, other than its role and content, whose value is not empty."""
    value = raw[key]
    if key == "tool_calls" or key == "toolCalls":
        _add_listed_calls(reply, value if type(value) is list else decoded(value))
    elif key == "invalid_tool_calls":
        add_parts(reply, list(map(request_of, value)))
    elif key == "usage" or (key in ("usage_metadata", "metrics") and not raw.get("usage")):
        reply.tokens = tokens_of(value)
    elif key == "model":
        reply.model = value
    elif key == "modelInfo":
        reply.model = reply.model or value.get("id")
    elif key in ("stop_reason", "finish_reason"):
        reply.stop_reason = value
    elif key == "id":
        reply.id = value if "stop_reason" in raw else None
    elif key == "type":
        reply.is_item = value == "message" and "stop_reason" not in raw and "usage" not in raw
    elif key == "parts":
        known = parts_of(raw.get("content"))
        listed = {call.get("id") for call in raw.get("tool_calls") or ()}
        add_parts(reply, [part for part in parts_of(value) if not _repeats(part, known, listed)])
    elif key in ("text", "refusal"):
        add_parts(reply, () if raw.get("content") or "parts" in raw or reply.text else parts_of(value))
    elif key in ("function_call", "functionCall"):
        if not any(map(raw.get, CALL_LISTS)):
            _add_listed_calls(reply, [{**value, "id": value["name"]}])
    elif key == "additional_kwargs":  # where LangChain keeps the provider's own list
        for inner in ("tool_calls", "function_call"):
            if value.get(inner) and not any(map(raw.get, (*CALL_LISTS, "function_call"))):
                _read_key(reply, inner, value)
        rest = other_keys(value, ("tool_calls", "function_call", "reasoning"))
        add_parts(reply, [Unread(key, rest, True, other_keys(raw, (key,)))] if any(rest.values()) else ())
    elif key in keys.THOUGHTS:
        add_parts(reply, [Unspoken(THOUGHT, value if type(value) is str else text_of(value))])
    elif key not in keys.REPLY:
        add_parts(reply, [Unread(key, value, True, {name: raw[name] for name in keys.REPLY.intersection(raw)})])


def _repeats(part: Part, in_content: list[Part], listed_ids: set[Any]) -> bool:
    return part.id in listed_ids if type(part) is Request else type(part) is str and part in in_content
