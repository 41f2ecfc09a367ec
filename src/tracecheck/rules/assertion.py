from typing import Literal, NamedTuple

from pydantic import Field

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.conditions.state import State, state_of
from tracecheck.predicates.keys import ConditionKey
from tracecheck.rules.base import NOTHING, Example, Monitor, Rule
from tracecheck.trace.events import Call, Gap, Place


class Assert(Rule):
    """A condition on the run's state is true, at its end or after every step.

    A condition is terms joined by `and`, each perhaps under `not`, such as `todo_done and tool_errors_lt:3`.
    One finding a run, with each term's actual value. The rule abstains if no term is false and one is unknown.
    With `every_step` the finding is at the first step where the condition is false, or else the first where it is
    unknown; an unknown before the first model turn is passed over.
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

    def monitor(self) -> type["AssertMonitor"]:
        return AssertMonitor if self.at == "end" else EveryStepMonitor

    def wants(self, tool: str) -> bool:
        return True

    def passes_when_idle(self) -> bool:
        return False

    def pass_needs(self) -> frozenset[Gap]:
        return NOTHING


class Check(NamedTuple):
    place: Place
    moment: str
    state: State
    held: Truth


class AssertMonitor(Monitor[Assert]):
    def on_end(self) -> None:
        self._report(self._check_end())

    def _check_end(self) -> Check:
        state = state_of(self.run)
        return Check(self.run.last_place, "at the end of the run", state, self.rule.condition.evaluate(state))

    def _report(self, check: Check) -> None:
        if check.held is True:
            return
        condition, quote = self.rule.condition, self.run.trace.quote
        detail = condition.explain(check.state, quote)
        if isinstance(check.held, Unknown):
            self.abstain(check.place, f"cannot check the condition {check.moment}: {check.held.reason}", detail=detail)
        else:
            self.fail(check.place, f"`{quote.text(condition.text)}` is false {check.moment}", detail=detail)


class EveryStepMonitor(AssertMonitor):
    first_false: Check | None = None
    first_unknown: Check | None = None

    def on_message(self, line: int, pointer: str, role: str, text: str) -> None:
        self._step(line, pointer)

    def on_model(self, line: int, pointer: str) -> None:
        self._step(line, pointer)

    def on_call(self, call: Call) -> None:
        self._step(call.line, call.pointer)

    def on_result(self, call: Call) -> None:
        self._step(call.result_line, call.result_pointer)

    def on_todos(self, line: int, pointer: str) -> None:
        self._step(line, pointer)

    def on_compaction(self, line: int, pointer: str) -> None:
        self._step(line, pointer)

    def on_end(self) -> None:
        found = self.first_false
        if found is not None and found.state.gaps != self.run.unknown:
            # A reader may learn only later that the run hides something.
            state = found.state._replace(gaps=self.run.unknown)
            found = found._replace(state=state, held=self.rule.condition.evaluate(state))
        if found is None or found.held is not False:
            final = self._check_end()
            found = final if final.held is False else self.first_unknown or found or final
        self._report(found)

    def _step(self, line: int, pointer: str) -> None:
        if self.first_false is not None:
            return
        state = state_of(self.run)
        held = self.rule.condition.evaluate(state)
        if held is False:
            self.first_false = Check(Place(line, pointer), "after this step", state, held)
        elif held is not True and self.first_unknown is None and state.has_model_turn:
            self.first_unknown = Check(Place(line, pointer), "after this step", state, held)
