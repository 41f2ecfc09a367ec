from bisect import insort
from collections import Counter
from operator import attrgetter

from msgspec import Struct, field
from pydantic import Field, PositiveInt

from tracecheck._util.text import counted
from tracecheck._util.truth import Unknown
from tracecheck.actions.labels import key_without_labels
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS


class NoRepeatedFailure(Rule):
    """No call, with the same tool and arguments, fails `times` times.

    The order of keys does not matter, nor do arguments such as `description` and `timeout`, with which a known tool
    only labels a call or says how long to wait. A success does not reset the count. One finding for each such call, at
    the failure that reaches `times`. The rule abstains where calls that are still running could bring the count to
    `times`. Memory grows with the number of distinct failing calls in a run.
    """

    example = Example(
        rule="times = 2",
        failing='{"type":"tool_call","tool":"fetch","args":{"id":1},"ok":false}\n'
        '{"type":"tool_call","tool":"fetch","args":{"id":1},"ok":false}',
        passing='{"type":"tool_call","tool":"fetch","args":{"id":1},"ok":false}\n'
        '{"type":"tool_call","tool":"fetch","args":{"id":2},"ok":false}',
    )

    times: PositiveInt = Field(description="How many failures of one call are too many.")

    def traits(self) -> Traits:
        return Traits(passes_idle=lambda run: not run.unfinished, pass_needs=CALLS, on_repeats=True, sliceable=True)

    def monitor(self) -> type["RepeatedFailureMonitor"]:
        return RepeatedFailureMonitor


class _Failures(Struct):
    count: int = 0
    earliest: list[Result] = field(default_factory=list)


class RepeatedFailureMonitor(Monitor[NoRepeatedFailure]):
    def __init__(self, rule: NoRepeatedFailure, context: Context) -> None:
        super().__init__(rule, context)
        self.by_call: dict[tuple[str, str | None], _Failures] = {}
        self.too_many: list[_Failures] = []
        self.uncounted: list[Result] = []

    def on_failure(self, result: Result) -> None:
        """Most runs have too few failures to matter, and then no arguments are read."""
        self.uncounted.append(result)
        if self.run.failed_calls >= self.rule.times:
            self._count_the_rest()

    def before_call(self, call: Call) -> None:
        """A call that has never failed is let through, even with `times = 1`, or no call could be made."""
        key = _key(call)
        others = (*(result.call for result in self.uncounted), *self.run.open_calls.values())
        count = self.by_call.get(key, _Failures()).count + sum(_key(other) == key for other in others)
        if call.args is not None and count >= max(self.rule.times - 1, 1):
            self.fail(call, f"{self.show(call)} has failed, or may yet fail, {counted(count, 'time')} already")

    def so_far(self) -> None:
        for failures in self.too_many:
            first, last = failures.earliest[0].call, failures.earliest[-1]
            message = f"{self.show(last.call)} failed {counted(failures.count, 'time')}: {self.why_failed(last)}"
            self.fail(last.call, message, None if first is last.call else ("the first failure", first))

    def on_end(self) -> None:
        if self.run.unfinished:
            self._count_the_rest()
        self.so_far()
        if self.by_call and self.rule.times > 1:
            self._doubt_unrecorded()
        if self.run.unfinished and self.hits is None:
            self._doubt_unfinished()

    def _doubt_unfinished(self) -> None:
        """One abstain at most, at the first call whose failure could reach `times`."""
        times = self.rule.times
        alike = Counter({key: failures.count for key, failures in self.by_call.items()})
        most_alike = self._most_alike()
        for result in self.run.unfinished:
            tool, args = key = _key(result.call)
            alike[key] += 1
            if args is not None:
                most_alike[tool] = max(most_alike[tool], alike[key])
            if most_alike[tool] + alike[tool, None] >= times and isinstance(result.ok, Unknown):
                self.cannot_tell(result.call, result.ok)
                return

    def _most_alike(self) -> Counter[str]:
        """For each tool, the most failures of one call that are not yet too many."""
        most_alike: Counter[str] = Counter()
        for (tool, args), failures in self.by_call.items():
            if args is not None and failures.count < self.rule.times:
                most_alike[tool] = max(most_alike[tool], failures.count)
        return most_alike

    def _doubt_unrecorded(self) -> None:
        times, most_alike = self.rule.times, self._most_alike()
        for (tool, args), failures in self.by_call.items():
            if args is None and failures.count + most_alike[tool] >= times:
                call = failures.earliest[-1].call
                self.abstain(
                    call, f"cannot tell whether the failures of {self.name(call)} repeat: arguments were not recorded"
                )

    def _count_the_rest(self) -> None:
        while self.uncounted:
            self._count(self.uncounted.pop())

    def _count(self, result: Result) -> None:
        call, times = result.call, self.rule.times
        failures = self.by_call.setdefault(_key(call), _Failures())
        failures.count += 1
        # Parallel calls may be answered out of order, and the finding goes by the order of the calls.
        insort(failures.earliest, result, key=attrgetter("call.index"))
        while len(failures.earliest) > times and self.is_outside(failures.earliest[times - 1].call):
            del failures.earliest[times - 1]  # a later failure, among the commits that are checked, takes its place
        del failures.earliest[times:]
        if failures.count == times and (call.args is not None or times == 1):
            self.too_many.append(failures)


def _key(call: Call) -> tuple[str, str | None]:
    return call.tool, key_without_labels(call)
