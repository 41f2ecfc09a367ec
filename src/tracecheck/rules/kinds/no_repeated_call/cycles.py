"""Sequences of two or more calls that repeat."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from tracecheck.actions.labels import key_without_labels
from tracecheck.rules.kinds.no_repeated_call.streaks import Likeness, Repeat, Repeats, Streak, likenesses
from tracecheck.trace.events import Call, Result


class _Step:
    """A call, and the rows that wait for its result."""

    __slots__ = ("args", "call", "result", "rows")

    def __init__(self, call: Call) -> None:
        self.call = call
        self.args = key_without_labels(call)
        self.result: Result | None = None
        self.rows: list[_CyclicRow] = []

    def may_repeat(self, other: "_Step") -> bool:
        return self.call.tool == other.call.tool and (self.args == other.args or None in (self.args, other.args))


class _CyclicRow:
    """Calls whose tools and arguments come round every `period`. Their results are compared in the calls' order."""

    def __init__(self, times: int, period: int) -> None:
        self._waiting: deque[_Step] = deque()
        self._streaks = [[Streak(times, length) for length in range(1, period + 1)] for _ in range(2)]

    def add(self, step: _Step) -> None:
        self._waiting.append(step)
        if step.result is None:
            step.rows.append(self)

    def advance(self) -> Iterator[Repeats]:
        while self._waiting and (result := self._waiting[0].result) is not None:
            if_shown, if_hidden = likenesses(result, self._waiting.popleft().args)
            yield _extend(self._streaks[0], result.call, if_shown), _extend(self._streaks[1], result.call, if_hidden)

    def would_repeat(self, asked: _Step, hides_outputs: bool) -> Repeat | None:
        streak = self._streaks[hides_outputs][-1].copy()
        for step in (*self._waiting, asked):
            if step.result is None:
                streak.add(step.call, Likeness(step.call.tool, step.args), may_yet_match=True)
            else:
                streak.add(step.call, likenesses(step.result, step.args)[hides_outputs])
        if streak.possible < streak.too_long or streak.is_waiting:
            return None
        return Repeat("fail" if streak.certain >= streak.too_long else "abstain", tuple(streak.round))


def _extend(streaks: list[Streak], call: Call, likeness: Likeness) -> Repeat | None:
    """The longest period's finding, unless a shorter one has a finding here or explains it, as AB does ABAB."""
    *of_shorter, found = (streak.add(call, likeness) for streak in streaks)
    if found is None or any(of_shorter):
        return None
    *shorter, longest = streaks
    lengths = (streak.certain if found.verdict == "fail" else streak.possible for streak in shorter)
    return found if max(lengths) < longest.too_long else None


class Cycles:
    """Each period has its own rows, so a call that stays open holds back only the calls that may repeat it."""

    def __init__(self, times: int, longest: int) -> None:
        self._times = times
        self._recent: deque[_Step] = deque(maxlen=2 * longest)
        self._unanswered: dict[Call, _Step] = {}
        # By period: how many of the latest calls may repeat the one that far back, and their row.
        self._repeating = dict.fromkeys(range(2, longest + 1), 0)
        self._rows: dict[int, _CyclicRow] = {}

    def called(self, call: Call) -> None:
        recent, repeating, rows = self._recent, self._repeating, self._rows
        step = self._unanswered[call] = _Step(call)
        recent.append(step)
        for period, count in repeating.items():
            if period < len(recent) and step.may_repeat(recent[-1 - period]):
                repeating[period] = count + 1
                if period in rows:
                    rows[period].add(step)
                elif count + 2 == period:  # one call short of a second round
                    row = rows[period] = _CyclicRow(self._times, period)
                    for earlier in islice(recent, len(recent) - (2 * period - 1), None):
                        row.add(earlier)
            elif count:
                repeating[period] = 0
                rows.pop(period, None)

    def answered(self, result: Result) -> list[Repeats]:
        step = self._unanswered.pop(result.call)
        step.result = result
        rows, step.rows = step.rows, []
        return [repeats for row in rows for repeats in row.advance()]

    def would_repeat(self, call: Call, hides_outputs: bool) -> Iterator[Repeat]:
        asked = _Step(call)
        return filter(None, (self._rows[period].would_repeat(asked, hides_outputs) for period in sorted(self._rows)))
