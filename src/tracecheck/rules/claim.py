from pydantic import Field

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.keys import RegexKey
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.monitor import Context, Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS, NOTHING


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

    def traits(self) -> Traits:
        return Traits(sees=self.names, pass_needs=NOTHING, fail_needs=CALLS, judges_calls=False, sliceable=True)

    def monitor(self) -> type["ClaimMonitor"]:
        return ClaimMonitor


class ClaimMonitor(Monitor[Claim]):
    def __init__(self, rule: Claim, context: Context) -> None:
        super().__init__(rule, context)
        self.last: Result | None = None
        self.last_doubtful: dict[Truth, tuple[Call, Unknown]] = {}  # by outcome

    def on_result(self, result: Result) -> None:
        call = result.call
        if self.last is not None and call.index < self.last.call.index:
            return
        selected = self.rule.by.selects(call, self.context)
        if selected is True:
            self.last = result
        elif selected is not False:
            earlier = self.last_doubtful.get(result.ok)
            if earlier is None or earlier[0].index < call.index:
                self.last_doubtful[result.ok] = (call, selected)

    def on_end(self) -> None:
        rule, run, last, turn = self.rule, self.run, self.last, self.run.last_turn
        backed, doubt, hidden = last is not None and last.ok is True, self._doubt(), run.why_hidden("tool_calls")
        if turn is None or not rule.text_match.search(run.final_text):
            if (not backed or doubt or hidden) and not run.final_text and (gap := run.why_text_is_hidden):
                self.abstain(run.last, f"cannot see the final text: {gap}")
            return
        claim = f"the final text says {self.quote(turn.text, rule.text_match.search)}"
        if doubt is not None:
            self.cannot_tell(*doubt, (claim, turn))
        elif last is None:
            self.fail(turn, f"{claim}, but the run has no {rule.by.description}")
        elif not backed:
            self.fail(
                turn,
                f"{claim}, but {rule.by.evidence(last.call, self.context)} failed",
                (f"it failed: {self.why_failed(last)}", last.call),
            )
        elif hidden:
            self.abstain(turn, f"{claim}, and a later call may be hidden: {hidden}")

    def _doubt(self) -> tuple[Call, Unknown] | None:
        """A call that may be the last, with another outcome; or the last itself, if it is still running."""
        last = self.last
        ok = last is not None and last.ok
        for outcome, (call, why) in self.last_doubtful.items():
            if outcome != ok and (last is None or call.index > last.call.index):
                return call, why
        return (last.call, ok) if last is not None and isinstance(ok, Unknown) else None
