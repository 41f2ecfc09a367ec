from collections import deque
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from tracecheck.rules.base import Example, Monitor, Rule
from tracecheck.trace.events import Call
from tracecheck.trace.run import Run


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

    def monitor(self) -> type["RepeatedCallMonitor"]:
        return RepeatedCallMonitor

    def wants(self, tool: str) -> bool:
        return True


@dataclass(slots=True)
class _Row:
    """Calls in a row to one tool. Their results may come in any order, and are compared in the order of the calls."""

    tool: str
    waiting: deque[Call] = field(default_factory=deque)
    first: Call | None = None
    args: str | None = None
    outcome: Any = None
    certain: int = 0
    possible: int = 0


class RepeatedCallMonitor(Monitor[NoRepeatedCall]):
    def __init__(self, rule: NoRepeatedCall, run: Run) -> None:
        super().__init__(rule, run)
        self.row = _Row("")
        self.unanswered: dict[Call, _Row] = {}

    def on_call(self, call: Call) -> None:
        if call.tool != self.row.tool:
            self.row = _Row(call.tool)
        self.row.waiting.append(call)
        self.unanswered[call] = self.row

    def on_result(self, call: Call) -> None:
        row = self.unanswered.pop(call)
        while row.waiting and row.waiting[0] not in self.unanswered:
            self._extend(row, row.waiting.popleft())

    def _extend(self, row: _Row, call: Call) -> None:
        args, outcome, times = call.args_text, (call.ok, call.output), self.rule.times
        if row.first is None or outcome != row.outcome or (None not in (args, row.args) and args != row.args):
            row.first, row.args, row.outcome, row.certain, row.possible = call, args, outcome, 0, 0
        row.args = row.args or args
        row.possible += 1
        row.certain = 0 if args is None else row.certain + 1
        if row.certain == times:
            message = f"{self.show(call)} was called {times} times in a row with the same result"
            self.fail(call, message, ("the first of them", row.first))
        elif row.possible == times:
            self.abstain(call, f"cannot tell whether these {self.name(call)} calls repeat: arguments were not recorded")
