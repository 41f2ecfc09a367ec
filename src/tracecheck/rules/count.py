from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from tracecheck._util.truth import Truth, Unknown, all_of
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.in_order import MAY_HAVE_RUN
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS, NOTHING


class Count(CallRule):
    """The number of selected calls is between `min` and `max`.

    A call with no result has failed, but it may have run: where its success would break the rule, the rule abstains.
    So it does where the count rests on the outcome of a call that is still running. One finding a run.
    """

    example = Example(
        rule='tool = "refund"\nok = true\nmax = 1',
        failing='{"type":"tool_call","tool":"refund","ok":true}\n{"type":"tool_call","tool":"refund","ok":true}',
        passing='{"type":"tool_call","tool":"refund","ok":false}\n{"type":"tool_call","tool":"refund","ok":true}',
    )

    min: NonNegativeInt | None = Field(default=None, description="The fewest calls.")
    max: NonNegativeInt | None = Field(default=None, description="The most calls.")
    ok: bool | None = Field(default=None, description="Count only the calls with this outcome.")

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if not self.min and self.max is None:
            raise ValueError("needs max, or a min above 0")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so no run could pass")
        return self

    def traits(self) -> Traits:
        return Traits(
            sees=self.names,
            passes_idle=not self.min,
            pass_needs=NOTHING if self.max is None else CALLS,
            judges_calls=self.max is not None,
            sliceable=True,
        )

    def monitor(self) -> type["CountMonitor"]:
        return CountMonitor


class CountMonitor(Monitor[Count]):
    counted = 0
    one_too_many: Call | None = None
    # Calls that may or may not count, and calls whose lost result may have been a success.
    doubtful = 0
    unanswered = 0
    doubt: tuple[Call, Unknown] | None = None

    def on_call(self, call: Call) -> None:
        if self.rule.ok is None:
            self._count(call)

    def on_result(self, result: Result) -> None:
        call, wanted = result.call, self.rule.ok
        if wanted is None:
            return
        if result.ok is wanted:
            self._count(call)
        elif isinstance(result.ok, Unknown):
            self._count(call, result.ok)
        if not result.answered and self.rule.selector.selects(call, self.context) is not False:
            self.unanswered += 1
            self.doubt = self.doubt or (call, MAY_HAVE_RUN)

    def _count(self, call: Call, has_outcome: Truth = True) -> None:
        selected = self.rule.selector.selects(call, self.context)
        if has_outcome is not True:
            selected = all_of((selected, has_outcome))
        if selected is True:
            if self.counted == self.rule.max:
                self.one_too_many = call
            self.counted += 1
        elif selected is not False:
            self.doubtful += 1
            self.doubt = self.doubt or (call, selected)

    def before_call(self, call: Call) -> None:
        rule, context = self.rule, self.context
        selected = rule.selector.selects(call, context)
        if selected is False or rule.max is None:
            return
        undecided = () if rule.ok is None else self.run.open_calls.values()
        pending = [rule.selector.selects(other, context) for other in undecided]
        surely = self.counted + sum(test is True for test in pending)
        if selected is True and surely >= rule.max:
            self.fail(call, f"{self._counting()}: at most {rule.max:,}; this one would be over: {self.show(call)}")
        elif self.counted + self.doubtful + sum(test is not False for test in pending) >= rule.max:
            self.cannot_tell(call, Unknown("an earlier call may count too") if selected is True else selected)

    def so_far(self) -> None:
        if self.one_too_many is not None:
            self.on_end()

    def on_end(self) -> None:
        rule, run, least = self.rule, self.run, self.rule.min or 0
        what = f"{self._counting()}: found {self.counted:,}, expected"
        at_most = self.counted + self.doubtful + (self.unanswered if rule.ok else 0)
        at_least = self.counted - (0 if rule.ok else self.unanswered)
        if self.one_too_many is not None:
            self.fail(
                self.one_too_many, f"{what} at most {rule.max:,}; this one is over: {self.show(self.one_too_many)}"
            )
        elif self.counted < least and (hidden := run.why_hidden("tool_calls")):
            self.abstain(run, f"{what} at least {least:,}; but some calls are hidden ({hidden})")
        elif self.counted + self.doubtful < least:
            self.fail(run, f"{what} at least {least:,}")
        elif self.doubt is not None and (at_least < least > 0 or (rule.max is not None and at_most > rule.max)):
            self.cannot_tell(*self.doubt)

    def _counting(self) -> str:
        outcome = {None: "", True: "successful ", False: "failed "}[self.rule.ok]
        return f"{outcome}{self.rule.selector.description}"
