from bisect import insort
from collections import Counter
from dataclasses import dataclass, field
from operator import attrgetter

from pydantic import Field, PositiveInt

from tracecheck._util.text import counted
from tracecheck.rules.base import Example, Monitor, Rule
from tracecheck.trace.events import Call
from tracecheck.trace.run import Run


class NoRepeatedFailure(Rule):
    """No call, with the same tool and arguments, fails `times` times.

    Key order does not matter, and a success does not reset the count. One finding for each such call, at the failure
    that reaches `times`. Memory grows with the number of distinct failing calls in a run.
    """

    example = Example(
        rule="times = 2",
        failing='{"type":"tool_call","tool":"fetch","args":{"id":1},"ok":false}\n'
        '{"type":"tool_call","tool":"fetch","args":{"id":1},"ok":false}',
        passing='{"type":"tool_call","tool":"fetch","args":{"id":1},"ok":false}\n'
        '{"type":"tool_call","tool":"fetch","args":{"id":2},"ok":false}',
    )

    times: PositiveInt = Field(description="How many failures of one call are too many.")

    def monitor(self) -> type["RepeatedFailureMonitor"]:
        return RepeatedFailureMonitor

    def wants(self, tool: str) -> bool:
        return True


@dataclass(slots=True)
class _Failures:
    count: int = 0
    earliest: list[Call] = field(default_factory=list)


class RepeatedFailureMonitor(Monitor[NoRepeatedFailure]):
    def __init__(self, rule: NoRepeatedFailure, run: Run) -> None:
        super().__init__(rule, run)
        self.by_call: dict[tuple[str, str | None], _Failures] = {}
        self.uncounted: list[Call] = []

    def on_failure(self, call: Call) -> None:
        """Most runs have too few failures to matter, and then no arguments are read."""
        self.uncounted.append(call)
        if self.run.failed_calls >= self.rule.times:
            while self.uncounted:
                self._count(self.uncounted.pop())

    def _count(self, call: Call) -> None:
        failures = self.by_call.setdefault((call.tool, call.args_text), _Failures())
        failures.count += 1
        # Parallel calls may be answered out of order, and the finding goes by the order of the calls.
        insort(failures.earliest, call, key=attrgetter("index"))
        del failures.earliest[self.rule.times :]

    def on_pause(self) -> None:
        self.on_end()

    def on_end(self) -> None:
        if not self.by_call:
            return
        times = self.rule.times
        most_alike: Counter[str] = Counter()
        for (tool, args), failures in self.by_call.items():
            if failures.count >= times and (args is not None or times == 1):
                first, call = failures.earliest[0], failures.earliest[-1]
                message = f"{self.show(call)} failed {counted(failures.count, 'time')}: {self.why_failed(call)}"
                self.fail(call, message, None if first is call else ("the first failure", first))
            elif args is not None:
                most_alike[tool] = max(most_alike[tool], failures.count)
        for (tool, args), failures in self.by_call.items():
            if args is None and times > 1 and failures.count + most_alike[tool] >= times:
                call = failures.earliest[-1]
                self.abstain(
                    call, f"cannot tell whether the failures of {self.name(call)} repeat: arguments were not recorded"
                )
