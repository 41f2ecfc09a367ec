from collections import deque
from functools import partial
from itertools import takewhile

from msgspec import Struct, field
from pydantic import Field

from tracecheck._util.text import counted
from tracecheck._util.values import same_json
from tracecheck.actions.labels import key_without_labels, only_waits
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.kinds.no_repeated_call.cycles import Cycles
from tracecheck.rules.kinds.no_repeated_call.streaks import Repeat, Repeats, Streak, likenesses
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS


class NoRepeatedCall(Rule):
    """No call is made `times` times in a row with the same arguments and the same output.

    Polling whose output changes is not a loop, nor is a repeat that differs only in whether it succeeded. Model turns
    do not break a streak, but any other call does. One finding per streak, at the call that reaches `times`. The rule
    abstains on a streak that depends on a call with no result, on one that is still running, or on arguments or an
    output that were not recorded.

    Arguments such as `description` and `timeout`, with which a known tool only labels a call or says how long to wait,
    are ignored. A call that only waits for a running process, such as Codex's `write_stdin` with no input, may repeat
    unless it fails. With `cycle`, a sequence of calls may not repeat either. Its finding is at the call that completes
    the last round.
    """

    example = Example(
        rule="times = 2",
        failing='{"type":"tool_call","tool":"status","ok":true,"output":"queued"}\n'
        '{"type":"tool_call","tool":"status","ok":true,"output":"queued"}',
        passing='{"type":"tool_call","tool":"status","ok":true,"output":"queued"}\n'
        '{"type":"tool_call","tool":"status","ok":true,"output":"running"}',
    )

    times: int = Field(ge=2, description="How many equal calls in a row are too many.")
    cycle: int = Field(
        default=1, ge=1, le=20, description="Also find a sequence of up to this many calls that repeats `times` times."
    )

    def traits(self) -> Traits:
        return Traits(passes_idle=True, pass_needs=CALLS, on_repeats=True, sliceable=True)

    def monitor(self) -> type["RepeatedCallMonitor"]:
        return RepeatedCallMonitor if self.cycle == 1 else CycleMonitor


class _Row(Struct):
    """Calls in a row to one tool. Their results may come in any order, and are compared in the order of the calls."""

    tool: str
    waiting: deque[Call] = field(default_factory=deque)
    answered: dict[Call, Result] = field(default_factory=dict)
    last: Result | None = None
    # None while `last` stands alone.
    streaks: tuple[Streak, Streak] | None = None


