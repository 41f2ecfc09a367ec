"""The public view of a run, which custom rules get."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from tracecheck._util.values import copied
from tracecheck.trace.events import Call, Message, Turn
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.origin import MAIN_AGENT
from tracecheck.trace.outputs import as_data
from tracecheck.trace.timeline import Timeline


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """A message, a model turn, or a tool call with its result. None means not recorded, or not of this type."""

    type: Literal["system", "user", "model", "tool_call"]
    line: int
    pointer: str
    agent: str = MAIN_AGENT
    # Empty unless it is in another file than the run's, such as a subagent's.
    file: str = ""
    text: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    tool: str | None = None
    args: Any = None
    ok: bool | None = None
    output: Any = None

    @property
    def result(self) -> Any:
        """The output, decoded from JSON or a Python repr, with the fields inside its wrapper."""
        return as_data(self.output)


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


def view_of(timeline: Timeline, taken_as_successes: Container[Call] = ()) -> Run:
    """A call that is still running is shown as failed, unless it is one of these.

    Values are copied, so that a function which changes them cannot mislead another rule.
    """
    run = timeline.run
    return Run(
        name=run.label,
        file=run.file,
        meta=copied(run.meta),
        steps=tuple(_steps(timeline, taken_as_successes)),
        final_text=run.final_text,
        ended=run.ended,
        unknown=frozenset(aspect for aspect in CONTENT if aspect in run.gaps),
    )


def _steps(timeline: Timeline, taken_as_successes: Container[Call]) -> Iterator[Step]:
    for event in timeline.events:
        at = event.at
        file = "" if at.file == timeline.run.file else at.file
        step = partial(Step, line=at.line, pointer=at.pointer, agent=at.agent or MAIN_AGENT, file=file)
        if isinstance(event, Message):
            yield step(type=event.role, text=event.text)
        elif isinstance(event, Turn):
            yield step(
                type="model", text=event.text, input_tokens=event.input_tokens, output_tokens=event.output_tokens
            )
        elif isinstance(event, Call) and (result := timeline.result_of(event)) is not None:
            yield step(
                type="tool_call",
                tool=event.tool,
                args=copied(event.args),
                ok=result.ok is True or event in taken_as_successes,
                output=copied(result.output),
            )
