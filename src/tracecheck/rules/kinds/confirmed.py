from pydantic import Field

from tracecheck.predicates.keys import RegexKey
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Message


class Confirmed(CallRule):
    """The latest user message before each selected call matches `user_match`.

    One message may confirm several calls. One finding per call.
    """

    example = Example(
        rule="""tool = "refund"\nuser_match = '(?i)\\byes\\b'""",
        failing='{"type":"user","text":"How much would I get?"}\n{"type":"tool_call","tool":"refund","ok":true}',
        passing='{"type":"user","text":"Yes, go ahead."}\n{"type":"tool_call","tool":"refund","ok":true}',
    )

    user_match: RegexKey = Field(description="The regex that the user's message must match.")

    def traits(self) -> Traits:
        return self.each_call()._replace(fail_needs=frozenset({"user"}), counts_checked=True)

    def monitor(self) -> type["ConfirmedMonitor"]:
        return ConfirmedMonitor


class ConfirmedMonitor(Monitor[Confirmed]):
    latest: Message | None = None
    first_confirmed: Call | None = None

    def on_message(self, message: Message) -> None:
        if message.role == "user":
            self.latest = message

    def on_call(self, call: Call) -> None:
        if self._is_confirmed(call):
            self.first_confirmed = self.first_confirmed or call

    def before_call(self, call: Call) -> None:
        self._is_confirmed(call)

    def on_end(self) -> None:
        if self.first_confirmed is not None and self.hits is None and (hidden := self.run.why_hidden("user")):
            self.abstain(self.first_confirmed, f"a later user message may be hidden: {hidden}")

    def _is_confirmed(self, call: Call) -> bool:
        """A selected call that is not is reported."""
        rule, latest = self.rule, self.latest
        selected = self.takes_up(rule.selector, call)
        if selected is False:
            return False
        if latest is not None and rule.user_match.search(latest.text):
            return True
        if selected is not True:
            self.cannot_tell(call, selected)
        elif latest is None:
            self.fail(call, f"{self.name(call)} was called before any user message")
        else:
            message = f"{self.name(call)} was not confirmed: the user's last message does not match {rule.user_match}"
            self.fail(call, message, (f"the user said {self.quote(latest.text)}", latest))
        return False
