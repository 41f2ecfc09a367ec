"""The keys of a whole-run record that stand beside its messages."""

from collections.abc import Container, Iterator
from typing import Any

import orjson

from tracecheck._util.values import dig
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import AlreadyRead, nodes_of, sightings

_REPLY_KEYS = frozenset({"response", "responses", "completion", "completions", "reply", "output", "generation"})
_PROVIDER_KEYS = ("role", "choices", "candidates", "call_id", "stop_reason", "stopReason")
_SIGNS = tuple(key.encode() for key in _PROVIDER_KEYS)


def account_for_keys(run: Recorder, at: Origin, record: dict[str, Any], read_keys: Container[str], read: Any) -> None:
    """Only messages and a provider's responses are tested: a benchmark's expected actions are metadata."""
    if type(tools := record.get("tools") or record.get("functions") or dig(record, "toolConfig", "tools")) is list:
        run.offers(at, _names(tools))
    read = AlreadyRead(read)
    for key, value in record.items():
        if key in read_keys or type(value) not in (dict, list, str):
            continue
        if key not in _REPLY_KEYS:
            value = _replies_in(value)
        if value and sightings(value, read):
            run.unread_key(at, key, value, read)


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
        if type(tool) is dict:
            yield tool.get("name") or dig(tool, "function", "name") or dig(tool, "toolSpec", "name")
        else:
            yield tool
