"""The `for` and `if` clauses of a comprehension. Each round gets a scope of its own."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tracecheck.predicates.expressions.frame import Frame
from tracecheck.predicates.expressions.operators import some
from tracecheck.predicates.expressions.values import UndecidedError

Test = Callable[[Frame], bool]


class LoopClause(NamedTuple):
    names: tuple[str, ...]
    unpacks: bool
    values: Callable[[Frame], Iterator[Any]]
    filters: list[Test]

    def bind(self, value: Any, outer: dict[str, Any], frame: Frame) -> None:
        frame.spend(1)
        if not self.unpacks:
            frame.variables = {**outer, self.names[0]: value}
        elif type(value) is list and len(value) == len(self.names):
            frame.variables = outer | dict(zip(self.names, value, strict=True))
        else:
            raise UndecidedError(f"an item is no list of {len(self.names)} values")


def bindings(clauses: Sequence[LoopClause], frame: Frame) -> Iterator[None]:
    """Yields once for each round, with its variables set. If the caller raises, it must set the outer ones again."""
    clause, rest, outer = clauses[0], clauses[1:], frame.variables
    for value in clause.values(frame):
        clause.bind(value, outer, frame)
        if not clause.filters or not some(clause.filters, lambda test: test(frame), False):
            yield from bindings(rest, frame) if rest else (None,)
    frame.variables = outer


def holds_for_some(clauses: Sequence[LoopClause], test: Test, wanted: bool, frame: Frame) -> bool:
    """A round whose filter is unknown matters only if its test may give `wanted`."""
    clause, rest, outer = clauses[0], clauses[1:], frame.variables

    def inner(frame: Frame) -> bool:
        return holds_for_some(rest, test, wanted, frame) if rest else test(frame) is wanted

    def round_holds(value: Any) -> bool:
        clause.bind(value, outer, frame)
        return not some([*clause.filters, inner], lambda one: one(frame), False) if clause.filters else inner(frame)

    try:
        return some(clause.values(frame), round_holds)
    finally:
        frame.variables = outer
