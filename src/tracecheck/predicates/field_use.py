"""The fields that rules read, which the engine looks for in order to tell a misspelt one."""

from collections.abc import Sequence
from typing import NamedTuple

from tracecheck._util.fields import FieldPath
from tracecheck.predicates.selector import Selector
from tracecheck.predicates.where import ValueTest


class FieldUse(NamedTuple):
    """A field that a rule reads in the calls that a selector picks, or, if it has `tables`, in order to pick them."""

    selector: Selector
    field: FieldPath
    # Those of the selector's `where`.
    tables: Sequence[Sequence[tuple[FieldPath, ValueTest]]] = ()
    # The call may have it in its output instead.
    may_be_returned: bool = False

    @property
    def id(self) -> tuple[str, str]:
        """The same in every process, and for every rule that looks for this field in these calls."""
        return self.selector.subject if self.tables else self.selector.description, self.field.name
