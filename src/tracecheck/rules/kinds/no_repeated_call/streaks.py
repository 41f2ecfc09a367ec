"""How long a sequence of calls has been repeating, where parts of a call may not be known."""

from collections import deque
from copy import copy
from typing import NamedTuple

from tracecheck._util.values import canonical
from tracecheck.actions.labels import only_waits
from tracecheck.report.findings import Verdict
from tracecheck.trace.events import Call, Result


class Likeness(NamedTuple):
    """What calls must share to repeat. None is not known."""

    tool: str
    args: str | None
    ok: bool | None = None
    output: str | None = None


class Repeat(NamedTuple):
    """`calls` are those of the latest round, and `first` began the streak."""

    verdict: Verdict
    calls: tuple[Call, ...]
    first: Call | None = None


# Many things come in twos: with an absent output taken as empty, and as not recorded. Index by whether it is hidden.
Repeats = tuple[Repeat | None, Repeat | None]


def likenesses(result: Result, args: str | None) -> tuple[Likeness, Likeness]:
    output = result.output
    likeness = Likeness(
        result.call.tool,
        args,
        result.ok if isinstance(result.ok, bool) else None,
        canonical("" if output is None else output) if result.answered else None,
    )
    return likeness, likeness._replace(output=None) if output is None else likeness


class Streak:
    """How many of the latest calls surely repeat every `period` calls, and how many may. `too_long` is a finding."""

    __slots__ = ("_first", "_known", "_length", "certain", "possible", "round", "too_long")

    def __init__(self, times: int, period: int = 1) -> None:
        self.too_long = times * period
        self.certain = self.possible = self._length = 0
        self.round: deque[Call] = deque(maxlen=period)
        self._first: Call | None = None
        # For each part of each call of a round, its latest known value and the length at that call.
        self._known: list[tuple[object, int]] = [(None, 0)] * (len(Likeness._fields) * period)

    def add(self, call: Call, likeness: Likeness, *, may_yet_match: bool = False) -> Repeat | None:
        """With `may_yet_match`, the call is still open, and its result is taken to repeat."""
        was_possible = self.possible >= self.too_long
        start = self._length * len(likeness) % len(self._known)
        self._length += 1
        self.possible += 1
        for index, part in enumerate(likeness, start):
            if part is not None:
                known, length = self._known[index]
                if part != known and length:
                    self.possible = min(self.possible, self._length - length)
                self._known[index] = part, self._length
        is_known = likeness.args is not None if may_yet_match else None not in likeness
        self.certain = min(self.certain + 1, self.possible) if is_known else 0
        self.round.append(call)
        if 0 < self.certain <= len(self.round):
            self._first = self.round[-self.certain]
        is_certain = self.certain == self.too_long
        if not (is_certain or (self.possible >= self.too_long and not was_possible)) or self.is_waiting:
            return None
        return Repeat("fail", tuple(self.round), self._first) if is_certain else Repeat("abstain", tuple(self.round))

    @property
    def is_waiting(self) -> bool:
        """A long job may be silent for many waits. Only waits that fail are a loop."""
        return all(map(only_waits, self.round)) and not any(known is False for known, _ in self._known)

    def copy(self) -> "Streak":
        other = copy(self)
        other.round, other._known = self.round.copy(), self._known.copy()
        return other
