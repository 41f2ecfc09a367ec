from collections import deque
from itertools import takewhile

from msgspec import Struct, field
from pydantic import Field

from tracecheck._util.text import counted
from tracecheck._util.values import same_json
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.monitor import Context, Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS


class NoRepeatedCall(Rule):
    """No call is made `times` times in a row with the same arguments and the same output.

    Polling whose output changes is no loop. Model turns do not break a streak, but any other call does. One finding a
    streak, at the call that reaches `times`.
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


class _Row(Struct):
    """Calls in a row to one tool. Their results may come in any order, and are compared in the order of the calls."""

    tool: str
    waiting: deque[Call] = field(default_factory=deque)
    answered: dict[Call, Result] = field(default_factory=dict)
    # The streak so far: its first result, a call of it whose arguments were recorded, and its length.
    first: Result | None = None
    with_args: Call | None = None
    certain: int = 0
    possible: int = 0


class RepeatedCallMonitor(Monitor[NoRepeatedCall]):
    def __init__(self, rule: NoRepeatedCall, context: Context) -> None:
        super().__init__(rule, context)
        self.row = _Row("")
        self.unanswered: dict[Call, _Row] = {}

    def on_call(self, call: Call) -> None:
        if call.tool != self.row.tool:
            self.row = _Row(call.tool)
        self.row.waiting.append(call)
        self.unanswered[call] = self.row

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
        streak = sum(1 for _ in takewhile(lambda other: other.args_key == key, reversed(row.waiting)))
        if streak == len(row.waiting) and row.with_args is not None and row.with_args.args_key == key:
            streak += row.certain
        if streak + 1 >= self.rule.times:
            self.fail(call, f"{self.show(call)} was just called {counted(streak, 'time')} with the same result")

    def _extend(self, row: _Row, result: Result) -> None:
        call, times = result.call, self.rule.times
        if row.first is None or not _repeats(result, row.first, row.with_args):
            row.first, row.with_args, row.certain, row.possible = result, None, 0, 0
        row.possible += 1
        if call.args is None:
            row.certain = 0
        else:
            row.with_args, row.certain = call, row.certain + 1
        if row.certain == times:
            message = f"{self.show(call)} was called {times} times in a row with the same result"
            self.fail(call, message, ("the first of them", row.first.call))
        elif row.possible == times:
            self.abstain(call, f"cannot tell whether these {self.name(call)} calls repeat: arguments were not recorded")


def _repeats(result: Result, first: Result, with_args: Call | None) -> bool:
    if result.ok != first.ok or not same_json(result.output, first.output):
        return False
    return with_args is None or result.call.args is None or result.call.args_key == with_args.args_key
