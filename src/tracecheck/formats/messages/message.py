"""The one shape that every dialect's messages are brought to."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from tracecheck.formats.base import text_of
from tracecheck.trace.events import MalformedError
from tracecheck.trace.run import token_count

Tokens = tuple[int | None, int | None]
NO_TOKENS: Tokens = (None, None)
_NAMES_A_CALL = re.compile(r"(?i)tool(?!s$|_?(?:set|choice|ref|def))|function|call(?!er)|executable").search


class Request(NamedTuple):
    tool: str
    args: Any
    id: Any


class Result(NamedTuple):
    id: Any
    output: Any
    ok: bool | None


class Compaction:
    """The history before this point was replaced by a summary."""


Part = str | Request | Result | Compaction


class Message(NamedTuple):
    """`role` is system, user, assistant or tool. A `fragment` is one of the items that make up a model's response."""

    role: str
    parts: list[Part]
    model: str | None = None
    tokens: Tokens = NO_TOKENS
    id: Any = None
    stop_reason: Any = None
    fragment: bool = False


def request(tool: Any, args: Any, call_id: Any) -> Request:
    if type(tool) is not str or not tool:
        raise MalformedError("this call has no tool name")
    return Request(tool, args, call_id)


def first(fields: dict[str, Any], *keys: str) -> Any:
    """The value under whichever of these spellings is not null."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def output_of(content: Any) -> Any:
    """A result as text where it is text, and otherwise as it was recorded."""
    return (text_of(content) or content or "") if type(content) is list else content


def tokens_of(usage: Any) -> Tokens:
    if not usage:
        return NO_TOKENS
    read = token_count(first(usage, "input_tokens", "prompt_tokens", "inputTokens"))
    if read is not None and "prompt_tokens" not in usage:  # only Anthropic counts the cache apart
        read += token_count(usage.get("cache_creation_input_tokens")) or 0
        read += token_count(usage.get("cache_read_input_tokens")) or 0
    return read, token_count(first(usage, "output_tokens", "completion_tokens", "outputTokens"))


@lru_cache(maxsize=512)
def suggests_call(name: str) -> bool:
    """Whether a key or a type that no dialect knows may stand for tool use, and so cannot be passed over."""
    return _NAMES_A_CALL(name) is not None


class UnknownToolUseError(MalformedError):
    def __init__(self, name: str) -> None:
        super().__init__("this message holds tool use in a shape that is not supported")
        self.name = name
