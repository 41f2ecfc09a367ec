from collections.abc import Sequence
from math import inf
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from tracecheck._util.text import as_dollars, as_duration, counted
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.bill import Bill
from tracecheck.trace.clock import Clock
from tracecheck.trace.events import Call, Event, Turn
from tracecheck.trace.gaps import NOTHING
from tracecheck.trace.origin import Place
from tracecheck.trace.run import RunState

_COUNTS = ("model_calls", "tool_calls")
_AFTER_THE_FACT = ("model_calls", "tokens", "seconds", "cost")
Limit = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class MaxSteps(Rule):
    """The run stays within its limits on model turns, calls, tokens, time and cost.

    Each limit that is exceeded gives one finding, at the step that exceeded it. The rule abstains if a total is not
    fully known and not already above.
    """

    example = Example(
        rule="tokens = 1000",
        failing='{"type":"model","text":"Done.","input_tokens":990,"output_tokens":20}',
        passing='{"type":"model","text":"Done.","input_tokens":900,"output_tokens":20}',
    )

    model_calls: NonNegativeInt | None = Field(default=None, description="The most model responses.")
    tool_calls: NonNegativeInt | None = Field(default=None, description="The most tool calls, failed ones included.")
    tokens: NonNegativeInt | None = Field(default=None, description="The most input plus output tokens.")
    seconds: Limit | None = Field(default=None, description="The longest time from the first event to the last.")
    cost: Limit | None = Field(
        default=None, description="The most dollars: as recorded, or else by the prices in `[models]`."
    )

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.tool_calls is None and all(getattr(self, key) is None for key in _AFTER_THE_FACT):
            raise ValueError("needs at least one of model_calls, tool_calls, tokens, seconds, cost")
        return self

    def traits(self) -> Traits:
        turns, calls = (inf if most is None else most for most in (self.model_calls, self.tool_calls))
        only_counts = (self.tokens, self.seconds, self.cost) == (None, None, None)

        def is_plainly_within(run: RunState) -> bool:
            return (
                0 < run.model_calls <= turns
                and run.tool_calls <= calls
                and only_counts
                and run.gaps.keys().isdisjoint(_COUNTS)
            )

        return Traits(
            passes_idle=is_plainly_within,
            pass_needs=NOTHING,
            judges_calls=self.tool_calls is not None,
            after_the_fact=" and ".join(key for key in _AFTER_THE_FACT if getattr(self, key) is not None),
            sliceable=True,
        )

    def monitor(self) -> type["MaxStepsMonitor"]:
        return MaxStepsMonitor


class MaxStepsMonitor(Monitor[MaxSteps]):
    judges_whole_run = True
    past_model_calls: Place | None = None
    past_tool_calls: Place | None = None
    past_tokens: Place | None = None
    past_seconds: Place | None = None
    past_cost: Place | None = None

    def __init__(self, rule: MaxSteps, context: Context) -> None:
        super().__init__(rule, context)
        self.clock, self.bill = Clock(self.run.start), Bill(self.run, context.world.prices)

    def on_progress(self, events: Sequence[Event]) -> None:
        rule, run = self.rule, self.run
        for event in events if rule.seconds is not None else ():
            self.clock.take(event)
            if self.past_seconds is None and self.clock.at_least > (rule.seconds or 0):
                self.past_seconds = event.place
        for event in events if rule.cost is not None else ():
            self.bill.take(event)
            if self.past_cost is None and type(event) is Turn and self.bill.of_turns > (rule.cost or 0):
                self.past_cost = event.place
        if rule.model_calls is not None and run.model_calls > rule.model_calls and self.past_model_calls is None:
            turns = [event for event in events if isinstance(event, Turn)]
            self.past_model_calls = turns[rule.model_calls - run.model_calls].place
        if rule.tool_calls is not None and run.tool_calls > rule.tool_calls and self.past_tool_calls is None:
            calls = [event for event in events if isinstance(event, Call)]
            self.past_tool_calls = calls[rule.tool_calls - run.tool_calls].place
        if rule.tokens is not None and run.tokens_so_far > rule.tokens and self.past_tokens is None:
            total = run.tokens_so_far
            for event in reversed(events):
                if isinstance(event, Turn) and total > rule.tokens:
                    self.past_tokens = event.place
                    total -= (event.input_tokens or 0) + (event.output_tokens or 0)

    def before_call(self, call: Call) -> None:
        if self.rule.tool_calls is not None and self.run.tool_calls >= self.rule.tool_calls:
            self.fail(call, f"the run has used its limit of {counted(self.rule.tool_calls, 'tool call')}")

    def so_far(self) -> None:
        self.on_end()

    def on_end(self) -> None:
        rule, run = self.rule, self.run
        absent = run.why_hidden("subagents")
        if rule.model_calls is not None:
            gap = absent if run.shows_model_calls else run.why_hidden("model_calls") or "it has calls but no model turn"
            if self.past_model_calls or gap:
                self._report("model call", rule.model_calls, run.model_calls, self.past_model_calls, gap)
        if rule.tool_calls is not None and (self.past_tool_calls or "tool_calls" in run.gaps):
            self._report(
                "tool call", rule.tool_calls, run.tool_calls, self.past_tool_calls, run.why_hidden("tool_calls")
            )
        if rule.tokens is not None:
            input_tokens, output_tokens = run.tokens
            gap = "usage is not recorded for every turn" if input_tokens is None or output_tokens is None else absent
            total = max(run.tokens_so_far, (input_tokens or 0) + (output_tokens or 0))
            if total > rule.tokens or gap:
                passed_at = (self.past_tokens or run.last.place) if total > rule.tokens else None
                self._report("token", rule.tokens, total, passed_at, gap)
        if rule.seconds is not None:
            self._check_time(rule.seconds)
        if rule.cost is not None:
            self._check_cost(rule.cost)

    def _check_time(self, limit: float) -> None:
        doubt = self.clock.doubt
        if self.past_seconds is not None:
            took = f"{'at least ' if doubt else ''}{as_duration(self.clock.at_least)}"
            message = f"the run took {took}; the limit of {as_duration(limit)} was passed here"
            self.fail(self.past_seconds, message, fault="seconds")
        elif doubt:
            self.abstain(self.run, f"cannot tell how long this run took: {doubt}", fault="seconds")

    def _check_cost(self, limit: float) -> None:
        bill, run = self.bill, self.run
        doubt = bill.doubt(self.context.quote) or (None if bill.is_stated else run.why_hidden("subagents"))
        if bill.at_least > limit:
            cost = f"{'at least ' if doubt else ''}{as_dollars(bill.at_least)}"
            message = f"the run cost {cost}; the limit of {as_dollars(limit)} was passed here"
            self.fail(self.past_cost or run.last.place, message, fault="cost")
        elif doubt:
            self.abstain(run, f"cannot tell what this run cost: {doubt}", fault="cost")

    def _report(self, noun: str, limit: int, total: int, passed_at: Place | None, gap: str | None) -> None:
        if passed_at is None:
            self.abstain(self.run, f"cannot count the {noun}s of this run: {gap}", fault=f"{noun}s")
        else:
            at_least = "at least " if gap else ""
            self.fail(
                passed_at,
                f"the run used {at_least}{counted(total, noun)}; the limit of {limit:,} was passed here",
                fault=f"{noun}s",
            )
