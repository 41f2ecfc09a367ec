from collections import ChainMap
from collections.abc import MutableMapping
from typing import NamedTuple

from pydantic import Field

from tracecheck._util.truth import Truth, Unknown, all_of, any_of
from tracecheck.predicates.evidence import evidence
from tracecheck.predicates.keys import FieldsKey
from tracecheck.predicates.pick import Pick, pick_took_effect
from tracecheck.predicates.selector import Selector, SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.in_order import InCallOrder, QueuedCall
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.same import Key, described, key_of, values_of, with_returned
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS
from tracecheck.trace.origin import Place

# Each pick of `first`, with whether it starts the ban.
_Firsts = list[tuple[Pick, Truth]]


class NeverAfter(Rule):
    """No `then` call starts after a successful `first` call has started.

    A `then` call counts even if it failed. Within one call, actions count in the order written. One finding per call.

    With `same`, the ban is only on calls with the same values. Where either call lacks one, the rule abstains. Memory
    then grows with the number of distinct values in a run.
    """

    takes_results = frozenset({"first", "then"})
    example = Example(
        rule='first = "read_payroll"\nthen = "send_email"',
        failing='{"type":"tool_call","tool":"read_payroll","ok":true}\n'
        '{"type":"tool_call","tool":"send_email","ok":true}',
        passing='{"type":"tool_call","tool":"send_email","ok":true}\n'
        '{"type":"tool_call","tool":"read_payroll","ok":true}',
    )

    first: SelectorKey = Field(description="The call whose success starts the ban.")
    then: SelectorKey = Field(description="The call that is banned from there on.")
    same: FieldsKey = Field(
        default=[],
        description="Fields that must be equal in both calls. "
        "One that the arguments of `first` lack is looked for in its output.",
    )

    def may_return_fields(self) -> Selector | None:
        return self.first

    def traits(self) -> Traits:
        return Traits(
            sees=self.names, passes_idle=True, pass_needs=CALLS, judges_calls=not self.then.reads_result, sliceable=True
        )

    def monitor(self) -> type[Monitor["NeverAfter"]]:
        return SameValueMonitor if self.same else NeverAfterMonitor


class NeverAfterMonitor(InCallOrder[NeverAfter]):
    first: Call | None = None
    maybe_first: tuple[Call, Unknown] | None = None

    def reach(self, queued: QueuedCall) -> None:
        if not self.rule.then.needs_result:
            self._check(queued.call, self.first, self.maybe_first)

    def waits_for(self, call: Call) -> bool:
        if self.rule.then.needs_result and self.rule.then.may_select(call, self.context):
            return True
        return self.first is None and self.rule.first.may_select(call, self.context)

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        if self.rule.then.needs_result:
            self._check(result.call, self.first, self.maybe_first)
        if self.first is not None:
            return
        call = result.call
        firsts = _firsts_in(result, self.rule.first, self.context)
        if self.maybe_first is None:
            self._check_within(call, firsts)
        for _, starts_ban in firsts:
            if starts_ban is True:
                self.first = call
            elif starts_ban is not False and self.maybe_first is None:
                self.maybe_first = (call, starts_ban)

    def before_call(self, call: Call) -> None:
        first, maybe_first = self.first, self.maybe_first
        for queued in self.queue:
            ok = True if queued.result is None else queued.result.ok
            for pick in self.rule.first.picks(queued.call, ok, self.context):
                selected = pick.ok is not False and pick.selected
                if selected is True:
                    first = first or queued.call
                elif selected is not False:
                    maybe_first = maybe_first or (queued.call, selected)
        if first is None and maybe_first is None:
            self._check_within(
                call, [(pick, pick.selected) for pick in self.rule.first.picks(call, True, self.context)]
            )
        else:
            self._check(call, first, maybe_first)

    def _check_within(self, call: Call, firsts: _Firsts) -> None:
        rule, context, doubt = self.rule, self.context, None
        if not firsts or not (rule.first.looks_at_actions and rule.then.looks_at_actions):
            return
        earliest = [next((one for one in firsts if one[1] is True), firsts[0]), firsts[0], firsts[-1]]
        for then in rule.then.picks(call, True, context):
            for first, starts_ban in earliest:
                banned = first.precedes(then) and all_of(
                    (first.selected if then.runs_only_after(first) else starts_ban, then.selected)
                )
                if banned is True:
                    earlier = evidence(rule.first, call, context, first)
                    self.fail(call, f"{evidence(rule.then, call, context, then)} came after {earlier}")
                    return
                doubt = doubt if banned is False else banned
        if doubt is not None:
            self.cannot_tell(call, doubt)

    def _check(self, call: Call, first: Call | None, maybe_first: tuple[Call, Unknown] | None) -> None:
        if first is None and maybe_first is None:
            return
        rule, context = self.rule, self.context
        selected = rule.then.selects(call, context)
        if selected is True and first is not None:
            message = f"{evidence(rule.then, call, context)} was called after {self.name(first)}"
            self.fail(call, message, (f"{evidence(rule.first, first, context)} succeeded here", first))
        elif selected is True and maybe_first is not None:
            earlier, why = maybe_first
            message = f"{self.name(call)} follows a {self.name(earlier)} call that cannot be checked: {why.reason}"
            self.abstain(call, message, ("that call", earlier))
        elif isinstance(selected, Unknown):
            self.cannot_tell(call, selected)


