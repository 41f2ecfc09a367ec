from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call


class Forbids(CallRule):
    """No call is selected, whether it failed or not.

    The attempt is what counts. One finding a call.
    """

    needs_selector = True
    example = Example(
        rule="""tool = "shell"\nargs_match = 'git add (-A|--all)'""",
        failing='{"type":"tool_call","tool":"shell","args":{"command":"git add -A"},"ok":true}',
        passing='{"type":"tool_call","tool":"shell","args":{"command":"git add src/app.py"},"ok":true}',
    )

    def traits(self) -> Traits:
        return self.each_call()

    def monitor(self) -> type["ForbidsMonitor"]:
        return ForbidsMonitor


class ForbidsMonitor(Monitor[Forbids]):
    def on_call(self, call: Call) -> None:
        selector = self.rule.selector
        selected = selector.selects(call, self.context)
        if selected is True:
            self.fail(
                call,
                f"forbidden call: {selector.evidence(call, self.context)}",
                detail=selector.circumstances(call, self.context),
            )
        elif selected is not False:
            self.cannot_tell(call, selected)

    before_call = on_call
