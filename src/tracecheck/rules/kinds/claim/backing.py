"""The calls that back a claim."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import takewhile
from operator import attrgetter
from typing import Generic, TypeVar

from msgspec import Struct

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.evidence import evidence
from tracecheck.predicates.pick import Pick
from tracecheck.predicates.scope import Scope
from tracecheck.predicates.selector import Selector
from tracecheck.trace.events import Call, Result

C = TypeVar("C")


class Backing:
    """Which of some calls is the last that `by` selects, and how it ended. Results may come in any order."""

    __slots__ = ("_by", "_doubtful", "_scope", "last")

    def __init__(self, by: Selector, scope: Scope) -> None:
        self._by = by
        self._scope = scope
        self.last: tuple[Result, Pick] | None = None
        self._doubtful: dict[Truth, tuple[Pick, Unknown]] = {}  # the latest that may be selected, by outcome

    def add(self, result: Result) -> None:
        if not self._is_later(result.call):
            return
        for pick in self._by.picks(result.call, result.ok, self._scope):
            if pick.selected is True:
                self.last = result, pick
            elif pick.selected is not False:
                earlier = self._doubtful.get(pick.ok)
                if earlier is None or earlier[0].precedes(pick):
                    self._doubtful[pick.ok] = (pick, pick.selected)

    def take_over(self, later: "Backing") -> None:
        """Move here what another knows of calls that all come after these."""
        self.last, later.last = later.last or self.last, None
        self._doubtful.update(later._doubtful)
        later._doubtful.clear()

    def awaits(self, call: Call) -> bool:
        """Whether the result of this open call could change anything."""
        return self._is_later(call) and self._by.may_select(call, self._scope)

    @property
    def holds(self) -> bool:
        return self.last is not None and self.last[1].ok is True and self.doubt is None

    @property
    def doubt(self) -> tuple[Call, Unknown] | None:
        """A call that may be the last, with another outcome; or the last itself, if its outcome is not known."""
        last = self.last and self.last[1]
        ok = last is not None and last.ok
        for outcome, (pick, why) in self._doubtful.items():
            if outcome != ok and (last is None or last.precedes(pick)):
                return pick.call, why
        return (last.call, ok) if last is not None and isinstance(ok, Unknown) else None

    @property
    def lack(self) -> str:
        """Why it does not hold, where there is no doubt."""
        if self.last is None:
            return f"the run has no {self._by.description}"
        pick = self.last[1]
        return f"{evidence(self._by, pick.call, self._scope, pick)} failed"

    def _is_later(self, call: Call) -> bool:
        return self.last is None or call.index > self.last[0].call.index


class _HeldClaim(Struct, Generic[C]):
    """A claim, with the calls between the claim before it and the `end`."""

    claim: C
    end: int
    backing: Backing
    awaited: set[Call]


class Ledger(Generic[C]):
    """Gives each claim the backing of the calls before it, once those that were still running have their outcomes."""

    def __init__(self, by: Selector, scope: Scope) -> None:
        self._by, self._scope = by, scope
        self._held: list[_HeldClaim[C]] = []
        self._told = 0
        # The calls up to the last claim that was told; from the last that is held to the mark; and from the mark on.
        self._settled, self._before, self._after = (Backing(by, scope) for _ in range(3))
        self._start = self._mark = 0

    def mark(self, calls_before: int) -> None:
        """Something was said after this many calls, which may turn out to be a claim."""
        if calls_before > self._mark:
            self._mark = calls_before
            self._before.take_over(self._after)

    def hold(self, claim: C) -> None:
        """A claim was made at the mark."""
        backing, self._before = self._before, Backing(self._by, self._scope)
        awaited = set()
        if self._mark > self._start:
            recent = takewhile(lambda call: call.index >= self._start, reversed(self._scope.run.open_calls.values()))
            awaited = {call for call in recent if call.index < self._mark and backing.awaits(call)}
        self._held.append(_HeldClaim(claim, self._mark, backing, awaited))
        self._start = self._mark

    def add(self, result: Result) -> None:
        index = result.call.index
        if index >= self._start:
            (self._after if index >= self._mark else self._before).add(result)
            return
        position = bisect_right(self._held, index, self._told, key=attrgetter("end"))
        if position < len(self._held) and result.call in (held := self._held[position]).awaited:
            held.awaited.remove(result.call)
            held.backing.add(result)

    def due(self) -> Iterator[tuple[C, Backing]]:
        """Claims in their order. Each backing is good until the next is asked for."""
        while self._told < len(self._held) and not (held := self._held[self._told]).awaited:
            self._told += 1
            self._settled.take_over(held.backing)
            yield held.claim, self._settled
        if 2 * self._told > len(self._held):
            del self._held[: self._told]
            self._told = 0