class RepeatedCallMonitor(Monitor[NoRepeatedCall]):
    """A reader may learn only at the end that outputs were not recorded, so a finding that rests on that is held."""

    def __init__(self, rule: NoRepeatedCall, context: Context) -> None:
        super().__init__(rule, context)
        self.row = _Row("")
        self.unanswered: dict[Call, _Row] = {}
        self.held: list[Repeats] = []

    def on_call(self, call: Call) -> None:
        row = self.row
        # A call that stays open, such as a server, must not hold back the different ones after it.
        if call.tool != row.tool or (row.waiting and _differ_in_arguments(row.waiting[-1], call)):
            self.row = row = _Row(call.tool)
        row.waiting.append(call)
        self.unanswered[call] = row

    def on_result(self, result: Result) -> None:
        row = self.unanswered.pop(result.call)
        row.answered[result.call] = result
        while row.waiting and row.waiting[0] in row.answered:
            self._extend(row, row.answered.pop(row.waiting.popleft()))

    def before_call(self, call: Call) -> None:
        row = self.row
        if call.tool != row.tool or call.args is None:
            return
        if only_waits(call) and (row.last is None or row.last.ok is not False):
            return
        key = key_without_labels(call)
        alike = takewhile(lambda other: key_without_labels(other) == key, reversed(row.waiting))
        certain = possible = sum(1 for _ in alike)
        if certain == len(row.waiting) and row.last is not None and key_without_labels(row.last.call) == key:
            streak = (row.streaks or self._begin(row.last))[self._hides_outputs]
            certain, possible = certain + streak.certain, possible + streak.possible
        if certain + 1 >= self.rule.times:
            self.fail(call, f"{self.show(call)} was just called {counted(certain, 'time')} with the same result")
        elif possible + 1 >= self.rule.times:
            self._report(Repeat("abstain", (call,)))

    def so_far(self) -> None:
        for findings in self.held:
            self._report(findings[self._hides_outputs])

    on_end = so_far

    @property
    def _hides_outputs(self) -> bool:
        return "tool_outputs" in self.run.gaps

    def _begin(self, result: Result) -> tuple[Streak, Streak]:
        streaks = Streak(self.rule.times), Streak(self.rule.times)
        self._add(streaks, result)
        return streaks

    def _add(self, streaks: tuple[Streak, Streak], result: Result) -> Repeats:
        call = result.call
        if_shown, if_hidden = likenesses(result, key_without_labels(call))
        return streaks[0].add(call, if_shown), streaks[1].add(call, if_hidden)

    def _extend(self, row: _Row, result: Result) -> None:
        last, row.last = row.last, result
        if last is None or _differ_in_output(last, result) or _differ_in_arguments(last.call, result.call):
            row.streaks = None
            return
        row.streaks = row.streaks or self._begin(last)
        self._report_or_hold(self._add(row.streaks, result))

    def _report_or_hold(self, repeats: Repeats) -> None:
        if repeats[0] == repeats[1] or self._hides_outputs:
            self._report(repeats[1])
        else:
            self.held.append(repeats)

    def _report(self, repeat: Repeat | None) -> None:
        if repeat is None:
            return
        calls, times = repeat.calls, self.rule.times
        call = calls[-1]
        if repeat.verdict == "abstain":
            unknown = "arguments were" if call.args is None else "their arguments, outputs or outcomes were"
            names = ", ".join(map(self.name, calls))
            self.abstain(call, f"cannot tell whether these {names} calls repeat: {unknown} not recorded")
            return
        first = None if repeat.first is None else ("the first of them", repeat.first)
        if len(calls) == 1:
            self.fail(call, f"{self.show(call)} was called {times} times in a row with the same result", first)
        else:
            message = f"{self.show(call)} ends a cycle of {len(calls)} calls, made {times} times with the same results"
            self.fail(call, message, first, detail=tuple(map(self.show, calls)))


class CycleMonitor(RepeatedCallMonitor):
    def __init__(self, rule: NoRepeatedCall, context: Context) -> None:
        super().__init__(rule, context)
        self.cycles = Cycles(rule.times, rule.cycle)

    def on_call(self, call: Call) -> None:
        super().on_call(call)
        self.cycles.called(call)

    def on_result(self, result: Result) -> None:
        super().on_result(result)
        for repeats in self.cycles.answered(result):
            self._report_or_hold(repeats)

    def before_call(self, call: Call) -> None:
        """One objection at most: a failure before an abstain, and then the shortest cycle."""
        alone = self.ask(partial(super().before_call, call))
        repeats = [] if call.args is None else list(self.cycles.would_repeat(call, self._hides_outputs))
        certain = next((repeat for repeat in repeats if repeat.verdict == "fail"), None)
        if alone and (certain is None or alone[0].verdict == "fail"):
            super().before_call(call)
        elif certain is not None:
            cycle = f"a cycle of {len(certain.calls)} calls"
            self.fail(call, f"{self.show(call)} would make {self.rule.times} rounds of {cycle} with the same results")
        elif repeats:
            self._report(repeats[0])


def _differ_in_output(one: Result, other: Result) -> bool:
    return one.output is not None and other.output is not None and not same_json(one.output, other.output)


def _differ_in_arguments(one: Call, other: Call) -> bool:
    return one.args is not None and other.args is not None and key_without_labels(one) != key_without_labels(other)
