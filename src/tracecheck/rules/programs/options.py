"""What a caller passes to a check."""

import ast
from collections.abc import Callable, Iterable
from typing import Literal

ProgramRule = Callable[[ast.Module], list[str]]
Dialect = Literal["python", "restricted"]


def name_set(names: Iterable[str]) -> frozenset[str]:
    """A lone string is one name, not its letters."""
    found = [names] if isinstance(names, str) else list(names)
    for name in found:
        if not isinstance(name, str):
            raise TypeError(f"a function's name must be a string, not {type(name).__name__}")
    return frozenset(found)


def check_limit(limit: int) -> None:
    if not isinstance(limit, int) or isinstance(limit, bool):
        raise TypeError(f"a limit must be an integer, not {type(limit).__name__}")
    if limit < 0:
        raise ValueError(f"a limit must be 0 or more, not {limit}")
