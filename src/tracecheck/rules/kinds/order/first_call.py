from math import inf

from tracecheck._util.truth import Unknown, all_of, any_of
from tracecheck.predicates.evidence import evidence
from tracecheck.predicates.pick import Pick
from tracecheck.rules.hit import Link
from tracecheck.rules.kinds.order.keys import OrderKeys, is_guarded
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result


class FirstCallMonitor(Monitor[OrderKeys]):
    """Results come in any order, so it keeps the earliest pick of each sort and compares them at the end."""

    # No call that starts after a successful `before` can change the verdict.
    safe_after = inf
    after: Pick | None = None
    waived_after: Pick | None = None
    before: Pick | None = None
    failed_before: tuple[Result, Pick] | None = None
    maybe_after: tuple[Pick, Unknown] | None = None
    maybe_before: tuple[Pick, Unknown] | None = None

    def on_result(self, result: Result) -> None:
        call = result.call
        if call.index > self.safe_after:
            return
        befores = self.rule.before.picks(call, result.ok, self.context)
        if self.after is None or call.index < self.after.call.index:
            for after in self.rule.after.picks(call, result.ok, self.context):
                if befores and is_guarded(after, befores, result.ok):
                    continue
                if after.selected is True and self.would_be_waived(call):
                    self.waived_after = after if _earlier(after, self.waived_after) else self.waived_after
                    break
                if after.selected is True:
                    self.after = after
                    break
                is_first = _earlier(after, self.maybe_after and self.maybe_after[0])
                if after.selected is not False and is_first and not self.is_outside(call):
                    self.maybe_after = (after, after.selected)
        for before in befores:
            serves = all_of((before.selected, before.ok))
            if serves is True:
                if _earlier(before, self.before):
                    self.before, self.safe_after = before, call.index
            elif serves is not False:
                if _earlier(before, self.maybe_before and self.maybe_before[0]):
                    self.maybe_before = (before, serves)
            elif before.selected is True and _earlier(before, self.failed_before and self.failed_before[1]):
                self.failed_before = result, before

    def before_call(self, call: Call) -> None:
        befores = self.rule.before.picks(call, True, self.context)
        afters = [one for one in self.rule.after.picks(call, True, self.context) if not is_guarded(one, befores, False)]
        after = next((one for one in afters if one.selected is True), afters[0] if afters else None)
        if after is None or self.before is not None:
            return
        own = any_of(all_of((one.selected, one.ok)) for one in befores if one.precedes(after))
        if own is not True and isinstance(doubt := after.selected if own is False else own, Unknown):
            self.cannot_tell(call, doubt)
        elif own is False:
            self._check(after)

    def so_far(self) -> None:
        after = self.after
        for call in self.run.open_calls.values():
            if after is not None and call.index > after.call.index:
                break
            may_serve = self.rule.before.may_select(call, self.context)
            own = next((one for one in self.rule.after.picks(call, True, self.context) if one.selected is True), None)
            if own is not None and not (may_serve and own.action is not None):
                after = own
            elif may_serve:
                return  # its result will decide
        if after is not None:
            self._check(after)

    def on_end(self) -> None:
        if self.waived_after is not None and not self._is_preceded(self.waived_after):
            self.fail(self.waived_after.call, f"it has no successful {self.rule.before.description} before it")
        if self.after is not None and not self._is_preceded(self.after):
            self._check(self.after)
        elif self.maybe_after is not None and not self._is_preceded(self.maybe_after[0]):
            self.cannot_tell(self.maybe_after[0].call, self.maybe_after[1])

    def _is_preceded(self, after: Pick) -> bool:
        return self.before is not None and self.before.precedes(after)

    def _check(self, after: Pick) -> None:
        if self._is_preceded(after):
            return
        call = after.call
        if self.maybe_before is not None and self.maybe_before[0].precedes(after):
            self.cannot_tell(self.maybe_before[0].call, self.maybe_before[1])
            return
        what = (
            f"{self.name(call)} was called"
            if after.action is None
            else evidence(self.rule.after, call, self.context, after)
        )
        self.fail(
            call, f"{what} with no successful {self.rule.before.description} before it", self._nearest_miss(after)
        )

    def _nearest_miss(self, after: Pick) -> Link | None:
        failed = self.failed_before
        if failed is not None and failed[1].precedes(after):
            return f"{self.name(failed[1].call)} failed here: {self.why_it_failed(*failed)}", failed[1].call
        if self.before is not None and self.before.call is not after.call:
            return f"{self.name(self.before.call)} came later", self.before.call
        return None


def _earlier(pick: Pick, other: Pick | None) -> bool:
    return other is None or pick.precedes(other)
