"""The public view of a run, which custom rules get."""

from dataclasses import dataclass
from typing import Any, Literal

from tracecheck._util.values import copied
from tracecheck.trace import run as streaming
from tracecheck.trace.timeline import Event


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """A message, a model turn, or a tool call with its result. None means not recorded, or not of this type."""

    type: Literal["system", "user", "model", "tool_call"]
    line: int
    pointer: str
    text: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    tool: str | None = None
    args: Any = None
    ok: bool | None = None
    output: Any = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """One whole run. `unknown` names what the trace does not show in full."""

    name: str
    file: str
    meta: dict[str, Any]
    steps: tuple[Step, ...]
    final_text: str
    ended: bool
    unknown: frozenset[str]

    @property
    def calls(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.type == "tool_call")


def view_of(run: streaming.Run, events: list[Event]) -> Run:
    """Values are copied, so that a function which changes them cannot mislead another rule."""
    steps = []
    for kind, line, pointer, data in events:
        if kind == "system" or kind == "user":
            steps.append(Step(type=kind, line=line, pointer=pointer, text=data))
        elif kind == "model":
            tokens = {"input_tokens": data.input_tokens, "output_tokens": data.output_tokens}
            steps.append(Step(type=kind, line=line, pointer=pointer, text=data.text, **tokens))
        elif kind == "tool_call":
            args, output = copied(data.args), copied(data.output)
            steps.append(
                Step(type=kind, line=line, pointer=pointer, tool=data.tool, args=args, ok=data.ok, output=output)
            )
    return Run(
        name=run.label,
        file=run.trace.file,
        meta=copied(run.meta),
        steps=tuple(steps),
        final_text=run.final_text,
        ended=run.ended,
        unknown=frozenset(run.unknown),
    )
