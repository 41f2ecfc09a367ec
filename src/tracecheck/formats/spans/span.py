"""The one shape to which every span container and vocabulary is reduced."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer, Request
from tracecheck.trace.origin import Origin

# An answer in a prompt is a tool's result as the model was shown it. It serves a request that has no span.
Prompt = list[Said | Answer]


@dataclass(slots=True)
class Span:
    """None means not recorded. Times are integers, in any one unit within a trace."""

    at: Origin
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
    # The results of the tools that the provider ran, whether text follows them, and a part that was not understood.
    answers: list[Answer] = field(default_factory=list)
    closes_on_text: bool = False
    unread: str | None = None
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
