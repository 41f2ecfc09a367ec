from tracecheck._util.truth import Unknown, all_of
from tracecheck.predicates.pick import Pick
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS, NOTHING


class Requires(CallRule):
    """At least one selected call succeeded.

    A call that failed, or never got a result, does not count. If only a call that is still running could meet the
    rule, it abstains. One finding per run.
    """

    takes_results = frozenset({"selector"})
    needs_selector = True
    example = Example(
        rule='tool = "run_tests"',
        failing='{"type":"tool_call","tool":"run_tests","ok":false,"output":"2 failed"}',
        passing='{"type":"tool_call","tool":"run_tests","ok":true}',
    )

    def traits(self) -> Traits:
        return Traits(
            sees=self.names, pass_needs=NOTHING, fail_needs=CALLS, judges_calls=False, judges_stops=True, sliceable=True
        )

    def monitor(self) -> type["RequiresMonitor"]:
        return RequiresMonitor


class RequiresMonitor(Monitor[Requires]):
    judges_whole_run = True
    met = False
    last_failure: tuple[Result, Pick] | None = None
    doubt: tuple[Call, Unknown] | None = None

    def on_result(self, result: Result) -> None:
        if self.met:
            return
        for pick in self.rule.selector.picks(result.call, result.ok, self.context):
            meets = all_of((pick.selected, pick.ok))
            if meets is True:
                self.met = True
            elif meets is not False:
                self.doubt = self.doubt or (result.call, meets)
            elif pick.selected is True:
                self.last_failure = result, pick

    def on_end(self) -> None:
        if self.met:
            return
        wanted = self.rule.selector.description
        if self.doubt is not None:
            self.cannot_tell(*self.doubt)
        elif self.last_failure is not None:
            self.fail(
                self.last_failure[0].call,
                f"no {wanted} succeeded; the last one failed: {self.why_it_failed(*self.last_failure)}",
            )
        else:
            self.fail(self.run, f"the run has no {wanted}")
