"""The words of a script and its structure, whichever shell it is written for. An operator is a plain string."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+(?:\[[^\]]*+\])?\+?=")
NO_FILE = "/dev/null"
BEFORE_COMMAND = frozenset({"if", "then", "elif", "else", "while", "until", "do", "{", "!"})


class Substitution(Struct):
    opener: str
    script: "Block"
    doubt: str | None = None
    output: str | None = None
    """Set each time that it is read, if what it prints can be known."""


class Expansion(NamedTuple):
    """A part of a word that the shell replaces. `origin` is a variable's name, or None if it cannot be worked out."""

    text: str
    origin: str | Substitution | None = None
    is_split: bool = False


Piece: TypeAlias = str | Expansion


class Word(Struct):
    text: str
    """Without its quotes, and with expansions as written."""
    source: str = ""
    literal: bool = True
    is_pattern: bool = False
    substitutions: list[Substitution] = []
    pieces: list[Piece] = []
    """What `text` is made of, if it has an expansion."""

    def made_of(self, pieces: list[Piece]) -> "Word":
        self.text = "".join([piece if isinstance(piece, str) else piece.text for piece in pieces])
        if not all(isinstance(piece, str) for piece in pieces):
            self.literal, self.pieces = False, pieces
        return self

    @property
    def is_pipe(self) -> bool:
        return self.source.startswith("<(")

    @property
    def is_arithmetic(self) -> bool:
        return self.source.startswith("((")


class Redirect(Struct):
    descriptor: str
    operator: str
    target: Word
    """For a here-document, its body."""

    @property
    def source(self) -> str:
        return self.operator

    @property
    def sets_stdin(self) -> bool:
        return self.descriptor == "0" or (not self.descriptor and self.operator.startswith("<"))


Token: TypeAlias = Word | Redirect | str


def spelling(token: Token) -> str:
    """What to compare with a keyword or an operator: quoting makes either an ordinary word."""
    return token if isinstance(token, str) else token.source


def as_list(items: list[Word]) -> list[Word]:
    """PowerShell's `a, b` is a word for each item. A comma stays in the `source` of the item before it."""
    return [replace(item, source=f"{item.source},") for item in items[:-1]] + items[-1:]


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
