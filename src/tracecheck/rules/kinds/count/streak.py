from tracecheck._util.truth import Unknown
from tracecheck.rules.hit import Hit
from tracecheck.rules.in_order import InCallOrder, QueuedCall
from tracecheck.rules.kinds.count.keys import MAY_COUNT_TOO, CountKeys
from tracecheck.trace.events import Call, Result
from tracecheck.trace.outcome import MAY_HAVE_RUN


class StreakMonitor(InCallOrder[CountKeys]):
    """It follows the streak of calls that surely count, and that of calls that may."""

    certain = possible = longest = longest_possible = 0
    # As `possible`, but ended by a call that never got a result: such a one holds back no later call.
    answered = 0
    first: Call | None = None
    too_long: tuple[Call, Call] | None = None
    doubt: tuple[Call, Unknown] | None = None
    # The doubt within the latest streak that may be one.
    _doubt_in_streak: tuple[Call, Unknown] | None = None

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        call, rule = result.call, self.rule
        counts = rule.counts(result, self.context)
        if rule.ok is not None and not result.answered and rule.selector.selects(call, self.context) is not False:
            counts = MAY_HAVE_RUN
        self.certain = self.certain + 1 if counts is True else 0
        self.possible = 0 if counts is False else self.possible + 1
        self.answered = 0 if counts is False or counts is MAY_HAVE_RUN else self.answered + 1
        if counts is not True:
            self._doubt_in_streak = None if counts is False else (call, counts)
        if self.certain == 1:
            self.first = call
        is_over = rule.max is not None and self.certain > rule.max
        if self.first is not None and self.too_long is None and is_over and not self.is_outside(call):
            self.too_long = call, self.first
        if self.possible > self.longest_possible:
            self.longest_possible, self.doubt = self.possible, self._doubt_in_streak
        self.longest = max(self.longest, self.certain)

    def before_call(self, call: Call) -> None:
        rule = self.rule
        selected = rule.selector.selects(call, self.context)
        if selected is False or rule.max is None:
            return
        certain, possible = self.certain, self.answered
        for queued in self.queue:
            result = queued.result
            counts = rule.counts(result, self.context) if result else rule.selector.selects(queued.call, self.context)
            certain, possible = certain + 1 if counts is True else 0, 0 if counts is False else possible + 1
        if selected is True and certain >= rule.max:
            self.fail(call, f"{rule.counting}: at most {rule.max:,}; this one would be over: {self.show(call)}")
        elif possible >= rule.max:
            self.cannot_tell(call, MAY_COUNT_TOO if selected is True else selected)

    def so_far(self) -> None:
        if self.too_long is not None:
            self.on_end()

    def can_cure(self, hit: Hit) -> bool:
        return self.longest < (self.rule.min or 0)

    def on_end(self) -> None:
        rule, run, least = self.rule, self.run, self.rule.min or 0
        what = f"{rule.counting}: found {self.longest:,}, expected"
        if self.too_long is not None:
            call, first = self.too_long
            link = None if first is call else ("the streak starts here", first)
            self.fail(call, f"{what} at most {rule.max:,}; this one is over: {self.show(call)}", link)
        elif self.longest < least and (hidden := run.why_hidden("tool_calls")):
            self.abstain(run, f"{what} at least {least:,}; but some calls are hidden ({hidden})")
        elif self.longest_possible < least:
            self.fail(run, f"{what} at least {least:,}")
        elif self.doubt and (self.longest < least or (rule.max is not None and self.longest_possible > rule.max)):
            self.cannot_tell(*self.doubt)
