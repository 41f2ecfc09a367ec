"""Hands each message to the dialect that its shape belongs to."""

from typing import Any

from tracecheck.formats.messages.chat import ROLES, read_message
from tracecheck.formats.messages.items import read_item
from tracecheck.formats.messages.langchain import read_langchain
from tracecheck.formats.messages.message import Message, Result, UnknownToolUseError, request, suggests_call
from tracecheck.trace.events import MalformedError
from tracecheck.trace.run import Run

_BOOKKEEPING = frozenset({"mcp_list_tools", "remove"})
_TYPES = frozenset({"message", "reasoning", "compaction", "item_reference", "constructor", *ROLES, *_BOOKKEEPING})


def understand(raw: Any, run: Run) -> Message | None:
    """None for what holds no event."""
    if type(raw) is list and len(raw) == 2 and type(raw[0]) is str:  # LangGraph's ("user", "hi")
        raw = {"role": raw[0], "content": raw[1]}
    role, kind = raw.get("role"), raw.get("type")
    if role is not None and (kind is None or kind == "message"):
        message = _with_role(role, raw, run)
        is_item = role == "assistant" and kind is not None and "stop_reason" not in raw and "usage" not in raw
        return message._replace(fragment=True) if is_item else message
    if kind is None:
        raise MalformedError('this message has neither a "role" nor a "type"')
    if role is None or "call_id" in raw:
        return _with_type(kind, raw, run)
    if suggests_call(kind) and ROLES.get(role) != "tool" and not raw.get("tool_calls"):
        raise UnknownToolUseError(kind)
    return read_langchain(kind, raw) or _with_role(role, raw, run)


def is_aside(record: dict[str, Any]) -> bool:
    """Whether a record with no role is of a type that no dialect has, such as a header, and so opens no run."""
    kind = record["type"]
    return not (kind in _TYPES or "Message" in kind or suggests_call(kind) or _has_call_key(record))


def _with_role(role: Any, raw: dict[str, Any], run: Run) -> Message:
    if role not in ROLES:
        raise MalformedError(f"unknown role {run.trace.quote.value(role)}")
    return read_message(ROLES[role], raw)


def _with_type(kind: str, raw: dict[str, Any], run: Run) -> Message | None:
    if kind.startswith("mcp_") and (message := _approval(kind, raw, run)):
        return message
    if message := read_item(kind, raw) or read_langchain(kind, raw):
        return message
    if kind == "item_reference":
        run.hide("tool_calls", "some items are given only by reference")
        run.hide("model_calls", "some items are given only by reference")
    elif kind not in _BOOKKEEPING and kind not in run.trace.options.ignore_types:
        if kind == "constructor":
            if raw["id"][-1] != "RemoveMessage":
                raise MalformedError("this LangChain object is not a message")
        elif suggests_call(kind) or _has_call_key(raw):
            raise UnknownToolUseError(kind)
        else:
            run.trace.skip(kind)
    return None


def _has_call_key(record: dict[str, Any]) -> bool:
    return any(value and value is not True and suggests_call(key) for key, value in record.items())


def _approval(kind: str, item: dict[str, Any], run: Run) -> Message | None:
    """An MCP call that needs approval is one call, spread over three items."""
    asked = item.get("approval_request_id")
    if kind == "mcp_approval_request":
        return Message("assistant", [request(item["name"], item.get("arguments"), item["id"])], fragment=True)
    if kind == "mcp_approval_response":
        return Message("tool", [] if item["approve"] else [Result(asked, item.get("reason"), False)])
    if kind == "mcp_call" and asked is not None and run.is_open(asked):
        failed = item.get("error") or item.get("status") == "failed"
        return Message("tool", [Result(asked, item.get("error") or item.get("output"), not failed)])
    return None
