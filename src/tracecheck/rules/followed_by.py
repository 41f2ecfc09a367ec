from pydantic import Field

from tracecheck._util.truth import Truth, Unknown, all_of
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.in_order import took_effect
from tracecheck.rules.monitor import Link, Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS


class FollowedBy(Rule):
    """A successful `then` call starts after the result of the last successful `first` call.

    It holds if `first` never succeeds. One finding, at that `first`.
    """

    example = Example(
        rule="""first = "Edit"\nthen = { command = 'pytest' }""",
        failing='{"type":"tool_call","tool":"Bash","args":{"command":"pytest"},"ok":true}\n'
        '{"type":"tool_call","tool":"Edit","ok":true}',
        passing='{"type":"tool_call","tool":"Edit","ok":true}\n'
        '{"type":"tool_call","tool":"Bash","args":{"command":"pytest"},"ok":true}',
    )

    first: SelectorKey = Field(description="The call that creates the duty.")
    then: SelectorKey = Field(description="The call that must follow, and succeed.")

    def traits(self) -> Traits:
        return Traits(
            sees=self.names, passes_idle=True, pass_needs=CALLS, fail_needs=CALLS, judges_calls=False, sliceable=True
        )

    def monitor(self) -> type["FollowedByMonitor"]:
        return FollowedByMonitor


class FollowedByMonitor(Monitor[FollowedBy]):
    """A `due` figure is the least index that a call has if it starts after the result in question."""

    first: Call | None = None
    due = 0
    maybe_first: tuple[Call, Unknown] | None = None
    maybe_due = 0
    then: Call | None = None
    maybe_then: tuple[Call, Unknown] | None = None
    last_attempt: Result | None = None

    def on_result(self, result: Result) -> None:
        call = result.call
        is_first: Truth = False
        if (effect := took_effect(result)) is not False:
            is_first = self.rule.first.selects(call, self.context)
            due = self.run.tool_calls if result.answered else call.index + 1
            creates_duty = all_of((is_first, effect))
            if creates_duty is True:
                self.first, self.due = call, due
            elif creates_duty is not False and due > self.maybe_due:
                self.maybe_first, self.maybe_due = (call, creates_duty), due
        selected = self.rule.then.selects(call, self.context)
        if selected is False:
            return
        if selected is True and (self.last_attempt is None or _later(call, self.last_attempt.call)):
            self.last_attempt = result
        follows = all_of((selected, result.ok))
        if follows is True and _later(call, self.then):
            self.then = call
        # If a call that is also a `first` succeeded, it needs a follow-up of its own.
        if (
            isinstance(follows, Unknown)
            and is_first is not True
            and _later(call, self.maybe_then and self.maybe_then[0])
        ):
            self.maybe_then = (call, follows)

    def on_end(self) -> None:
        followed_up_to = -1 if self.then is None else self.then.index
        if self.first is not None and followed_up_to < self.due:
            if self.maybe_then is not None and self.maybe_then[0].index >= self.due:
                self.cannot_tell(*self.maybe_then, ("it may be the follow-up to this call", self.first))
            else:
                what = self.rule.first.evidence(self.first, self.context)
                self.fail(
                    self.first, f"{what} was followed by no successful {self.rule.then.description}", self._nearest()
                )
        elif self.maybe_first is not None and followed_up_to < self.maybe_due:
            self.cannot_tell(*self.maybe_first)

    def _nearest(self) -> Link | None:
        attempt = self.last_attempt
        if attempt is None:
            return None
        what = self.rule.then.evidence(attempt.call, self.context)
        if attempt.call.index >= self.due and attempt.ok is not False:
            return f"{what} is still running, and would need a follow-up itself", attempt.call
        if attempt.call.index >= self.due:
            return f"{what} failed here: {self.why_failed(attempt)}", attempt.call
        return f"the last one started earlier: {what}", attempt.call


def _later(call: Call, other: Call | None) -> bool:
    return other is None or call.index > other.index
