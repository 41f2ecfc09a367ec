from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from tracecheck._util.truth import Truth, Unknown
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.in_order import MAY_HAVE_RUN, InCallOrder, QueuedCall
from tracecheck.rules.monitor import Context, Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS, NOTHING


class Count(CallRule):
    """The number of selected calls is between `min` and `max`.

    A call with no result has failed, but it may have run: where its success would break the rule, the rule abstains.
    So it does where the count rests on the outcome of a call that is still running. One finding a run.

    With `in_a_row`, the number is that of the longest streak. Any other call, or another outcome, ends a streak.
    Where its length rests on the outcome of a call with no result, the rule abstains.
    """

    example = Example(
        rule='tool = "refund"\nok = true\nmax = 1',
        failing='{"type":"tool_call","tool":"refund","ok":true}\n{"type":"tool_call","tool":"refund","ok":true}',
        passing='{"type":"tool_call","tool":"refund","ok":false}\n{"type":"tool_call","tool":"refund","ok":true}',
    )

    min: NonNegativeInt | None = Field(default=None, description="The fewest calls.")
    max: NonNegativeInt | None = Field(default=None, description="The most calls.")
    ok: bool | None = Field(default=None, description="Count only the calls with this outcome.")
    in_a_row: bool = Field(default=False, description="Count the longest streak of such calls.")

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if not self.min and self.max is None:
            raise ValueError("needs max, or a min above 0")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so no run could pass")
        return self

    def traits(self) -> Traits:
        return Traits(
            sees=None if self.in_a_row else self.names,
            passes_idle=not self.min,
            pass_needs=NOTHING if self.max is None else CALLS,
            judges_calls=self.max is not None,
            sliceable=True,
        )

    def monitor(self) -> type[Monitor["Count"]]:
        return StreakMonitor if self.in_a_row else CountMonitor

    @property
    def counting(self) -> str:
        outcome = {None: "", True: "successful ", False: "failed "}[self.ok]
        return f"{outcome}{self.selector.description}{' in a row' if self.in_a_row else ''}"

    def counts(self, result: Result, context: Context) -> Truth:
        if self.ok is None:
            return self.selector.selects(result.call, context)
        return self.selector.selects_with(result, self.ok, context)


class CountMonitor(Monitor[Count]):
    counted = 0
    one_too_many: Call | None = None
    # Calls that may or may not count, and calls whose lost result may have been a success.
    doubtful = 0
    unanswered = 0
    doubt: tuple[Call, Unknown] | None = None

    def on_call(self, call: Call) -> None:
        if self.rule.ok is None and not self.rule.selector.needs_result:
            self._count(call, self.rule.selector.selects(call, self.context))

    def on_result(self, result: Result) -> None:
        call, rule = result.call, self.rule
        if rule.ok is not None or rule.selector.needs_result:
            self._count(call, rule.counts(result, self.context))
        if rule.ok is not None and not result.answered and rule.selector.selects(call, self.context) is not False:
            self.unanswered += 1
            self.doubt = self.doubt or (call, MAY_HAVE_RUN)

    def _count(self, call: Call, selected: Truth) -> None:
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
        undecided = () if rule.ok is None and not rule.selector.needs_result else self.run.open_calls.values()
        pending = [rule.selector.selects(other, context) for other in undecided]
        surely = self.counted + sum(test is True for test in pending)
        if selected is True and surely >= rule.max:
            self.fail(call, f"{self.rule.counting}: at most {rule.max:,}; this one would be over: {self.show(call)}")
        elif self.counted + self.doubtful + sum(test is not False for test in pending) >= rule.max:
            self.cannot_tell(call, Unknown("an earlier call may count too") if selected is True else selected)

    def so_far(self) -> None:
        if self.one_too_many is not None:
            self.on_end()

    def on_end(self) -> None:
        rule, run, least = self.rule, self.run, self.rule.min or 0
        what = f"{self.rule.counting}: found {self.counted:,}, expected"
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


class StreakMonitor(InCallOrder[Count]):
    """It follows the streak of calls that surely count, and that of calls that may."""

    certain = possible = longest = longest_possible = 0
    first: Call | None = None
    too_long: tuple[Call, Call] | None = None
    doubt: tuple[Call, Unknown] | None = None
    # The doubt within the latest streak that may be one.
    _doubt_in_streak: tuple[Call, Unknown] | None = None

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        call, rule = result.call, self.rule
        counts = rule.counts(result, self.context)
        if rule.ok is not None and not result.answered and rule.selector.selects(call, self.context) is not False:
            counts = MAY_HAVE_RUN
        self.certain = self.certain + 1 if counts is True else 0
        self.possible = 0 if counts is False else self.possible + 1
        if counts is not True:
            self._doubt_in_streak = None if counts is False else (call, counts)
        if self.certain == 1:
            self.first = call
        if self.first is not None and self.too_long is None and self.certain - 1 == rule.max:
            self.too_long = call, self.first
        if self.possible > self.longest_possible:
            self.longest_possible, self.doubt = self.possible, self._doubt_in_streak
        self.longest = max(self.longest, self.certain)

    def before_call(self, call: Call) -> None:
        """A streak of failures is not enforced, since no call could then be made that would end it."""
        rule = self.rule
        selected = rule.selector.selects(call, self.context)
        if selected is False or rule.max is None or rule.ok is False:
            return
        certain, possible = self.certain, self.possible
        for queued in self.queue:
            result = queued.result
            counts = rule.counts(result, self.context) if result else rule.selector.selects(queued.call, self.context)
            certain, possible = certain + 1 if counts is True else 0, 0 if counts is False else possible + 1
        if selected is True and certain >= rule.max:
            self.fail(call, f"{rule.counting}: at most {rule.max:,}; this one would be over: {self.show(call)}")
        elif possible >= rule.max:
            self.cannot_tell(call, Unknown("an earlier call may count too") if selected is True else selected)

    def so_far(self) -> None:
        if self.too_long is not None:
            self.on_end()

    def on_end(self) -> None:
        rule, run, least = self.rule, self.run, self.rule.min or 0
        what = f"{rule.counting}: found {self.longest:,}, expected"
        if self.too_long is not None:
            call, first = self.too_long
            link = None if first is call else ("the streak starts here", first)
            self.fail(call, f"{what} at most {rule.max:,}; this one is over: {self.show(call)}", link)
        elif self.longest < least and (hidden := run.why_hidden("tool_calls")):
            self.abstain(run, f"{what} at least {least:,}; but some calls are hidden ({hidden})")
        elif self.longest_possible < least:
            self.fail(run, f"{what} at least {least:,}")
        elif self.doubt and (self.longest < least or (rule.max is not None and self.longest_possible > rule.max)):
            self.cannot_tell(*self.doubt)
