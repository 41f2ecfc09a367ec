from pydantic import Field

from tracecheck.predicates.keys import RegexKey
from tracecheck.rules.base import CallRule, Example, Monitor
from tracecheck.trace.events import Call, Gap, Place


class Confirmed(CallRule):
    """The latest user message before each selected call matches `user_match`.

    One message may confirm several calls. One finding a call.
    """

    example = Example(
        rule="""tool = "refund"\nuser_match = '(?i)\\byes\\b'""",
        failing='{"type":"user","text":"How much would I get?"}\n{"type":"tool_call","tool":"refund","ok":true}',
        passing='{"type":"user","text":"Yes, go ahead."}\n{"type":"tool_call","tool":"refund","ok":true}',
    )

    user_match: RegexKey = Field(description="The regex that the user's message must match.")

    def monitor(self) -> type["ConfirmedMonitor"]:
        return ConfirmedMonitor

    def fail_needs(self) -> frozenset[Gap]:
        return frozenset({"user"})


class ConfirmedMonitor(Monitor[Confirmed]):
    latest: tuple[int, str, str] | None = None
    first_confirmed: Call | None = None

    def on_message(self, line: int, pointer: str, role: str, text: str) -> None:
        if role == "user":
            self.latest = (line, pointer, text)

    def on_call(self, call: Call) -> None:
        rule = self.rule
        selected = rule.selector.accepts(call)
        if selected is False:
            return
        if self.latest is not None and rule.user_match.search(self.latest[2]):
            self.first_confirmed = self.first_confirmed or call
        elif selected is not True:
            self.cannot_tell(call, selected)
        elif self.latest is None:
            self.fail(call, f"{self.name(call)} was called before any user message")
        else:
            line, pointer, text = self.latest
            message = f"{self.name(call)} was not confirmed: the user's last message does not match {rule.user_match}"
            self.fail(call, message, (f"the user said {self.quote(text)}", Place(line, pointer)))

    def on_end(self) -> None:
        if self.first_confirmed is not None and self.hits is None and "user" in self.run.unknown:
            self.abstain(self.first_confirmed, f"a later user message may be hidden: {self.run.unknown['user']}")
