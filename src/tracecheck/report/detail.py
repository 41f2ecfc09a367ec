"""A run with findings, step by step: bounded in size, free of secrets, and ready to be shown."""

import zlib
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, msgpack
from msgspec.structs import replace

from tracecheck.report.findings import Finding

StepKind = Literal[
    "metadata", "system", "user", "model", "call", "ok", "failed", "denied", "result", "todos", "compact"
]
MARKED_LENGTH = 4000
UNMARKED_LENGTH = 500
# A cut that saves less is not worth its notice.
_LEAST_CUT = 100


class ShownStep(Struct, frozen=True, array_like=True):
    """`number` counts from 1 over the whole run, so a jump in it shows what was left out. The metadata is 0."""

    number: int
    kind: StepKind
    line: int
    pointer: str = ""
    tool: str = ""
    text: str = ""
    # Empty for the main agent.
    agent: str = ""
    # In the report's own words, with no text from the trace.
    note: str = ""
    # What a call did: a kind, a text and a note for each.
    actions: tuple[tuple[str, str, str], ...] = ()
    # Empty if it is in the file in which its run starts.
    file: str = ""
    # A finding points at this step, or at its call or result.
    marked: bool = False
    # It is among those that are shown before any is asked for.
    in_outline: bool = True
    # By how many characters `text` is shorter than it was.
    lost: int = 0

    def cut(self, length: int) -> "ShownStep":
        """A long text keeps both its ends."""
        text = self.text
        if len(text) <= length + _LEAST_CUT:
            return self
        head, tail, whole = text[: length * 3 // 4], text[-(length // 4) :], len(text) + self.lost
        text = f"{head}\n… {whole - len(head) - len(tail):,} characters left out …\n{tail}"
        return replace(self, text=text, lost=whole - len(text))

    def in_short(self) -> "ShownStep":
        return self.cut(MARKED_LENGTH if self.marked else UNMARKED_LENGTH)


class PlacedFinding(Struct, frozen=True):
    """A finding, the numbers of the steps at its place, and those of the steps at its related places.

    `mark` tells it from most other findings of the same identity, and holds no position either.
    """

    finding: Finding
    mark: str = ""
    steps: tuple[int, ...] = ()
    related_steps: tuple[int, ...] = ()


class Usage(Struct, frozen=True):
    """The tokens of one model turn, or of several in a row in a long run. None is unknown."""

    first_turn: int
    turns: int
    input_tokens: int | None
    output_tokens: int | None
    fails: bool
    abstains: bool


class ShownAmount(Struct, frozen=True):
    at_least: float
    is_exact: bool


class RunFacts(Struct, frozen=True):
    """Of the whole run, however long. `tools` and `subagents` count calls, and lack the rarest if there are many."""

    ended: bool
    model_calls: int | None
    tool_calls: int
    failed_calls: int
    tokens: tuple[int | None, int | None]
    seconds: ShownAmount
    cost: ShownAmount
    tools: tuple[tuple[str, int], ...]
    subagents: tuple[tuple[str, int], ...]
    names_left_out: int
    hidden: tuple[str, ...]


class RunSteps(Struct, frozen=True):
    """`count` is how many steps there were to choose from: all of the run's, unless it `stops_short`.

    Unless it `is_whole`, only the outline is left, in short. The steps are compressed, since many runs are held.
    """

    packed: bytes
    count: int
    stops_short: bool
    usage: tuple[Usage, ...]
    is_whole: bool = True
    # The lines of the file that come before the slice in which the steps were counted.
    lines_before: int = 0

    def unpack(self) -> list[ShownStep]:
        steps = msgpack.decode(zlib.decompress(self.packed), type=list[ShownStep])
        return [replace(step, line=step.line + self.lines_before) for step in steps] if self.lines_before else steps

    def holding(self, steps: Sequence[ShownStep]) -> "RunSteps":
        return replace(self, packed=zlib.compress(msgpack.encode(steps), 1), lines_before=0)

    def outline(self) -> "RunSteps":
        if not self.is_whole:
            return self
        return replace(self.holding([step.in_short() for step in self.unpack() if step.in_outline]), is_whole=False)


class RunDetail(Struct):
    """`findings` has the report's own objects, which name the run. `group` is a key of the report's `groups`."""

    findings: tuple[PlacedFinding, ...]
    finding_count: int
    facts: RunFacts
    steps: RunSteps | None
    group: str | None
