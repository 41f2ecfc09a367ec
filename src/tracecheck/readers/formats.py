"""The table of trace formats, and how each is told from one of its records.

The tests live here, apart from the readers, so that a check imports only the reader that it uses.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from tracecheck.readers.base import Match, Reader

MESSAGE_LIST_KEYS = ("messages", "traj")


class Format(NamedTuple):
    reader: str
    recognises: Callable[[dict[str, Any]], Match]

    def load(self) -> type[Reader]:
        module, _, name = self.reader.partition(":")
        reader: type[Reader] = getattr(import_module(f"tracecheck.readers.{module}"), name)
        return reader


def _sure(signs: Any) -> Match:
    return Match.SURE if signs else Match.NO


def _native(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    if kind == "tool_call" and "tool" in record:
        return Match.SURE
    if kind in ("system", "user", "model") and "text" in record:
        return Match.SURE
    if kind in ("start", "model", "tool_call", "tool_result", "todos", "compaction", "end"):
        return Match.MAYBE
    return Match.NO


def _harness(record: dict[str, Any]) -> Match:
    return _sure("kind" in record and ("ts_ms" in record or record["kind"] in ("pre_tool", "post_model")))


def _openai_chat(record: dict[str, Any]) -> Match:
    lists = [record[key] for key in MESSAGE_LIST_KEYS if type(record.get(key)) is list]
    return _sure(any(type(message) is dict and "role" in message for message in (lists[0] if lists else [record])))


# The first format to be sure of a record wins.
FORMATS = {
    "harness": Format("harness:HarnessReader", _harness),
    "native": Format("native:NativeReader", _native),
    "openai-chat": Format("chat:ChatReader", _openai_chat),
}
