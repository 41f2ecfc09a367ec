"""The prompts and replies inside spans, in whatever shape the framework had them."""

from typing import Any

from tracecheck._util.values import decoded
from tracecheck.formats.base import text_of
from tracecheck.formats.spans.span import Answer, Message, Request

_LIST_KEYS = ("messages", "contents", "choices", "generations", "candidates", "output", "input")
_MESSAGE_KEYS = frozenset(
    {"role", "type", "content", "text", "tool_calls", "toolCalls", "toolName", "additional_kwargs"}
)
_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
    "chatbot": "assistant",
}
_CALL_TYPES = frozenset(
    {"tool_call", "tool-call", "tool_use", "function_call", "server_tool_use", "server_tool_call", "custom_tool_call"}
)
_RESULT_TYPES = frozenset(
    {"tool_call_response", "tool-result", "tool_result", "function_call_output", "custom_tool_call_output"}
)


def prompt_of(value: Any) -> list[Message | Answer]:
    """The system and user messages and the tool results of a prompt. Plain text is a user message."""
    items: list[Message | Answer] = []
    for message in _messages(value, "user"):
        role = _role(message)
        if role == "assistant":
            continue
        parts = _parts(message)
        before = len(items)
        for part in parts:
            if (answer := _answer(part)) is not None:
                items.append(answer)
        if role == "tool" and len(items) == before:
            flag = False if message.get("status") == "error" else None
            items.append(
                Answer(message.get("tool_call_id"), message.get("name"), text_of(message.get("content")), flag)
            )
        if role in ("system", "user") and (text := _text(parts)):
            items.append(Message("system" if role == "system" else "user", text))
    return items


def reply_of(value: Any) -> tuple[str | None, list[Request]]:
    """A model's text, None if not recorded, and the calls that it asked for."""
    if value is None:
        return None, []
    texts = []
    requests: list[Request] = []
    messages = _messages(value, "assistant")
    for message in messages:
        parts = _parts(message)
        texts.append(_text(parts))
        # LangChain lists an Anthropic call twice: among the content, and under tool_calls.
        if listed := _listed_calls(message):
            requests += map(_request, listed)
        elif type(message.get("function_call")) is dict:
            requests.append(_request(message["function_call"]))
        else:
            requests += filter(None, map(_requested, parts))
    if not messages and type(value) is str:
        return value, []  # structured output that only looks like messages
    return "\n".join(filter(None, texts)) if messages else text_of(value), requests


def _listed_calls(message: dict[str, Any]) -> list[Any]:
    parsed = decoded(message.get("tool_calls") or message.get("toolCalls")) or ()
    calls = [*parsed, *(message.get("invalid_tool_calls") or ())]
    return calls or (message.get("additional_kwargs") or {}).get("tool_calls") or []


def _messages(value: Any, plain_role: str) -> list[dict[str, Any]]:
    messages = []
    todo = [decoded(value)]
    while todo:
        node = todo.pop()
        if type(node) is list:
            todo.extend(reversed(node))
        elif type(node) is str:
            messages.append({"role": plain_role, "content": node})
        elif type(node) is dict:
            if "lc" in node and type(node.get("kwargs")) is dict:
                name = str((node.get("id") or [""])[-1]).removesuffix("Chunk").removesuffix("Message").lower()
                todo.append({"type": name, **node["kwargs"]})
            elif "message" in node and type(node["message"]) is dict:
                todo.append(node["message"])
            elif "data" in node and type(node["data"]) is dict and "type" in node:
                todo.append({"type": node["type"], **node["data"]})
            elif "content" in node and type(node["content"]) is dict and "parts" in node["content"]:
                todo.append(node["content"])
            elif "role" not in node and (key := next((key for key in _LIST_KEYS if node.get(key)), None)):
                instructions = node.get("system") or node.get("instructions")
                todo.append(node[key])
                if instructions and plain_role == "user":
                    todo.append({"role": "system", "content": instructions})
            elif not _MESSAGE_KEYS.isdisjoint(node):
                messages.append(node)
    return messages


def _role(message: dict[str, Any]) -> str:
    role = str(message.get("role") or message.get("type")).lower()
    return _ROLES.get(role, role)


def _parts(message: dict[str, Any]) -> list[Any]:
    kind = message.get("type")
    if kind in _CALL_TYPES or kind in _RESULT_TYPES or "toolName" in message:
        return [message]
    if kind == "reasoning":
        return []
    content = message.get("parts") or message.get("content") or message.get("text") or []
    return content if type(content) is list else [content]


def _text(parts: list[Any]) -> str:
    texts = []
    for part in parts:
        if type(part) is str:
            texts.append(part)
        elif type(part) is dict and str(part.get("type", "text")).endswith("text") and not part.get("thought"):
            texts.append(text_of(part.get("text", part.get("content"))))
    return "\n".join(filter(None, texts))


def _requested(part: Any) -> Request | None:
    if type(part) is not dict:
        return None
    if part.get("type") in _CALL_TYPES or ("toolName" in part and part.get("type") not in _RESULT_TYPES):
        return _request(part)
    inner = part.get("functionCall") or part.get("function_call") or part.get("toolUse")
    return _request(inner) if inner else None


def _request(call: dict[str, Any]) -> Request:
    function = call.get("function") or call
    args = _first(function, "arguments", "args", "input")
    if call.get("type") == "custom_tool_call":
        args = {"input": args}
    return Request(_first(call, "call_id", "toolCallId", "toolUseId", "id"), _first(function, "name", "toolName"), args)


def _answer(part: Any) -> Answer | None:
    if type(part) is not dict:
        return None
    if part.get("type") not in _RESULT_TYPES:
        part = part.get("functionResponse") or part.get("function_response") or part.get("toolResult")
        if not part:
            return None
    output = _first(part, "response", "result", "output", "content")
    failed = part.get("is_error") or part.get("isError") or part.get("status") == "error"
    if type(output) is dict and output.keys() == {"type", "value"}:  # Vercel wraps the value with its sort
        failed, output = failed or str(output["type"]).startswith("error"), output["value"]
    return Answer(
        _first(part, "call_id", "tool_use_id", "toolCallId", "toolUseId", "id"),
        _first(part, "name", "toolName"),
        text_of(output) if type(output) is list else output,
        False if failed else None,
    )


def _first(record: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if key in record and record[key] is not None:
            return record[key]
    return None
