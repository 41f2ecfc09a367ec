"""An outline's structure, by tree-sitter-bash. Outlines repeat far more often than commands do, so they are cached."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import TypeAlias

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from tracecheck.actions.shell.doubts import NOT_SHELL, TOO_COMPLEX, ShellSyntaxError, deeper
from tracecheck.actions.shell.outline import COMMAND

# tree-sitter takes quadratic time to recover from some errors.
_MAX_PIECES = 4_000
_COMPOUNDS = frozenset(
    {"subshell", "compound_statement", "if_statement", "while_statement", "for_statement", "case_statement"}
)
_OPENERS = frozenset({"(", "{", "if", "while", "until", "then", "else", "elif", "do"})
_CLOSERS = frozenset({")", "}", "fi", "done", "esac"})


@dataclass(frozen=True, slots=True)
class Stage:
    """A simple or compound command, by the index of its last piece in the outline."""

    piece: int
    body: "tuple[Pipeline, ...]" = ()


Pipeline: TypeAlias = tuple[Stage, ...]


def pipelines_of(pieces: list[str]) -> tuple[Pipeline, ...]:
    if len(pieces) > _MAX_PIECES:
        raise ShellSyntaxError(TOO_COMPLEX)
    return _parse(tuple(pieces))


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


@lru_cache(maxsize=256)
def _parse(pieces: tuple[str, ...]) -> tuple[Pipeline, ...]:
    root = Parser(_language()).parse(f"{' '.join(pieces)}\n".encode()).root_node
    if root.has_error or any(_cannot_follow(*pair) for pair in pairwise(pieces)):
        raise ShellSyntaxError(NOT_SHELL)
    ends = accumulate(len(piece) + 1 for piece in pieces)
    return _pipelines(root, {end - 1: index for index, end in enumerate(ends)}, 0)


def _cannot_follow(first: str, second: str) -> bool:
    """Errors that the grammar lets through."""
    if first == COMMAND:
        return second == "("
    return first in _OPENERS and second in _CLOSERS


def _pipelines(parent: Node, piece_ending_at: dict[int, int], depth: int) -> tuple[Pipeline, ...]:
    pipelines: list[list[Stage]] = []
    piped = False
    for node in _stages_and_pipes(parent):
        if node.type in ("|", "|&"):
            piped = True
            continue
        if node.type == "command" and node.text != COMMAND.encode():  # a stray keyword, taken for a word
            raise ShellSyntaxError(NOT_SHELL)
        body = () if node.type == "command" else _pipelines(node, piece_ending_at, deeper(depth))
        if not piped:
            pipelines.append([])
        pipelines[-1].append(Stage(piece_ending_at[node.end_byte], body))
        piped = False
    return tuple(map(tuple, pipelines))


def _stages_and_pipes(parent: Node) -> Iterator[Node]:
    """In the order of the text, since the grammar can nest `a | b | c && d` as `a | (b | c && d)`."""
    ahead = parent.children[::-1]
    while ahead:
        node = ahead.pop()
        if node.type in _COMPOUNDS or node.type in ("command", "|", "|&"):
            yield node
        else:
            ahead += reversed(node.children)
