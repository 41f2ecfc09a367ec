from collections.abc import Iterator
from functools import partial
from math import inf
from operator import itemgetter
from typing import Self

from tracecheck._util.truth import Truth, Unknown, all_of
from tracecheck.predicates.evidence import evidence
from tracecheck.predicates.pick import Pick, pick_took_effect
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Link
from tracecheck.rules.in_order import QueuedCall
from tracecheck.rules.kinds.order.each_call import EachCallMonitor
from tracecheck.rules.kinds.order.keys import OrderKeys, is_guarded
from tracecheck.rules.same import Key
from tracecheck.trace.events import Call, Result

# Where one action has several roles, it is checked before it serves, and it serves before it renews the need.
_AFTER, _BEFORE, _SINCE = range(3)
_NOT_MADE = Unknown("it has not been made yet")


class StepwiseMonitor(EachCallMonitor):
    """For `since` and for actions. A call is taken once it has its result, an action at a time."""

    since: Pick | None = None
    maybe_since: tuple[Call, Unknown] | None = None
    failed_before: tuple[Result, Pick] | None = None

    def __init__(self, rule: OrderKeys, context: Context) -> None:
        super().__init__(rule, context)
        # The keys that a `before` has served since `maybe_since`.
        self.fresh: set[Key] = set()

    @property
    def _findings(self) -> int:
        return self.failures + self.abstains + self.waived + len(self.before_any_turn)

    def reach(self, queued: QueuedCall) -> None:
        pass

    def waits_for(self, call: Call) -> bool:
        return any(selector.may_select(call, self.context) for selector in self.rule.selectors())

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        befores: list[Pick] = []
        findings = self._findings
        for _, role, pick in sorted(self._steps(result), key=itemgetter(0, 1)):
            if role == _SINCE:
                befores = [] if self._take_since(pick, result) else befores
            elif role == _BEFORE:
                befores.append(pick)
                self._serve(pick, result, queued)
            elif findings == self._findings and not self._is_guarded(pick, befores, result):
                self._check_after(pick, queued)

    def _fork(self) -> Self:
        fork = super()._fork()
        fork.fresh = set(self.fresh)
        return fork

    def _take_open(self, call: Call) -> None:
        """It is taken to renew the need."""
        super()._take_open(call)
        for pick in self.rule.since.picks(call, True, self.context) if self.rule.since else ():
            self._renew(pick, pick.selected)

    def _try(self, call: Call) -> None:
        turns = self.run.model_calls
        self.take_outcome(Result(call.at, call, _NOT_MADE, None, True), QueuedCall(call, turns, None, turns))
        self.so_far()

    def _steps(self, result: Result) -> Iterator[tuple[float, int, Pick]]:
        for role, selector in enumerate((self.rule.after, self.rule.before, self.rule.since)):
            for pick in selector.picks(result.call, result.ok, self.context) if selector else ():
                whole_call = -inf if role == _AFTER else inf
                yield whole_call if pick.action is None else pick.action.order, role, pick

    def _take_since(self, pick: Pick, result: Result) -> bool:
        renews = all_of((pick.selected, pick_took_effect(pick, result)))
        self._renew(pick, renews)
        return renews is not False

    def _renew(self, pick: Pick, renews: Truth) -> None:
        if renews is True:
            self.since, self.maybe_since, self.doubtful, self.failed_before = pick, None, None, None
            self.latest, self.launched, self.roots = {}, {}, {}
        elif renews is not False:
            self.maybe_since, self.fresh = (pick.call, renews), set()

    def _serve(self, pick: Pick, result: Result, queued: QueuedCall) -> None:
        if pick.ok is False:
            self.failed_before = (result, pick) if pick.selected is True else self.failed_before
            return
        key = pick.selected if isinstance(pick.selected, Unknown) else self._key(pick.call, pick, result)
        self._take_before(key, pick.ok, result, queued)
        if pick.ok is True and type(key) is tuple:
            self.fresh.add(key)

    def _is_guarded(self, after: Pick, befores: list[Pick], result: Result) -> bool:
        return not (self.rule.result or self.rule.separate_turns) and is_guarded(after, befores, result.ok)

    def _check_after(self, after: Pick, queued: QueuedCall) -> None:
        findings = self._findings
        if self.rule.since is None or self.since is not None:
            self._check(queued, can_wait=True, after=after)
        if self.maybe_since is None or findings != self._findings:
            return
        earlier, why = self.maybe_since
        if self._key(after.call, after) not in self.fresh:
            doubt = Unknown(f"an earlier {self.name(earlier)} call is in doubt, since {why.reason}")
            self.cannot_tell(after.call, doubt, ("that call", earlier))
        elif self.since is None and self.ask(partial(self._check, queued, after=after)):
            self.cannot_tell(after.call, why, ("that call", earlier))

    def _report(self, call: Call, problem: str, related: Link | None, after: Pick | None) -> None:
        rule, context, since, failed = self.rule, self.context, self.since, self.failed_before
        has_action = after is not None and after.action is not None and not rule.same
        subject = evidence(rule.after, call, context, after) if has_action else self._subject(call)
        links = [related]
        if rule.since is not None and since is not None:
            links.append((f"since {evidence(rule.since, since.call, context, since)}", since.call))
        if failed is not None and related is None and not self.fields:
            links.append((f"{self.name(failed[1].call)} failed here: {self.why_it_failed(*failed)}", failed[1].call))
        self.fail(call, f"{subject} {problem}", *links)
