"""The one shape to which every span container and vocabulary is reduced."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer, Note, Request
from tracecheck.trace.origin import Origin

# What a wrapper was "given", and any other "copy" of what steps show, can only hide a call. All else can hide any step:
# "free" places, where applications put what they like, unknown "keys" of a record, and a span of an unknown "type".
Sort = Literal["given", "copy", "free", "keys", "type"]


class Leftover(NamedTuple):
    """Parts of a span that were not read."""

    sort: Sort
    fields: dict[str, Any]


class Fault(NamedTuple):
    """A message that could not be parsed."""

    message: Any
    error: Exception


class Recalled(NamedTuple):
    """An earlier reply in a prompt, with more to it than plain text and calls."""

    message: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Remark:
    """What a prompt holds besides text and results. `text` tells it from the others, since later prompts repeat it."""

    text: str
    note: Note | Fault | Recalled | Leftover = field(compare=False)


# An answer in a prompt is a tool's result as the model was shown it. It serves a request that has no span.
Prompt = list[Said | Answer | Remark]


def opening_of(prompt: Prompt) -> Said | None:
    """The first user message, by which a conversation is known."""
    return next((item for item in prompt if type(item) is Said and item.role == "user"), None)


@dataclass(slots=True)
class Span:
    """None means not recorded. Times are integers, in any one unit within a trace."""

    at: Origin
    trace_id: str
    span_id: str
    parent_id: str | None
    start: int
    end: int | None
    name: Any = None
    kind: Literal["model", "tool", "other"] = "other"
    ok: bool | None = None

    # The agent that this span and those inside it belong to. Failing that, an agent's own span goes by its name.
    agent: str | None = None
    is_agent: bool = False
    # It has a span for each step, so a model call outside those sums up a run that met its limit.
    runs_in_steps: bool = False
    # What a framework gives as the run's final text.
    answer: str | None = None

    # A model span: what it was shown, and what it said.
    prompt: Prompt = field(default_factory=list)
    offered: tuple[str, ...] = ()
    text: str | None = None
    requests: list[Request] = field(default_factory=list)
    # The results of the tools that the provider ran, and whether text follows them.
    answers: list[Answer] = field(default_factory=list)
    closes_on_text: bool = False
    notes: tuple[Note | Fault, ...] = ()
    cut_short: bool = False
    stopped_for_calls: bool = False
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost: float | None = None

    # A tool span. It has an `alias` if the model, or a span inside it, knows the tool by another name.
    tool: str | None = None
    alias: str | None = None
    is_mcp: bool = False
    call_id: str | None = None
    args: Any = None
    output: Any = None

    leftovers: tuple[Leftover, ...] = ()
    is_truncated: bool = False
    # Added to the run's metadata.
    meta: dict[str, Any] | None = None

    def leave(self, sort: Sort, fields: dict[str, Any]) -> None:
        if held := {key: value for key, value in fields.items() if value and type(value) in (str, list, dict)}:
            self.leftovers += (Leftover(sort, held),)
