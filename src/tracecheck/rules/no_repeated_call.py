from collections import deque
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct, field
from pydantic import Field

from tracecheck._util.text import counted
from tracecheck._util.values import canonical, same_json
from tracecheck.report.findings import Verdict
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.monitor import Context, Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS


class NoRepeatedCall(Rule):
    """No call is made `times` times in a row with the same arguments and the same output.

    Polling whose output changes is no loop, nor is a repeat that differs only in whether it succeeded. Model turns do
    not break a streak, but any other call does. One finding a streak, at the call that reaches `times`. The rule
    abstains on a streak that rests on a call with no result, on one that is still running, or on arguments or an output
    that were not recorded.
    """

    example = Example(
        rule="times = 2",
        failing='{"type":"tool_call","tool":"status","ok":true,"output":"queued"}\n'
        '{"type":"tool_call","tool":"status","ok":true,"output":"queued"}',
        passing='{"type":"tool_call","tool":"status","ok":true,"output":"queued"}\n'
        '{"type":"tool_call","tool":"status","ok":true,"output":"running"}',
    )

    times: int = Field(ge=2, description="How many equal calls in a row are too many.")

    def traits(self) -> Traits:
        return Traits(passes_idle=True, pass_needs=CALLS, sliceable=True)

    def monitor(self) -> type["RepeatedCallMonitor"]:
        return RepeatedCallMonitor


class _Likeness(NamedTuple):
    """What calls must share to repeat. None is not known."""

    ok: bool | None
    output: str | None
    args: str | None


class _Finding(NamedTuple):
    verdict: Verdict
    call: Call
    first: Call | None


class _Streak:
    """How many of the latest calls surely repeat, and how many may."""

    __slots__ = ("_known", "_length", "certain", "first", "possible")

    def __init__(self) -> None:
        self.certain = self.possible = self._length = 0
        self.first: Call | None = None
        # For each part of a likeness, its latest known value and the length at that call.
        self._known: list[tuple[object, int]] = [(None, 0)] * len(_Likeness._fields)

    def add(self, call: Call, likeness: _Likeness, times: int) -> _Finding | None:
        was_possible = self.possible >= times
        self._length += 1
        self.possible += 1
        for index, part in enumerate(likeness):
            if part is not None:
                known, length = self._known[index]
                if part != known:
                    self.possible = min(self.possible, self._length - length)
                self._known[index] = part, self._length
        self.certain = 0 if None in likeness else min(self.certain + 1, self.possible)
        if self.certain == 1:
            self.first = call
        if self.certain == times:
            return _Finding("fail", call, self.first)
        return _Finding("abstain", call, None) if self.possible >= times and not was_possible else None


class _Row(Struct):
    """Calls in a row to one tool. Their results may come in any order, and are compared in the order of the calls."""

    tool: str
    waiting: deque[Call] = field(default_factory=deque)
    answered: dict[Call, Result] = field(default_factory=dict)
    last: Result | None = None
    # With an absent output taken as empty, and as not recorded. None while `last` stands alone.
    streaks: tuple[_Streak, _Streak] | None = None


class RepeatedCallMonitor(Monitor[NoRepeatedCall]):
    """A reader may learn only at the end that outputs were not recorded, so a finding that rests on that is held."""

    def __init__(self, rule: NoRepeatedCall, context: Context) -> None:
        super().__init__(rule, context)
        self.row = _Row("")
        self.unanswered: dict[Call, _Row] = {}
        self.held: list[tuple[_Finding | None, _Finding | None]] = []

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
        key = call.args_key
        certain = possible = sum(1 for _ in takewhile(lambda other: other.args_key == key, reversed(row.waiting)))
        if certain == len(row.waiting) and row.last is not None and row.last.call.args_key == key:
            streak = (row.streaks or self._begin(row.last))[self._hides_outputs]
            certain, possible = certain + streak.certain, possible + streak.possible
        if certain + 1 >= self.rule.times:
            self.fail(call, f"{self.show(call)} was just called {counted(certain, 'time')} with the same result")
        elif possible + 1 >= self.rule.times:
            self._report(_Finding("abstain", call, None))

    def so_far(self) -> None:
        for findings in self.held:
            self._report(findings[self._hides_outputs])

    on_end = so_far

    @property
    def _hides_outputs(self) -> bool:
        return "tool_outputs" in self.run.gaps

    def _begin(self, result: Result) -> tuple[_Streak, _Streak]:
        streaks = _Streak(), _Streak()
        self._add(streaks, result)
        return streaks

    def _add(self, streaks: tuple[_Streak, _Streak], result: Result) -> tuple[_Finding | None, _Finding | None]:
        call, output, times = result.call, result.output, self.rule.times
        likeness = _Likeness(
            result.ok if isinstance(result.ok, bool) else None,
            canonical("" if output is None else output) if result.answered else None,
            call.args_key,
        )
        if_hidden = likeness._replace(output=None) if output is None else likeness
        return streaks[0].add(call, likeness, times), streaks[1].add(call, if_hidden, times)

    def _extend(self, row: _Row, result: Result) -> None:
        last, row.last = row.last, result
        if last is None or _differ_in_output(last, result) or _differ_in_arguments(last.call, result.call):
            row.streaks = None
            return
        row.streaks = row.streaks or self._begin(last)
        findings = self._add(row.streaks, result)
        if findings[0] == findings[1] or self._hides_outputs:
            self._report(findings[1])
        else:
            self.held.append(findings)

    def _report(self, finding: _Finding | None) -> None:
        if finding is None:
            return
        call = finding.call
        if finding.verdict == "fail":
            message = f"{self.show(call)} was called {self.rule.times} times in a row with the same result"
            self.fail(call, message, None if finding.first is None else ("the first of them", finding.first))
        else:
            unknown = "arguments were" if call.args is None else "their arguments, outputs or outcomes were"
            self.abstain(call, f"cannot tell whether these {self.name(call)} calls repeat: {unknown} not recorded")


def _differ_in_output(one: Result, other: Result) -> bool:
    return one.output is not None and other.output is not None and not same_json(one.output, other.output)


def _differ_in_arguments(one: Call, other: Call) -> bool:
    return one.args is not None and other.args is not None and one.args_key != other.args_key
