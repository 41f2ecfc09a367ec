"""How these formats are told from one record. They share a reader, which goes by the shape of each message."""

from typing import Any

from tracecheck.formats.base import Format, Match, sure

MESSAGE_LIST_KEYS = ("messages", "traj")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "server_tool_use", "mcp_tool_use", "thinking")


def is_simulation(record: Any) -> bool:
    return type(record) is dict and "termination_reason" in record and "task_id" in record and "messages" in record


def _objects(value: Any) -> list[dict[str, Any]]:
    return [element for element in value if type(element) is dict] if type(value) is list else []


def _messages(record: dict[str, Any]) -> list[dict[str, Any]]:
    return _objects(next((record[key] for key in MESSAGE_LIST_KEYS if type(record.get(key)) is list), [record]))


def _tau2(record: dict[str, Any]) -> Match:
    return sure(
        ("simulations" in record and "tasks" in record) or is_simulation(record) or is_simulation(record.get("result"))
    )


def _is_langchain(message: dict[str, Any]) -> bool:
    if "lc" in message:
        return "Message" in message["id"][-1]
    return message.get("type") in ("human", "ai", "AIMessageChunk") and ("content" in message or "data" in message)


def _langchain(record: dict[str, Any]) -> Match:
    return sure(any(map(_is_langchain, _messages(record))))


def _is_anthropic(message: dict[str, Any]) -> bool:
    return "role" in message and (
        ("stop_reason" in message and message.get("type") == "message")
        or any(block.get("type") in _ANTHROPIC_BLOCKS for block in _objects(message.get("content")))
    )


def _anthropic(record: dict[str, Any]) -> Match:
    return sure(any(map(_is_anthropic, _messages(record))))


def _is_item(item: dict[str, Any]) -> bool:
    kind = item.get("type")
    if kind == "message":
        return any(part.get("type") in ("input_text", "output_text") for part in _objects(item.get("content")))
    if kind == "reasoning":
        return "summary" in item
    return (
        type(kind) is str
        and kind.endswith(("_call", "_call_output"))
        and kind != "tool_call"
        and ("call_id" in item or "callId" in item or "status" in item)
    )


def _responses(record: dict[str, Any]) -> Match:
    kind = record.get("object")
    if kind in ("response", "trace.span") or "responses_create_params" in record:
        return Match.SURE
    items = _objects(record.get("data" if kind == "list" else "input"))
    if any(map(_is_item, items or _messages(record))):
        return Match.SURE
    return Match.MAYBE if any("role" in item for item in items) else Match.NO


def _openai_chat(record: dict[str, Any]) -> Match:
    messages = [message for message in _messages(record) if "role" in message]
    if any(message.get("tool_calls") or message.get("function_call") for message in messages):
        return Match.SURE
    return Match.MAYBE if messages else Match.NO


_READER = "lists.reader:MessageReader"
FORMATS = {
    "tau2": Format(_READER, _tau2),
    "langchain-messages": Format(_READER, _langchain),
    "anthropic-messages": Format(_READER, _anthropic),
    "openai-responses": Format(_READER, _responses),
    "openai-chat": Format(_READER, _openai_chat),
}
