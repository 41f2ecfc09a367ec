from pydantic import Field

from tracecheck._util.truth import Unknown, all_of
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.in_order import InCallOrder, QueuedCall, took_effect
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS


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

    def traits(self) -> Traits:
        return Traits(sees=self.names, passes_idle=True, pass_needs=CALLS, sliceable=True)

    def monitor(self) -> type["NeverAfterMonitor"]:
        return NeverAfterMonitor


class NeverAfterMonitor(InCallOrder[NeverAfter]):
    first: Call | None = None
    maybe_first: tuple[Call, Unknown] | None = None

    def reach(self, queued: QueuedCall) -> None:
        self._check(queued.call, self.first, self.maybe_first)

    def waits_for(self, call: Call) -> bool:
        return self.first is None and self.rule.first.selects(call, self.context) is not False

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        if self.first is None and (effect := took_effect(result)) is not False:
            starts_ban = all_of((self.rule.first.selects(result.call, self.context), effect))
            if starts_ban is True:
                self.first = result.call
            elif starts_ban is not False and self.maybe_first is None:
                self.maybe_first = (result.call, starts_ban)

    def before_call(self, call: Call) -> None:
        first, maybe_first = self.first, self.maybe_first
        for queued in self.queue:
            if queued.result is None or queued.result.ok is not False:
                selected = self.rule.first.selects(queued.call, self.context)
                if selected is True:
                    first = first or queued.call
                elif selected is not False:
                    maybe_first = maybe_first or (queued.call, selected)
        self._check(call, first, maybe_first)

    def _check(self, call: Call, first: Call | None, maybe_first: tuple[Call, Unknown] | None) -> None:
        if first is None and maybe_first is None:
            return
        rule, context = self.rule, self.context
        selected = rule.then.selects(call, context)
        if selected is True and first is not None:
            message = f"{rule.then.evidence(call, context)} was called after {self.name(first)}"
            self.fail(call, message, (f"{rule.first.evidence(first, context)} succeeded here", first))
        elif selected is True and maybe_first is not None:
            earlier, why = maybe_first
            message = f"{self.name(call)} follows a {self.name(earlier)} call that cannot be checked: {why.reason}"
            self.abstain(call, message, ("that call", earlier))
        elif isinstance(selected, Unknown):
            self.cannot_tell(call, selected)
