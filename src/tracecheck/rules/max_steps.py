from collections.abc import Callable
from operator import attrgetter
from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from tracecheck._util.text import counted
from tracecheck.rules.base import NOTHING, Example, Monitor, Rule
from tracecheck.trace.dispatch import UNLIMITED, Budget
from tracecheck.trace.events import Gap, Place
from tracecheck.trace.run import Run


class MaxSteps(Rule):
    """No total of the run is above its limit.

    One finding a limit, where it was passed. The rule abstains if a total is not fully known and not already above.
    """

    example = Example(
        rule="tokens = 1000",
        failing='{"type":"model","text":"Done.","input_tokens":990,"output_tokens":20}',
        passing='{"type":"model","text":"Done.","input_tokens":900,"output_tokens":20}',
    )

    model_calls: NonNegativeInt | None = Field(default=None, description="The most model responses.")
    tool_calls: NonNegativeInt | None = Field(default=None, description="The most tool calls, failed ones included.")
    tokens: NonNegativeInt | None = Field(default=None, description="The most input plus output tokens.")

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.model_calls is None and self.tool_calls is None and self.tokens is None:
            raise ValueError("needs at least one of model_calls, tool_calls, tokens")
        return self

    def monitor(self) -> type["MaxStepsMonitor"]:
        return MaxStepsMonitor

    def budget(self) -> Budget:
        limits = (self.model_calls, self.tool_calls, self.tokens)
        return Budget(*(UNLIMITED if limit is None else limit for limit in limits))

    def passes_when_idle(self) -> bool | Callable[[Run], bool]:
        return self.tokens is None and attrgetter("shows_model_calls")

    def pass_needs(self) -> frozenset[Gap]:
        return NOTHING


class MaxStepsMonitor(Monitor[MaxSteps]):
    past_model_calls: Place | None = None
    past_tool_calls: Place | None = None
    past_tokens: Place | None = None

    def on_over_budget(self, line: int, pointer: str) -> None:
        rule, run = self.rule, self.run
        if self.past_model_calls is None and rule.model_calls is not None and run.model_calls > rule.model_calls:
            self.past_model_calls = Place(line, pointer)
        if self.past_tool_calls is None and rule.tool_calls is not None and run.tool_calls > rule.tool_calls:
            self.past_tool_calls = Place(line, pointer)
        if self.past_tokens is None and rule.tokens is not None and run.tokens_so_far > rule.tokens:
            self.past_tokens = Place(line, pointer)

    def on_pause(self) -> None:
        self.on_end()

    def on_end(self) -> None:
        rule, run = self.rule, self.run
        if rule.model_calls is not None and (self.past_model_calls or not run.shows_model_calls):
            gap = None if run.shows_model_calls else run.unknown.get("model_calls", "it has calls but no model turn")
            self._report("model call", rule.model_calls, run.model_calls, self.past_model_calls, gap)
        if rule.tool_calls is not None and (self.past_tool_calls or "tool_calls" in run.unknown):
            self._report(
                "tool call", rule.tool_calls, run.tool_calls, self.past_tool_calls, run.unknown.get("tool_calls")
            )
        if rule.tokens is not None:
            input_tokens, output_tokens = run.tokens
            known = input_tokens is not None and output_tokens is not None
            total = max(run.tokens_so_far, (input_tokens or 0) + (output_tokens or 0))
            if total > rule.tokens or not known:
                passed_at = (self.past_tokens or run.last_place) if total > rule.tokens else None
                self._report(
                    "token", rule.tokens, total, passed_at, None if known else "usage is not recorded for every turn"
                )

    def _report(self, noun: str, limit: int, total: int, passed_at: Place | None, gap: str | None) -> None:
        if passed_at is None:
            self.abstain(self.run, f"cannot count the {noun}s of this run: {gap}", aspect=f"{noun}s")
        else:
            at_least = "at least " if gap else ""
            self.fail(
                passed_at,
                f"the run used {at_least}{counted(total, noun)}; the limit of {limit:,} was passed here",
                aspect=f"{noun}s",
            )
