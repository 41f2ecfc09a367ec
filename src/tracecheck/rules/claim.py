from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.predicates.keys import RegexKey
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import CALLS, NOTHING, Example, Monitor, Rule
from tracecheck.trace.events import Call, Gap
from tracecheck.trace.run import Run


class Claim(Rule):
    """If the final text matches `text_match`, the last `by` call exists and succeeded.

    One finding, at the final text.
    """

    example = Example(
        rule="""text_match = '(?i)tests pass'\nby = "run_tests\"""",
        failing='{"type":"tool_call","tool":"run_tests","ok":false}\n{"type":"model","text":"All tests pass."}',
        passing='{"type":"tool_call","tool":"run_tests","ok":true}\n{"type":"model","text":"All tests pass."}',
    )

    text_match: RegexKey = Field(description="A regex that finds the claim in the final text.")
    by: SelectorKey = Field(description="The call that backs the claim.")

    def monitor(self) -> type["ClaimMonitor"]:
        return ClaimMonitor

    def passes_when_idle(self) -> bool:
        return False

    def pass_needs(self) -> frozenset[Gap]:
        return NOTHING

    def fail_needs(self) -> frozenset[Gap]:
        return CALLS


class ClaimMonitor(Monitor[Claim]):
    def __init__(self, rule: Claim, run: Run) -> None:
        super().__init__(rule, run)
        self.last: Call | None = None
        self.last_doubtful: dict[bool, tuple[Call, Unknown]] = {}  # by outcome

    def on_result(self, call: Call) -> None:
        if self.last is not None and call.index < self.last.index:
            return
        selected = self.rule.by.accepts(call)
        if selected is True:
            self.last = call
        elif selected is not False:
            earlier = self.last_doubtful.get(call.ok)
            if earlier is None or earlier[0].index < call.index:
                self.last_doubtful[call.ok] = (call, selected)

    def on_end(self) -> None:
        rule, run, last, turn = self.rule, self.run, self.last, self.run.last_turn
        backed = last is not None and last.ok
        if turn is None or not rule.text_match.search(run.final_text):
            if not backed and not run.final_text and (gap := run.hidden_text):
                self.abstain(run.last_place, f"cannot see the final text: {gap}")
            return
        claim = f"the final text says {self.quote(turn.text, rule.text_match.search)}"
        contrary = self.last_doubtful.get(not backed)
        if contrary is not None and (last is None or contrary[0].index > last.index):
            self.cannot_tell(*contrary, (claim, turn))
        elif last is None:
            self.fail(turn, f"{claim}, but the run has no {rule.by.description}")
        elif not backed:
            self.fail(
                turn, f"{claim}, but {rule.by.evidence(last)} failed", (f"it failed: {self.why_failed(last)}", last)
            )
        elif "tool_calls" in run.unknown:
            self.abstain(turn, f"{claim}, and a later call may be hidden: {run.unknown['tool_calls']}")
