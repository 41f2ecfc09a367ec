from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule
from tracecheck.rules.in_order import MAY_HAVE_RUN, InCallOrder, Settled
from tracecheck.trace.events import Call


class NeverAfter(Rule):
    """No `then` call starts after a successful `first` call has started.

    A `then` call counts even if it failed. One finding a call.
    """

    example = Example(
        rule='first = "read_payroll"\nthen = "send_email"',
        failing='{"type":"tool_call","tool":"read_payroll","ok":true}\n'
        '{"type":"tool_call","tool":"send_email","ok":true}',
        passing='{"type":"tool_call","tool":"send_email","ok":true}\n'
        '{"type":"tool_call","tool":"read_payroll","ok":true}',
    )

    first: SelectorKey = Field(description="The call whose success starts the ban.")
    then: SelectorKey = Field(description="The call that is banned from there on.")

    def monitor(self) -> type["NeverAfterMonitor"]:
        return NeverAfterMonitor


class NeverAfterMonitor(InCallOrder[NeverAfter]):
    first: Call | None = None
    maybe_first: tuple[Call, Unknown] | None = None

    def on_reached(self, settled: Settled) -> None:
        if self.first is not None or self.maybe_first is not None:
            self._check(settled.call)

    def on_settled(self, settled: Settled) -> None:
        call = settled.call
        if self.first is None and (call.ok or not call.answered):
            selected = self.rule.first.selects(call)
            if selected is True and call.ok:
                self.first = call
            elif selected is not False and self.maybe_first is None:
                self.maybe_first = (call, MAY_HAVE_RUN if selected is True else selected)

    def _check(self, call: Call) -> None:
        selected = self.rule.then.selects(call)
        if selected is True and self.first is not None:
            message = f"{self.rule.then.evidence(call)} was called after {self.name(self.first)}"
            self.fail(call, message, (f"{self.rule.first.evidence(self.first)} succeeded here", self.first))
        elif selected is True and self.maybe_first is not None:
            earlier, why = self.maybe_first
            message = f"{self.name(call)} follows a {self.name(earlier)} call that cannot be checked: {why.reason}"
            self.abstain(call, message, ("that call", earlier))
        elif isinstance(selected, Unknown):
            self.cannot_tell(call, selected)
