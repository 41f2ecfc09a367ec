"""A model's message: its text, its calls, its usage and why it stopped."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from tracecheck._util.values import decoded, dig, first, other_keys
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
    spoken_by,
    timed,
    unread_keys,
)
from tracecheck.formats.messages.stops import STOP_KEYS
from tracecheck.formats.messages.usage import cached_in, cost_in, tokens_of
from tracecheck.trace.origin import Origin
from tracecheck.trace.run import Tokens

_COMMON_KEYS = frozenset({"role", "content", "tool_calls", "usage", "model"})
_BARE_USAGE = frozenset({"prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "total_tokens"})
_LISTED_KEYS = frozenset({"id", "type", "function", "index"})
_FUNCTION_KEYS = frozenset({"name", "arguments"})
_LEGACY_CALL = ("function_call", "functionCall")
_KNOWN_KEYS = keys.REPLY | keys.THOUGHTS | {"additional_kwargs", *STOP_KEYS}


class ModelReply(Struct):
    """A model's response, or one of the items that it is made of.

    Each step is a call, a result or a summary. `rest` has the texts after the first, and the notes.
    """

    at: Origin
    text: str
    steps: list[tuple[Origin, Part]]
    rest: list[tuple[Origin, Part]]
    closes_on_text: bool = False
    model: Any = None
    tokens: Tokens = NO_TOKENS
    stop_reason: Any = None
    id: Any = None
    is_item: bool = False
    cached_tokens: Any = None
    cost: Any = None
    author: Any = None

    def take_usage(self, usage: Any) -> None:
        self.tokens = tokens_of(usage)
        if type(usage) is dict and not _BARE_USAGE.issuperset(usage):
            self.cached_tokens, self.cost = cached_in(usage), cost_in(usage)


def reply_in(at: Origin, raw: dict[str, Any]) -> ModelReply:
    content = raw.get("content")
    if type(content) is str and len(raw) == 2:
        return ModelReply(at, content, [], [])
    is_common = _COMMON_KEYS.issuperset(raw)
    if not is_common:
        at = timed(at, raw)
    if type(content) is str:
        reply = ModelReply(at, content, [], [])
    else:
        reply = ModelReply(at, "", [], [])
        if content is not None:
            add_parts(reply, parts_of(content))
    reply.model = raw.get("model")
    if "usage" in raw:
        reply.take_usage(raw["usage"])
    if not is_common:
        _read_other_keys(reply, raw)
    elif calls := raw.get("tool_calls"):
        _add_listed_calls(reply, calls if type(calls) is list else _as_list(calls))
    return reply


def joined(earlier: ModelReply, later: ModelReply) -> ModelReply:
    """Two items of one response. The later one has its usage and its stop reason."""
    closes_on_text = earlier.closes_on_text or (bool(later.text) and _ends_on_answer(earlier))
    later.closes_on_text |= closes_on_text and not later.steps
    if earlier.text and later.text:
        earlier.rest.append((later.at, later.text))
    later.author = later.author or earlier.author
    earlier.steps += later.steps
    earlier.rest += later.rest
    later.at, later.text, later.steps, later.rest = earlier.at, earlier.text or later.text, earlier.steps, earlier.rest
    return later


def add_parts(reply: ModelReply, parts: Iterable[Part]) -> None:
    for part in parts:
        if isinstance(part, Note):
            reply.rest.append((reply.at, spoken_by("assistant", part)))
        elif not isinstance(part, str):
            reply.steps.append((reply.at, part))
            reply.closes_on_text = False
        elif part:
            if reply.text:
                reply.rest.append((reply.at, part))
            else:
                reply.text = part
            reply.closes_on_text = _ends_on_answer(reply)


def _ends_on_answer(reply: ModelReply) -> bool:
    return bool(reply.steps) and type(reply.steps[-1][1]) is Answer


def _as_list(calls: Any) -> list[Any]:
    listed = decoded(calls)
    return listed if type(listed) is list else [listed]


def _add_listed_calls(reply: ModelReply, calls: list[Any]) -> None:
    """The same calls may stand once more among the blocks."""
    if reply.steps:
        listed = list(map(request_of, calls))
        reply.steps = [step for step in reply.steps if not _is_among(step[1], listed)]
        reply.closes_on_text = False
    for call in calls:
        function = call.get("function") if type(call) is dict else None
        if type(function) is dict and function.keys() == _FUNCTION_KEYS and _LISTED_KEYS.issuperset(call):
            reply.steps.append((reply.at, Request(function["name"], function["arguments"], call.get("id"))))
            continue
        reply.steps.append((reply.at, request_of(call)))
        for holder in (call, function):
            if type(holder) is dict and not keys.CALL.issuperset(holder):
                add_parts(reply, unread_keys(holder, keys.CALL))


def _is_among(part: Part, listed: list[Request]) -> bool:
    if type(part) is not Request:
        return False
    has_id = part.id not in (None, part.tool)
    return any(part.id == other.id if has_id else part.tool == other.tool for other in listed)


def _read_other_keys(reply: ModelReply, raw: dict[str, Any]) -> None:
    if raw.get("parts"):
        in_content = {part for part in parts_of(raw.get("content")) if type(part) is str}
        add_parts(reply, [part for part in parts_of(raw["parts"]) if type(part) is not str or part not in in_content])
    elif not reply.text:
        add_parts(reply, parts_of(raw.get("text") or raw.get("refusal")))
    extra = raw.get("additional_kwargs")  # where LangChain keeps the provider's own list
    if calls := _calls_in(raw) or (type(extra) is dict and _calls_in(extra)):
        _add_listed_calls(reply, calls)
    if not raw.get("usage"):
        reply.take_usage(raw.get("usage_metadata") or raw.get("metrics") or dig(raw, "metadata", "usage"))
    reply.cost = raw.get("cost") or reply.cost
    reply.author = first(raw, "author_name", "name")
    reply.model = reply.model or dig(raw, "modelInfo", "id")
    reply.stop_reason = first(raw, *STOP_KEYS)
    reply.id = raw.get("id") if "stop_reason" in raw else None
    reply.is_item = raw.get("type") == "message" and "stop_reason" not in raw and "usage" not in raw
    add_parts(reply, [Unspoken(THOUGHT, text_of(raw[key])) for key in sorted(keys.THOUGHTS.intersection(raw))])
    if type(extra) is dict and extra:
        add_parts(reply, parts_of(extra.get("tool_outputs")))  # the calls that the provider ran
        rest = other_keys(extra, (*CALL_LISTS, *_LEGACY_CALL, "reasoning", "tool_outputs"))
        add_parts(reply, [Unread("additional_kwargs", rest, True, other_keys(raw, ("additional_kwargs",)))])
    if not _KNOWN_KEYS.issuperset(raw):
        add_parts(reply, unread_keys(raw, _KNOWN_KEYS))


def _calls_in(raw: dict[str, Any]) -> list[Any]:
    calls = [*_as_list(raw.get("tool_calls") or raw.get("toolCalls") or []), *(raw.get("invalid_tool_calls") or ())]
    legacy = first(raw, *_LEGACY_CALL)
    return calls or ([{**legacy, "id": legacy["name"]}] if legacy else [])