class _Ban(NamedTuple):
    """`doubt` says why it may not have started."""

    place: Place
    name: str
    doubt: Unknown | None


class SameValueMonitor(InCallOrder[NeverAfter]):
    # Whether the call that was last reached has a finding.
    _is_reported = False

    def __init__(self, rule: NeverAfter, context: Context) -> None:
        super().__init__(rule, context)
        # The key None is for a call whose values are not known.
        self.bans: dict[Key | None, _Ban] = {}

    def reach(self, queued: QueuedCall) -> None:
        if not self.rule.then.needs_result:
            self._is_reported = self._check(queued.call, self.bans)

    def waits_for(self, call: Call) -> bool:
        rule, context = self.rule, self.context
        return rule.first.may_select(call, context) or (rule.then.needs_result and rule.then.may_select(call, context))

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        if self.rule.then.needs_result:
            self._is_reported = self._check(result.call, self.bans)
        if firsts := _firsts_in(result, self.rule.first, self.context):
            self._take(result, firsts, self.bans)
            if not self._is_reported:
                self._check_within(result, firsts)

    def before_call(self, call: Call) -> None:
        """An open call is taken to succeed, and so is this one."""
        bans = ChainMap({}, self.bans)
        for queued in self.queue:
            result = queued.result or _success_of(queued.call)
            self._take(result, _firsts_in(result, self.rule.first, self.context), bans)
        if not self._check(call, bans):
            picks = self.rule.first.picks(call, True, self.context)
            self._check_within(_success_of(call), [(pick, pick.selected) for pick in picks])

    def _check_within(self, result: Result, firsts: _Firsts) -> None:
        thens = self.rule.then.picks(result.call, result.ok, self.context) if firsts else ()
        sure = [then for then in thens if then.selected is True]
        # The latest of each sort, since no earlier one could follow more.
        for then in (*sure[-1:], *thens[-1:]):
            bans: dict[Key | None, _Ban] = {}
            self._take(result, [first for first in firsts if first[0].precedes(then)], bans)
            if self._check(result.call, bans, then):
                return

    def _take(self, result: Result, firsts: _Firsts, bans: MutableMapping[Key | None, _Ban]) -> None:
        starts = any_of(starts_ban for _, starts_ban in firsts)
        if starts is False:
            return
        call, same = result.call, self.rule.same
        values = values_of(same, call)
        key = key_of(same, values if isinstance(values, Unknown) else with_returned(same, values, result, self.run))
        if isinstance(key, Unknown):
            bans.setdefault(None, _Ban(call.place, self.name(call), key))
        elif key not in bans or (starts is True and bans[key].doubt is not None):
            bans[key] = _Ban(call.place, self.name(call), None if starts is True else starts)

    def _check(self, call: Call, bans: MutableMapping[Key | None, _Ban], then: Pick | None = None) -> bool:
        """Whether it reported the call. With `then`, only that part of the call comes after the bans."""
        if not bans:
            return False
        selected = self.rule.then.selects(call, self.context) if then is None else then.selected
        if selected is False:
            return False
        same = self.rule.same
        key = key_of(same, values_of(same, call))
        if isinstance(key, Unknown):
            self.cannot_tell(call, key)
        elif (ban := bans.get(key) or bans.get(None)) is None:
            return False
        elif isinstance(selected, Unknown):
            self.cannot_tell(call, selected)
        elif ban.doubt is not None:
            message = f"{self.name(call)} follows a {ban.name} call that cannot be checked: {ban.doubt.reason}"
            self.abstain(call, message, ("that call", ban))
        else:
            subject = f"{self.name(call)} with {described(same, call, self.context.quote)}"
            self.fail(call, f"{subject} was called after {ban.name}", (f"{ban.name} succeeded here", ban))
        return True


def _firsts_in(result: Result, first: Selector, context: Context) -> _Firsts:
    """Without those that surely start no ban."""
    picks = first.picks(result.call, result.ok, context)
    firsts = [(pick, all_of((pick.selected, pick_took_effect(pick, result)))) for pick in picks]
    return [(pick, starts_ban) for pick, starts_ban in firsts if starts_ban is not False]


def _success_of(call: Call) -> Result:
    return Result(call.at, call, True, None, True)
