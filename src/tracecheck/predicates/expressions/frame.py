"""One evaluation of an expression."""

from collections.abc import Callable
from typing import Any

from tracecheck._util.values import compact
from tracecheck.predicates.expressions.table import TableEntry
from tracecheck.predicates.expressions.values import Budget
from tracecheck.trace.events import Call


class Frame(Budget):
    """`look_up` gives the value of a name that the run supplies. `read` gathers the table entries that were used."""

    __slots__ = ("_arguments", "lets", "look_up", "read", "variables")

    def __init__(self, look_up: Callable[[str, "Frame"], Any]) -> None:
        super().__init__()
        self.look_up = look_up
        self.variables: dict[str, Any] = {}
        self.lets: dict[tuple[str, bool], tuple[Any, list[TableEntry]]] = {}
        self.read: list[TableEntry] = []
        self._arguments: Any = None

    def arguments_of(self, call: Call) -> Any:
        if self._arguments is None:
            self._arguments = call.exact_args if "e+" in compact(call.args) else call.args
        return self._arguments
