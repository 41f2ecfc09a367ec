from msgspec import Struct

from tracecheck._util.truth import Truth, Unknown
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Hit
from tracecheck.rules.kinds.count.keys import MAY_COUNT_TOO, CountKeys
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.same import Key, described, key_of, values_of
from tracecheck.trace.events import Call, Result
from tracecheck.trace.outcome import MAY_HAVE_RUN


class _Group(Struct):
    """`first` is the first call that surely has this value, and is kept only for `min`."""

    certain: int = 0
    doubtful: int = 0
    # Of the doubtful ones, those that never got a result. They hold back no later call.
    lost: int = 0
    doubt: tuple[Call, Unknown] | None = None
    first: Call | None = None
    is_reported: bool = False


class PerValueMonitor(Monitor[CountKeys]):
    def __init__(self, rule: CountKeys, context: Context) -> None:
        super().__init__(rule, context)
        self.groups: dict[Key, _Group] = {}
        self.of_any_value = _Group()

    def on_call(self, call: Call) -> None:
        if not self.rule.waits:
            selected = self.rule.selector.selects(call, self.context)
            self._count(call, selected, selected)

    def on_result(self, result: Result) -> None:
        rule, call = self.rule, result.call
        if rule.waits:
            selected = rule.selector.selects(call, self.context)
            is_lost = rule.ok is not None and not result.answered
            self._count(call, selected, MAY_HAVE_RUN if is_lost else rule.counts(result, self.context))

    def before_call(self, call: Call) -> None:
        rule, context = self.rule, self.context
        selected = rule.selector.selects(call, context)
        if selected is False or rule.max is None:
            return
        key = self._key(call)
        if isinstance(key, Unknown):
            self.cannot_tell(call, key)
            return
        group, undecided = self.groups.get(key, _Group()), self.run.open_calls.values() if rule.waits else ()
        pending = [(rule.selector.selects(other, context), self._key(other)) for other in undecided]
        surely = group.certain + sum(test is True and other == key for test, other in pending)
        possibly = sum(test is not False and (other == key or isinstance(other, Unknown)) for test, other in pending)
        if selected is True and surely >= rule.max:
            self.fail(call, f"{self._subject(call)}: at most {rule.max:,}; this one would be over")
        elif group.certain + group.doubtful - group.lost + self.of_any_value.doubtful + possibly >= rule.max:
            self.cannot_tell(call, MAY_COUNT_TOO if selected is True else selected)

    def can_cure(self, hit: Hit) -> bool:
        return min((group.certain for group in self.groups.values()), default=0) < (self.rule.min or 0)

    def on_end(self) -> None:
        self.judges_whole_run = True  # what is left to find is too few
        rule, least, unplaced = self.rule, self.rule.min or 0, self.of_any_value
        hidden = self.run.why_hidden("tool_calls")
        doubts: dict[tuple[Call, Unknown], None] = {}
        for group in (*self.groups.values(), unseen := _Group()):
            at_most = group.certain + group.doubtful + unplaced.doubtful
            if at_most < least and (group.first is not None or (group is unseen and not self.groups)):
                subject = rule.counting if group.first is None else self._subject(group.first)
                message = f"{subject}: found {group.certain:,}, expected at least {least:,}"
                if hidden:
                    self.abstain(group.first or self.run, f"{message}; but some calls are hidden ({hidden})")
                else:
                    self.fail(group.first or self.run, message)
            elif (group.certain < least and (group is not unseen or not self.groups)) or (
                rule.max is not None and group.certain <= rule.max < at_most
            ):
                doubts |= dict.fromkeys(filter(None, [group.doubt or unplaced.doubt]))
        for doubt in doubts:
            self.cannot_tell(*doubt)

    def _count(self, call: Call, selected: Truth, counts: Truth) -> None:
        if selected is False or (counts is False and not self.rule.min):
            return
        key = self._key(call)
        if isinstance(key, Unknown):
            group, counts = self.of_any_value, counts is not False and key
        else:
            group = self.groups.setdefault(key, _Group())
            if self.rule.min and selected is True:
                group.first = group.first or call
            elif self.rule.min and selected is not True:
                group.doubt = group.doubt or (call, selected)
        if counts is True:
            group.certain += 1
            if self.rule.max is not None and group.certain > self.rule.max and not group.is_reported:
                group.is_reported = not self.would_be_waived(call)
                self.fail(call, f"{self._subject(call)}: expected at most {self.rule.max:,}; this one is over")
        elif counts is not False:
            group.doubtful += 1
            group.lost += counts is MAY_HAVE_RUN
            group.doubt = group.doubt or (call, counts)

    def _key(self, call: Call) -> Key | Unknown:
        return key_of(self.rule.same, values_of(self.rule.same, call))

    def _subject(self, call: Call) -> str:
        return f"{self.rule.counting} with {described(self.rule.same, call, self.context.quote)}"
