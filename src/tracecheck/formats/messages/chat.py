"""Messages that have a role: OpenAI chat, and the APIs that differ from it only in spelling and in their blocks."""

from typing import Any

from tracecheck.formats.messages.blocks import flat_request, parts_of
from tracecheck.formats.messages.message import (
    Message,
    Part,
    Request,
    Result,
    UnknownToolUseError,
    first,
    output_of,
    request,
    suggests_call,
    tokens_of,
)

ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}
_CALL_KEYS = frozenset({"tool_calls", "toolCalls", "invalid_tool_calls", "function_call", "functionCall"})
_FLAGS = {"success": True, "error": False}


def read_message(role: str, message: dict[str, Any]) -> Message:
    if role == "tool":
        return Message(role, _results(message))
    parts = parts_of(message.get("content"))
    if "parts" in message:
        parts += [part for part in parts_of(message["parts"]) if type(part) is not str or part not in parts]
    elif not parts:
        parts = parts_of(message.get("text") or message.get("refusal"))
    if role != "assistant":
        return Message(role, parts)
    if len(message) == 2 and "content" in message:
        return Message(role, parts)
    for key, value in message.items():
        if value and type(value) in (list, dict) and key not in _CALL_KEYS and suggests_call(key):
            raise UnknownToolUseError(key)
        if value and key in ("tool", "tool_name"):
            raise UnknownToolUseError(key)
    return Message(
        role,
        with_requests(parts, requests_in(message)),
        message.get("model") or (message.get("modelInfo") or {}).get("id"),
        tokens_of(first(message, "usage", "usage_metadata", "metrics")),
        message["id"] if "stop_reason" in message and "id" in message else None,
        first(message, "stop_reason", "finish_reason"),
    )


def requests_in(message: dict[str, Any]) -> list[Request]:
    listed = [
        *(message.get("tool_calls") or message.get("toolCalls") or ()),
        *(message.get("invalid_tool_calls") or ()),
    ]
    if not listed and (function := first(message, "function_call", "functionCall")):
        return [request(function["name"], first(function, "arguments", "args"), function["name"])]
    return [listed_request(call) for call in listed]


def listed_request(call: dict[str, Any]) -> Request:
    if function := call.get("function"):
        return request(function["name"], function.get("arguments"), call.get("id"))
    if custom := call.get("custom"):
        return request(custom["name"], {"input": custom.get("input")}, call.get("id"))
    return flat_request(call)


def with_requests(parts: list[Part], requests: list[Request]) -> list[Part]:
    """Add a message's list of calls to its blocks, where the same calls may stand once more."""
    if not requests:
        return parts
    listed = {None, *(call.id for call in requests), *(call.tool for call in requests)}
    return [*(part for part in parts if type(part) is not Request or part.id not in listed), *requests]


def _results(message: dict[str, Any]) -> list[Part]:
    content = message.get("content", message.get("parts"))
    call_id = first(message, "tool_call_id", "toolCallId")
    if call_id is None and type(content) is list:
        results: list[Part] = [part for part in parts_of(content) if type(part) is Result]
        if results:
            return results
    if call_id is None and message.get("role") == "function":
        call_id = message.get("name")
    elif call_id is None and "requestor" in message:
        call_id = message.get("id")
    failed = first(message, "is_error", "isError", "error")
    ok = _FLAGS.get(str(message.get("status"))) if failed is None else not failed
    return [Result(call_id or None, output_of(content), ok)]
