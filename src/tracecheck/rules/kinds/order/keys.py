from collections.abc import Sequence
from functools import cached_property

from pydantic import Field

from tracecheck._util.fields import FieldPath
from tracecheck._util.truth import Truth
from tracecheck.predicates.keys import FieldKey, FieldsKey
from tracecheck.predicates.pick import Pick
from tracecheck.predicates.selector import Selector, SelectorKey
from tracecheck.predicates.where import WhereKey
from tracecheck.rules.base import Rule

_MOST_GUARDS = 20


class OrderKeys(Rule):
    before: SelectorKey = Field(description="The call that must come first, and succeed.")
    after: SelectorKey = Field(description="The call that needs it.")
    since: SelectorKey | None = Field(
        default=None, description="Each success of this call makes a new `before` needed. Before the first, none is."
    )
    same: FieldsKey = Field(
        default=[],
        description="Fields that must be equal in both calls. "
        "One that the arguments of `before` lack is looked for in its output.",
    )
    same_path: FieldKey | None = Field(
        default=None,
        description="A field that must name the same file in both calls. An action's own path stands in for it.",
    )
    result: WhereKey | None = Field(default=None, description="Tests, as in `where`, on the JSON output of `before`.")
    separate_turns: bool = Field(default=False, description="A model turn must lie between that output and the call.")

    def may_return_fields(self) -> Selector | None:
        return self.before if self.same else None

    @cached_property
    def result_fields(self) -> list[FieldPath]:
        return [] if self.result is None else list(map(FieldPath, self.result.values(None)))


def is_guarded(after: Pick, befores: Sequence[Pick], call_ok: Truth) -> bool:
    """Whether `after` runs only if one of these succeeded. A runner may exit 0 and still have run no test."""
    return any(
        before.selected is True
        and after.runs_only_after(before)
        and not (call_ok is True and _only_exited_well(before))
        for before in befores[-_MOST_GUARDS:]
    )


def _only_exited_well(before: Pick) -> bool:
    command = None if before.action is None else before.action.by
    return before.ok is not True and command is not None and command.succeeds_with_call
