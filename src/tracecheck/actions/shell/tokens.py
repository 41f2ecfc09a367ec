"""The pieces of shell text. An operator, a newline included, is a plain string."""

import re
from dataclasses import dataclass, field
from typing import TypeAlias

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+(?:\[[^\]]*+\])?\+?=")
BEFORE_COMMAND = frozenset({"if", "then", "elif", "else", "while", "until", "do", "{", "!"})


@dataclass(slots=True)
class Substitution:
    opener: str
    tokens: list["Token"]


@dataclass(slots=True)
class Word:
    text: str
    """Without its quotes, and with expansions as written."""
    source: str = ""
    literal: bool = True
    is_pattern: bool = False
    substitutions: list[Substitution] = field(default_factory=list)

    @property
    def is_pipe(self) -> bool:
        return self.source.startswith("<(")

    @property
    def is_arithmetic(self) -> bool:
        return self.source.startswith("((")


@dataclass(slots=True)
class Redirect:
    descriptor: str
    operator: str
    target: Word
    """For a here-document, its body."""

    @property
    def sets_stdin(self) -> bool:
        return self.descriptor == "0" or (not self.descriptor and self.operator.startswith("<"))


Token: TypeAlias = Word | Redirect | str


def spelling(token: Token) -> str:
    """What to compare with a keyword or an operator: quoting makes either an ordinary word."""
    if isinstance(token, Word):
        return token.source
    return token if isinstance(token, str) else token.operator
