"""LangChain messages in their three spellings: flat, wrapped in `data`, and as a constructor."""

from typing import Any

from tracecheck.formats.messages.blocks import parts_of
from tracecheck.formats.messages.chat import ROLES, read_message, requests_in, with_requests
from tracecheck.formats.messages.message import Compaction, Message, first, tokens_of


def read_langchain(kind: str, message: dict[str, Any]) -> Message | None:
    """None if this is no type of LangChain message."""
    if kind == "constructor":
        kind, fields = message["id"][-1], message["kwargs"]
    else:
        fields = message.get("data", message)
    kind = kind.removesuffix("Chunk").removesuffix("Message").lower()
    role = ROLES.get(fields["role"] if kind == "chat" else kind)
    if role is None:
        return None
    if "content" not in fields and fields is message:
        raise KeyError("content")
    extra = fields.get("additional_kwargs") or {}
    if role == "user" and extra.get("lc_source") == "summarization":
        return Message("system", [Compaction(), *parts_of(fields.get("content"))])
    if role != "assistant":
        return read_message(role, fields)
    response = fields.get("response_metadata") or {}
    return Message(
        role,
        with_requests(parts_of(fields.get("content")), requests_in(fields) or requests_in(extra)),
        first(response, "model_name", "model"),
        tokens_of(fields.get("usage_metadata") or first(response, "token_usage", "usage")),
        stop_reason=first(response, "finish_reason", "stop_reason"),
    )
