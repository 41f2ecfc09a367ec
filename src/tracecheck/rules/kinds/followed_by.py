from pydantic import Field

from tracecheck._util.truth import Unknown, all_of
from tracecheck.predicates.evidence import evidence
from tracecheck.predicates.pick import Pick, pick_took_effect
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.hit import Link
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS


class FollowedBy(Rule):
    """A successful `then` call starts after the result of the last successful `first` call.

    It holds if `first` never succeeds. Within one call, actions count in the order written. One finding, at that
    `first`.
    """

    takes_results = frozenset({"first", "then"})
    example = Example(
        rule="""first = "Edit"\nthen = { command = 'pytest' }""",
        failing='{"type":"tool_call","tool":"Bash","args":{"command":"pytest"},"ok":true}\n'
        '{"type":"tool_call","tool":"Edit","ok":true}',
        passing='{"type":"tool_call","tool":"Edit","ok":true}\n'
        '{"type":"tool_call","tool":"Bash","args":{"command":"pytest"},"ok":true}',
    )

    first: SelectorKey = Field(description="The call after which a `then` call is needed.")
    then: SelectorKey = Field(description="The call that must follow, and succeed.")

    def traits(self) -> Traits:
        return Traits(
            sees=self.names,
            passes_idle=True,
            pass_needs=CALLS,
            fail_needs=CALLS,
            judges_calls=False,
            judges_stops=True,
            sliceable=True,
        )

    def monitor(self) -> type["FollowedByMonitor"]:
        return FollowedByMonitor


class FollowedByMonitor(Monitor[FollowedBy]):
    """A `due` figure is the least index that a call has if it starts after the result in question."""

    first: Pick | None = None
    due = 0
    waived_first: tuple[Pick, int] | None = None
    # A follow-up within the same call as `first`, whose outcome is not known.
    maybe_own_then: Unknown | None = None
    maybe_first: tuple[Call, Unknown] | None = None
    maybe_due = 0
    then: Call | None = None
    maybe_then: tuple[Call, Unknown] | None = None
    last_attempt: tuple[Result, Pick] | None = None

    def on_result(self, result: Result) -> None:
        call = result.call
        firsts = self.rule.first.picks(call, result.ok, self.context)
        thens = self.rule.then.picks(call, result.ok, self.context)
        if not firsts and not thens:
            return
        # The latest of each sort, since no earlier one could follow more.
        sure = next((then for then in reversed(thens) if then.selected is True and then.ok is True), None)
        unsure = next((then for then in reversed(thens) if isinstance(all_of((then.selected, then.ok)), Unknown)), None)
        for first in firsts:
            if sure is None or not first.precedes(sure):
                self._take_first(first, result, unsure)
        for then in thens:
            if then.selected is True and (self.last_attempt is None or self.last_attempt[1].precedes(then)):
                self.last_attempt = result, then
        if sure is not None and _later(call, self.then):
            self.then = call
        if unsure is not None and _later(call, self.maybe_then and self.maybe_then[0]):
            # If a call that is also a `first` succeeded, it needs a follow-up of its own.
            is_own_first = any(one.selected is True and None in (one.action, unsure.action) for one in firsts)
            if not is_own_first or (result.answered and result.ok is False):
                self.maybe_then = (call, _why(unsure))

    def _take_first(self, first: Pick, result: Result, unsure: Pick | None) -> None:
        due = self.run.tool_calls if result.answered else first.call.index + 1
        creates_duty = all_of((first.selected, pick_took_effect(first, result)))
        if creates_duty is True and self.would_be_waived(first.call):
            self.waived_first = first, due
        elif creates_duty is True:
            self.first, self.due = first, due
            self.maybe_own_then = _why(unsure) if unsure is not None and first.precedes(unsure) else None
        elif creates_duty is not False and due > self.maybe_due and not self.is_outside(first.call):
            self.maybe_first, self.maybe_due = (first.call, creates_duty), due

    def on_end(self) -> None:
        followed_up_to, first = -1 if self.then is None else self.then.index, self.first
        if self.waived_first is not None and followed_up_to < self.waived_first[1]:
            self.fail(self.waived_first[0].call, f"it is followed by no successful {self.rule.then.description}")
        if first is not None and followed_up_to < self.due:
            if self.maybe_then is not None and self.maybe_then[0].index >= self.due:
                self.cannot_tell(*self.maybe_then, ("it may be the follow-up to this call", first.call))
            elif self.maybe_own_then is not None:
                self.cannot_tell(first.call, self.maybe_own_then)
            else:
                what = evidence(self.rule.first, first.call, self.context, first)
                joint = " was followed by no" if first.action is None else ", followed by no"
                self.fail(first.call, f"{what}{joint} successful {self.rule.then.description}", self._nearest(first))
        elif self.maybe_first is not None and followed_up_to < self.maybe_due:
            self.cannot_tell(*self.maybe_first)

    def _nearest(self, first: Pick) -> Link | None:
        if self.last_attempt is None:
            return None
        result, attempt = self.last_attempt
        what = evidence(self.rule.then, attempt.call, self.context, attempt)
        if attempt.call.index < self.due and not (attempt.call is first.call and first.precedes(attempt)):
            return f"the last one started earlier: {what}", attempt.call
        if attempt.ok is False:
            return f"{what} failed here: {self.why_it_failed(result, attempt)}", attempt.call
        return f"{what} has no known outcome, and would need a follow-up itself", attempt.call


def _why(pick: Pick) -> Unknown:
    doubt = all_of((pick.selected, pick.ok))
    assert isinstance(doubt, Unknown)
    return doubt


def _later(call: Call, other: Call | None) -> bool:
    return other is None or call.index > other.index
