from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.keys import FieldsKey
from tracecheck.rules.base import CallRule
from tracecheck.rules.context import Context
from tracecheck.trace.events import Result

MAY_COUNT_TOO = Unknown("an earlier call may count too")


class CountKeys(CallRule):
    min: NonNegativeInt | None = Field(default=None, description="The fewest calls.")
    max: NonNegativeInt | None = Field(default=None, description="The most calls.")
    ok: bool | None = Field(default=None, description="Count only the calls with this outcome.")
    in_a_row: bool = Field(default=False, description="Count the longest streak of such calls.")
    same: FieldsKey = Field(default=[], description="Keep one count for each value of these fields.")

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if not self.min and self.max is None:
            raise ValueError("needs max, or a min above 0")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so no run could pass")
        if self.same and self.in_a_row:
            raise ValueError("same and in_a_row cannot be used together")
        return self

    @property
    def counting(self) -> str:
        outcome = {None: "", True: "successful ", False: "failed "}[self.ok]
        return f"{outcome}{self.selector.description}{' in a row' if self.in_a_row else ''}"

    @property
    def waits(self) -> bool:
        """Whether a call is counted only at its result."""
        return self.ok is not None or self.selector.needs_result

    def counts(self, result: Result, context: Context) -> Truth:
        if self.ok is None:
            return self.selector.selects(result.call, context)
        return self.selector.selects_with(result, self.ok, context)
