from tracecheck._util.truth import Unknown
from tracecheck.rules.base import CALLS, NOTHING, CallRule, Example, Monitor
from tracecheck.trace.events import Call, Gap


class Requires(CallRule):
    """Some selected call succeeded.

    A call that failed, or never got a result, does not count. One finding a run.
    """

    needs_selector = True
    example = Example(
        rule='tool = "run_tests"',
        failing='{"type":"tool_call","tool":"run_tests","ok":false,"output":"2 failed"}',
        passing='{"type":"tool_call","tool":"run_tests","ok":true}',
    )

    def passes_when_idle(self) -> bool:
        return False

    def monitor(self) -> type["RequiresMonitor"]:
        return RequiresMonitor

    def pass_needs(self) -> frozenset[Gap]:
        return NOTHING

    def fail_needs(self) -> frozenset[Gap]:
        return CALLS


class RequiresMonitor(Monitor[Requires]):
    met = False
    last_failure: Call | None = None
    doubt: tuple[Call, Unknown] | None = None

    def on_result(self, call: Call) -> None:
        if self.met:
            return
        selector = self.rule.selector
        selected = selector.accepts(call) if selector.tests else True
        if selected is True:
            self.met = call.ok
            self.last_failure = call
        elif selected is not False and call.ok:
            self.doubt = self.doubt or (call, selected)

    def on_end(self) -> None:
        if self.met:
            return
        wanted = self.rule.selector.description
        if self.doubt is not None:
            self.cannot_tell(*self.doubt)
        elif self.last_failure is not None:
            self.fail(
                self.last_failure, f"no {wanted} succeeded; the last one failed: {self.why_failed(self.last_failure)}"
            )
        else:
            self.fail(self.run, f"the run has no {wanted}")
