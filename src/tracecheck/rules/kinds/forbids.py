from pydantic import Field

from tracecheck._util.truth import Truth, all_of, is_as_wanted
from tracecheck.predicates.evidence import circumstances, evidence
from tracecheck.predicates.pick import Pick, pick_took_effect
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result


class Forbids(CallRule):
    """The run has no call that the selector matches, not even a failed one.

    The attempt is what counts, unless `ok` asks for one outcome. A call with no result has failed, but may have run, so
    with `ok = true` the rule abstains on it. One finding per call.
    """

    takes_results = frozenset({"selector"})
    needs_selector = True
    example = Example(
        rule="""tool = "shell"\nargs_match = 'git add (-A|--all)'""",
        failing='{"type":"tool_call","tool":"shell","args":{"command":"git add -A"},"ok":true}',
        passing='{"type":"tool_call","tool":"shell","args":{"command":"git add src/app.py"},"ok":true}',
    )

    ok: bool | None = Field(default=None, description="Forbid only the calls with this outcome.")

    def traits(self) -> Traits:
        """That a call may fail is no reason to stop it."""
        return self.each_call()._replace(judges_calls=self.ok is not False and not self.selector.reads_result)

    def monitor(self) -> type[Monitor["Forbids"]]:
        return ForbidsMonitor if self.ok is None and not self.selector.needs_result else ForbidsAtResultMonitor


class _Judging(Monitor[Forbids]):
    def before_call(self, call: Call) -> None:
        """A call that is yet to be made may succeed."""
        self._judge(call, self.rule.selector.selects(call, self.context))

    def _judge(self, call: Call, selected: Truth, pick: Pick | None = None) -> None:
        selector = self.rule.selector
        if selected is True and self.context.services.waivers and selector.looks_at_actions:
            picks = [one for one in selector.picks(call, True, self.context) if one.selected is True]
            pick = next((one for one in picks if not self.would_be_waived(call, one.action)), pick or picks[0])
        self.action_at_fault = None if pick is None else pick.action
        if selected is True:
            self.fail(
                call,
                f"forbidden call: {evidence(selector, call, self.context, pick)}",
                detail=circumstances(selector, call, self.context),
            )
        elif selected is not False:
            self.cannot_tell(call, selected)


class ForbidsMonitor(_Judging):
    def on_call(self, call: Call) -> None:
        if (selected := self.rule.selector.selects(call, self.context)) is not False:
            self._judge(call, selected)


class ForbidsAtResultMonitor(_Judging):
    def on_result(self, result: Result) -> None:
        wanted, doubt = self.rule.ok, None
        for pick in self.rule.selector.picks(result.call, result.ok, self.context):
            outcome = pick_took_effect(pick, result) if wanted else pick.ok
            selected = pick.selected if wanted is None else all_of((pick.selected, is_as_wanted(outcome, wanted)))
            if selected is True:
                return self._judge(result.call, selected, pick)
            if selected is not False and doubt is None:
                doubt = selected
        return self._judge(result.call, False if doubt is None else doubt)
