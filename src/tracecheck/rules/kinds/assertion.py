from typing import Literal, NamedTuple

from pydantic import Field

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.conditions.state import State
from tracecheck.predicates.keys import ConditionKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.hit import Hit
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Event, Result, RunStep
from tracecheck.trace.gaps import NOTHING


class Assert(Rule):
    """A condition on the run's state is true, at its end or after every step.

    A condition is terms joined by `and`, each perhaps under `not`, such as `todo_done and tool_errors_lt:3`.
    One finding per run, with each term's actual value. The rule abstains if no term is false and one is unknown.
    With `every_step` the finding is at the first step where the condition is false, or else the first where it is
    unknown; an unknown before the first model turn is ignored.
    """

    example = Example(
        rule='condition = "not todo_pending"',
        failing='{"type":"todos","items":[{"text":"Test","status":"pending"}]}\n{"type":"model","text":"Done."}',
        passing='{"type":"todos","items":[{"text":"Test","status":"completed"}]}\n{"type":"model","text":"Done."}',
    )

    condition: ConditionKey = Field(description="What must be true.")
    at: Literal["end", "every_step"] = Field(
        default="end", description="Check the final state only, or also the state after each event."
    )

    def traits(self) -> Traits:
        """A term that rests on a gap is unknown by itself."""
        judges_stops = self.at == "end" and self.condition.work_can_help
        return Traits(pass_needs=NOTHING, judges_calls=False, judges_stops=judges_stops, sliceable=True)

    def monitor(self) -> type["AssertMonitor"]:
        return AssertMonitor if self.at == "end" else EveryStepMonitor


class Evaluated(NamedTuple):
    at: Event
    moment: str
    state: State
    held: Truth


class AssertMonitor(Monitor[Assert]):
    def on_end(self) -> None:
        self._report(self._check_end())

    def can_cure(self, hit: Hit) -> bool:
        return self.rule.condition.can_come_true(self.context.state())

    def _check_end(self) -> Evaluated:
        state = self.context.state()
        return Evaluated(self.run.last, "at the end of the run", state, self.rule.condition.evaluate(state))

    def _report(self, check: Evaluated) -> None:
        if check.held is True:
            return
        self.judges_whole_run = check.at is self.run.last
        condition, quote = self.rule.condition, self.context.quote
        detail = condition.explain(check.state, quote)
        if isinstance(check.held, Unknown):
            self.abstain(
                check.at.place, f"cannot check the condition {check.moment}: {check.held.reason}", detail=detail
            )
        else:
            self.fail(check.at.place, f"`{quote.text(condition.text)}` is false {check.moment}", detail=detail)


class EveryStepMonitor(AssertMonitor):
    first_false: Evaluated | None = None
    first_unknown: Evaluated | None = None

    def on_end(self) -> None:
        found = self.first_false
        if found is not None and found.state.gaps != self.run.gaps:
            # A reader may learn only later that the run hides something.
            state = found.state._replace(gaps=self.run.gaps)
            found = found._replace(state=state, held=self.rule.condition.evaluate(state))
        if found is None or found.held is not False:
            final = self._check_end()
            found = final if final.held is False else self.first_unknown or found or final
        self._report(found)

    def on_step(self, step: RunStep) -> None:
        if self.first_false is not None or self.is_outside(step):
            return
        if isinstance(step, Result) and (not step.answered or isinstance(step.ok, Unknown)):
            return  # it is known only at the end of the run, though its place is an earlier line
        state = self.context.state()
        held = self.rule.condition.evaluate(state)
        if held is False:
            self.first_false = Evaluated(step, "after this step", state, held)
        elif held is not True and self.first_unknown is None and state.has_model_turn:
            self.first_unknown = Evaluated(step, "after this step", state, held)
