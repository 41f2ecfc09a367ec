"""The one shape to which every span container and vocabulary is reduced."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


class Request(NamedTuple):
    """A call that a model asked for. `args` is None if not recorded; a string is JSON text."""

    id: str | None
    tool: str
    args: Any


class Answer(NamedTuple):
    """A tool's result as a later prompt shows it. It answers a request that has no span."""

    id: str | None
    tool: str | None
    output: Any
    ok: bool | None


class Message(NamedTuple):
    role: Literal["system", "user"]
    text: str


Prompt = list[Message | Answer]


@dataclass(slots=True)
class Span:
    """None means not recorded. Times are integers, in any one unit within a trace."""

    line: int
    pointer: str
    trace_id: str
    span_id: str
    parent_id: str | None
    start: int
    end: int | None
    kind: Literal["model", "tool", "other"] = "other"
    ok: bool | None = None

    # A model span: what it was shown, and what it said.
    prompt: Prompt = field(default_factory=list)
    text: str | None = None
    requests: list[Request] = field(default_factory=list)
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None

    # A tool span.
    tool: str | None = None
    call_id: str | None = None
    args: Any = None
    output: Any = None

    # Added to the run's metadata.
    meta: dict[str, Any] | None = None
