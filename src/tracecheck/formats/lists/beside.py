"""The keys of a whole-run record that stand beside its messages."""

from collections.abc import Container, Iterator
from typing import Any

import orjson

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import dig, first
from tracecheck.formats.lists.history import digest_of
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import AlreadyRead, nodes_of, sightings

_REPLY_KEYS = frozenset({"response", "responses", "completion", "completions", "reply", "output", "generation"})
_TEXT_REPLY_KEYS = ("response", "completion", "reply", "response_body", "responseBody")
_IS_PRINTED_OBJECT = lazy_pattern(r"\[?(?:(?:\w+(?:\[\w+\])?\()?\w+=|<[\w.]+ object )")
# A provider or a framework writes these. What a benchmark expects has none.
_PROVIDER_KEYS = (
    *("role", "choices", "candidates", "call_id", "stop_reason", "stopReason"),
    *("tool_call_id", "tool_use_id", "part_kind", "span_data", "current_agent_name", "usage_metadata"),
)
_SIGNS = tuple(key.encode() for key in _PROVIDER_KEYS)


def account_for_keys(run: Recorder, at: Origin, record: dict[str, Any], read_keys: Container[str], read: Any) -> None:
    """Only messages and a provider's responses are tested: a benchmark's expected actions are metadata."""
    read = AlreadyRead(read)
    for key, value in record.items():
        if key in read_keys or type(value) not in (dict, list, str):
            continue
        if key not in _REPLY_KEYS:
            value = _replies_in(value)
        if value and sightings(value, read):
            run.unread_key(at, key, value, read)


def reply_as_text(record: dict[str, Any], messages: list[Any]) -> tuple[str, dict[str, Any]] | None:
    """The key of a text that answers messages which wait for a reply, and the steps that it may stand for."""
    key = next((key for key in _TEXT_REPLY_KEYS if type(record.get(key)) is str and record[key].strip()), None)
    if key is None or not messages or digest_of(messages[-1]).role == "assistant":
        return None
    reply = {"role": "assistant", "content": record[key]}
    return key, reply | {"tool_calls": [record[key]]} if _IS_PRINTED_OBJECT.match(record[key]) else reply


def note_edited_calls(run: Recorder, state: dict[str, Any]) -> None:
    """LangChain keeps the arguments that a person changed apart from the call, which is told by then."""
    if state.get("hitl_edited_tool_calls"):
        run.lacks("tool_calls", "a person edited a call before it ran")


def note_dropped_messages(run: Recorder, state: dict[str, Any]) -> None:
    """A Strands agent keeps only its latest messages, and counts the others."""
    if dig(state, "conversation_manager_state", "removed_message_count"):
        for aspect in CONTENT:
            run.lacks(aspect, "the agent dropped its earlier messages", "Use a NullConversationManager, or its spans.")


def offered_in(request: dict[str, Any]) -> list[str]:
    tools = request.get("tools") or request.get("functions") or dig(request, "toolConfig", "tools")
    return [name for name in _names(tools) if type(name) is str] if type(tools) is list else []


def _replies_in(value: Any) -> list[dict[str, Any]]:
    try:
        text = orjson.dumps(value)
        if not any(sign in text for sign in _SIGNS):
            return []
    except orjson.JSONEncodeError:
        pass
    return [node for node in nodes_of(value) if type(node) is dict and any(map(node.get, _PROVIDER_KEYS))]


def _names(tools: list[Any]) -> Iterator[Any]:
    for tool in tools:
        if type(tool) is dict and type(group := first(tool, "functionDeclarations", "function_declarations")) is list:
            yield from _names(group)
        elif type(tool) is dict:
            yield tool.get("name") or dig(tool, "function", "name") or dig(tool, "toolSpec", "name")
        else:
            yield tool
