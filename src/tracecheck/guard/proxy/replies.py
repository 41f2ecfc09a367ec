"""What the proxy itself says to the client."""

import json
from typing import Any

from tracecheck._util.values import dig
from tracecheck.guard.proxy.requests import CALL, ClientMessage, RequestId, is_id
from tracecheck.guard.proxy.splicing import JsonPath, extended

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600


def refusal(message: ClientMessage, reason: str) -> str | None:
    """None for a notification or a response, which get no reply."""
    body = message.body
    if body is None:
        return _reply(None, error={"code": _PARSE_ERROR, "message": reason})
    if "id" not in body or ("method" not in body and ("result" in body or "error" in body)):
        return None
    request_id = body["id"] if is_id(body["id"]) else None
    if request_id is None or body.get("method") != CALL:
        return _reply(request_id, error={"code": _INVALID_REQUEST, "message": reason})
    # A client need not show an error to the model. Newer ones require `resultType`, and older ones accept it.
    return _reply(request_id, result={"resultType": "complete", "content": [_block(reason)], "isError": True})


def with_notes(text: str, path: JsonPath, holder: dict[str, Any], notes: list[str]) -> str | None:
    """`holder` stands at `path` in the text, and has a tool's result or error. None if that has no place for notes."""
    note = "\n\n".join(notes)
    if type(dig(holder, "error", "message")) is str:
        return extended(text, (*path, "error", "message"), _json(f"\n\n{note}")[1:-1])
    if type(dig(holder, "result", "content")) is list:
        return extended(text, (*path, "result", "content"), _json(_block(note)))
    if type(holder.get("result")) is dict and "content" not in holder["result"]:
        return extended(text, (*path, "result"), f'"content":{_json([_block(note)])}')
    return None


def _reply(request_id: RequestId | None, **outcome: Any) -> str:
    return _json({"jsonrpc": "2.0", "id": request_id, **outcome})


def _block(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
