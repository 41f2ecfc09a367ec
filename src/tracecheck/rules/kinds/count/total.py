from tracecheck._util.truth import Truth, Unknown
from tracecheck.rules.hit import Hit
from tracecheck.rules.kinds.count.keys import MAY_COUNT_TOO, CountKeys
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.outcome import MAY_HAVE_RUN


class CountMonitor(Monitor[CountKeys]):
    counted = 0
    one_too_many: Call | None = None
    # Calls that may or may not count, and calls whose lost result may have been a success.
    doubtful = 0
    unanswered = 0
    doubt: tuple[Call, Unknown] | None = None

    def on_call(self, call: Call) -> None:
        if not self.rule.waits:
            self._count(call, self.rule.selector.selects(call, self.context))

    def on_result(self, result: Result) -> None:
        call, rule = result.call, self.rule
        if rule.waits:
            self._count(call, rule.counts(result, self.context))
        if rule.ok is not None and not result.answered and rule.selector.selects(call, self.context) is not False:
            self.unanswered += 1
            self.doubt = self.doubt or (call, MAY_HAVE_RUN)

    def _count(self, call: Call, selected: Truth) -> None:
        if selected is True:
            is_over = self.rule.max is not None and self.counted >= self.rule.max
            if is_over and (self.one_too_many is None or self.would_be_waived(self.one_too_many)):
                self.one_too_many = call
            self.counted += 1
        elif selected is not False:
            self.doubtful += 1
            self.doubt = self.doubt or (call, selected)

    def before_call(self, call: Call) -> None:
        rule, context = self.rule, self.context
        selected = rule.selector.selects(call, context)
        if selected is False or rule.max is None:
            return
        undecided = self.run.open_calls.values() if rule.waits else ()
        pending = [rule.selector.selects(other, context) for other in undecided]
        surely = self.counted + sum(test is True for test in pending)
        if selected is True and surely >= rule.max:
            self.fail(call, f"{self.rule.counting}: at most {rule.max:,}; this one would be over: {self.show(call)}")
        elif self.counted + self.doubtful + sum(test is not False for test in pending) >= rule.max:
            self.cannot_tell(call, MAY_COUNT_TOO if selected is True else selected)

    def so_far(self) -> None:
        if self.one_too_many is not None:
            self.on_end()

    def can_cure(self, hit: Hit) -> bool:
        return self.counted < (self.rule.min or 0)

    def on_end(self) -> None:
        rule, run, least = self.rule, self.run, self.rule.min or 0
        what = f"{self.rule.counting}: found {self.counted:,}, expected"
        at_most = self.counted + self.doubtful + (self.unanswered if rule.ok else 0)
        at_least = self.counted - (0 if rule.ok else self.unanswered)
        if self.one_too_many is not None:
            self.fail(
                self.one_too_many, f"{what} at most {rule.max:,}; this one is over: {self.show(self.one_too_many)}"
            )
        elif self.counted < least and (hidden := run.why_hidden("tool_calls")):
            self.abstain(run, f"{what} at least {least:,}; but some calls are hidden ({hidden})")
        elif self.counted + self.doubtful < least:
            self.fail(run, f"{what} at least {least:,}")
        elif self.doubt is not None and (at_least < least > 0 or (rule.max is not None and at_most > rule.max)):
            self.cannot_tell(*self.doubt)
