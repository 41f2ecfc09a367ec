"""Text to a syntax tree, whatever the text."""

import ast
import warnings
from typing import NamedTuple

from tracecheck.rules.programs.fences import unwrap

# At this size the deepest tree, `1+1+…`, still fits an 8 MB C stack if the host has raised the recursion limit.
MAX_CHARACTERS = 100_000
_FILE_NAME = "<program>"


class ParseError(Exception):
    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"Parse error: {cause}" + (f" (line {line})" if line else ""))


class Program(NamedTuple):
    source: str
    tree: ast.Module


def lines_of(text: str) -> list[str]:
    """Lines as Python counts them; `splitlines` would also break at form feeds and more."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def read_program(text: str) -> Program:
    """The text as it is if that parses, or else the code in its Markdown fences. Raises ParseError."""
    if len(text) > MAX_CHARACTERS:
        raise ParseError(f"the program is too large: {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
    text = "\n".join(lines_of(text))
    try:
        return Program(text, parse(text))
    except ParseError:
        code = unwrap(text)
        if code is None:
            raise
    return Program(code, parse(code))


def parse(source: str) -> ast.Module:
    if "\0" in source:
        raise ParseError("the program holds a NUL character", source.count("\n", 0, source.index("\0")) + 1)
    try:
        with warnings.catch_warnings():
            # Filters are shared between threads, so this one is kept to the program's own warnings.
            warnings.filterwarnings("ignore", module=_FILE_NAME)
            return ast.parse(source, _FILE_NAME)
    except SyntaxError as error:
        raise ParseError(error.msg, error.lineno) from None
    except UnicodeEncodeError as error:
        raise ParseError("the program is not valid Unicode", source.count("\n", 0, error.start) + 1) from None
    except ValueError as error:
        raise ParseError(str(error)) from None
    except (RecursionError, MemoryError):
        raise ParseError("the program is nested too deeply") from None
