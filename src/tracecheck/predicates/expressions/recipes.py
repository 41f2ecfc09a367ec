"""What one result adds to a `[remember]` table."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from tracecheck.predicates.expressions.expression import Expression
from tracecheck.predicates.expressions.frame import Frame
from tracecheck.predicates.expressions.operators import members
from tracecheck.predicates.expressions.table import TableView
from tracecheck.predicates.expressions.values import MOST_STEPS, OverBudgetError, UndecidedError, as_key

TOO_MUCH = f"the expression takes more than {MOST_STEPS:,} steps, or its values are too large or too deep"


class TableRecipe(Protocol):
    @property
    def key(self) -> Expression: ...
    @property
    def each(self) -> Expression | None: ...
    @property
    def value(self) -> Expression | None: ...


def updates(recipe: TableRecipe, frame_for: Callable[[Any], Frame]) -> Iterator[tuple[Any, Any]]:
    """Each key and value, either of which may be an UndecidedError. All items share one budget."""
    frame = frame_for(None)
    try:
        for item in [None] if recipe.each is None else list(members(recipe.each.value(frame), frame)):
            left, frame = frame.left, frame_for(item)
            frame.left = left
            try:
                yield as_key(recipe.key.value(frame), frame), _value(recipe, frame)
            except UndecidedError as error:
                yield _worded(error, recipe.key), None
    except UndecidedError as error:
        yield _worded(error, recipe.each or recipe.key), None
    except (OverBudgetError, RecursionError):
        yield UndecidedError(TOO_MUCH, is_unrecorded=True), None


def reason_of(error: UndecidedError, expression: Expression) -> str:
    if error.node is None or error.is_unrecorded:
        return error.reason
    return f"{expression.owner_of(error.node).parsed.text_of(error.node)} is unknown, since {error.reason}"


def _value(recipe: TableRecipe, frame: Frame) -> Any:
    try:
        if recipe.value is None:
            return frame.look_up("result" if recipe.each is None else "item", frame)
        value = recipe.value.value(frame)
    except UndecidedError as error:
        return _worded(error, recipe.value or recipe.key)
    return UndecidedError("a table cannot be stored in a table") if type(value) is TableView else value


def _worded(error: UndecidedError, expression: Expression) -> UndecidedError:
    return UndecidedError(reason_of(error, expression), is_unrecorded=error.is_unrecorded)
