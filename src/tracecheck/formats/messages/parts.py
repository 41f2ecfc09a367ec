"""The parts that a message's content is made of, in every API."""

from typing import Any

from msgspec import Struct

from tracecheck.trace.malformed import Unread
from tracecheck.trace.run import Tokens

NO_TOKENS: Tokens = (None, None)


class Request(Struct, frozen=True, gc=False):
    """A call that a model asked for. `args` is None if not recorded, and a string is JSON text."""

    tool: str
    args: Any
    id: Any


class Answer(Struct, frozen=True, gc=False):
    """A tool's result. `ok` is None if nothing flags it."""

    id: Any
    output: Any
    ok: bool | None
    tool: str | None = None


class Summarised(Struct, frozen=True):
    """The history before this point was replaced by a summary."""


Part = str | Request | Answer | Summarised | Unread


def said(parts: list[Part]) -> str:
    return "\n".join([part for part in parts if type(part) is str and part])
