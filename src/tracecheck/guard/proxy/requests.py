"""Reads what the client sends. The server gets the same bytes, so no parser may find another call in them."""

import json
import re
from typing import Any, NamedTuple

from tracecheck.guard.proxy.splicing import as_text, members

RequestId = int | str
CALL = "tools/call"
_ENVELOPE_KEYS = frozenset({"id", "method", "params"})
_CALL_KEYS = frozenset({"name", "arguments"})
_NOT_UTF8 = re.compile("[\udc80-\udcff]").search


class ClientMessage(NamedTuple):
    """`body` is None if `text` is no JSON object. With a `flaw`, it cannot be checked."""

    text: str
    body: dict[str, Any] | None
    flaw: str = ""


class ClientLine(NamedTuple):
    messages: list[ClientMessage]
    is_batch: bool = False


def read_line(line: bytes) -> ClientLine:
    text = as_text(line).removeprefix("\ufeff").strip(" \t\r\n")
    if not text:
        return ClientLine([])
    try:
        if not text.startswith("["):
            return ClientLine([_read_message(text)])
        json.loads(text)  # `members` takes it to be valid
        items = [text[place] for _, place in members(text)]
        return ClientLine(list(map(_read_message, items)), is_batch=True)
    except RecursionError:
        return ClientLine([ClientMessage(text, None, "it is nested too deeply")])
    except ValueError as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
        return ClientLine([ClientMessage(text, None, f"it is not JSON ({cause})")])


def is_id(value: Any) -> bool:
    return type(value) is int or type(value) is str


def _read_message(text: str) -> ClientMessage:
    with_repeats: list[dict[str, Any]] = []
    constants: list[str] = []

    def take_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(made := dict(pairs)) < len(pairs):
            with_repeats.append(made)
        return made

    def take_constant(name: str) -> float:
        constants.append(name)
        return float(name)

    body = json.loads(text, object_pairs_hook=take_object, parse_constant=take_constant)
    if type(body) is not dict:
        return ClientMessage(text, None, "it is not a JSON object")
    is_call = body.get("method") == CALL
    if "\r" in text:
        flaw = "it has a carriage return, at which some servers end a line"
    elif not text.isascii() and _NOT_UTF8(text):
        flaw = "it is not UTF-8"
    elif with_repeats and (is_call or with_repeats[-1] is body):
        flaw = "it has the same key twice"
    elif constants and is_call:
        flaw = f"it has {constants[0]}, which is not JSON"
    else:
        flaw = _lookalike(body, _ENVELOPE_KEYS) or (_flaw_of_call(body) if is_call else _flaw_of_other(body))
    return ClientMessage(text, body, flaw)


def _flaw_of_call(body: dict[str, Any]) -> str:
    params = body.get("params")
    if not is_id(body.get("id")):
        return f'a {CALL} needs an "id" that is a string or a whole number'
    if type(params) is not dict or type(params.get("name")) is not str or not params["name"]:
        return f'a {CALL} needs "params" with the "name" of a tool'
    if params.get("arguments") is not None and type(params["arguments"]) is not dict:
        return 'its "arguments" are not an object'
    return _lookalike(params, _CALL_KEYS)


def _flaw_of_other(body: dict[str, Any]) -> str:
    method = body.get("method")
    if method is not None and type(method) is not str:
        return 'its "method" is not a string'
    return f"its method could be taken for {CALL}" if method and _loosely(method) == CALL else ""


def _lookalike(holder: dict[str, Any], keys: frozenset[str]) -> str:
    for key in holder.keys() - keys:
        if _loosely(key) in keys:
            return f'one of its keys could be taken for "{_loosely(key)}"'
    return ""


def _loosely(name: str) -> str:
    """Go's JSON reader ignores the case of keys, and a string in C ends at a null byte."""
    return name.partition("\0")[0].strip().casefold()
