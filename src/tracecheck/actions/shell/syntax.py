"""The structure of a script, whichever shell it is written for."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from tracecheck.actions.shell.tokens import Redirect, Word

Dialect = Literal["posix", "powershell", "cmd"]


class Command(Struct):
    """Each assignment's text is `NAME=value`. `written` is the text of one that its words do not spell."""

    words: list[Word] = []
    assignments: list[Word] = []
    redirects: list[Redirect] = []
    written: str = ""


class Branch(Struct):
    """A block that may or may not run. It does so only after `condition` succeeded."""

    body: "Block"
    condition: "Block" = []


class Compound(Struct):
    """`body` always runs, and gives the status. `words` matter for their substitutions, and as a loop's values."""

    body: "Block" = []
    branches: list[Branch] = []
    is_subshell: bool = False
    repeats: bool = False
    is_function: bool = False
    words: list[Word] = []
    variable: str | None = None
    redirects: list[Redirect] = []


class Pipeline(Struct):
    """`joint` is the `&&` or `||` before it, if it is not the first of its chain."""

    stages: list[Command | Compound]
    joint: str = ""
    is_negated: bool = False


class Chain(Struct):
    pipelines: list[Pipeline]
    in_background: bool = False


Block: TypeAlias = list[Chain]


def stages_in(block: Block) -> Iterator[Command | Compound]:
    """At any depth, also in substitutions, and in no order."""
    blocks = [block]
    while blocks:
        for stage in (stage for chain in blocks.pop() for pipeline in chain.pipelines for stage in pipeline.stages):
            yield stage
            words = stage.words + stage.assignments if isinstance(stage, Command) else stage.words
            blocks += (substitution.script for word in words for substitution in word.substitutions)
            if isinstance(stage, Compound):
                blocks += (stage.body, *(branch.condition + branch.body for branch in stage.branches))
