"""Matches calls with the entries of a `calls` rule as they stream by.

A set of entries is a bit mask, and a call is *bound* if the rule does not let it go without an entry of its own.
"""

from collections.abc import Iterator
from copy import copy
from typing import Self

from tracecheck.trace.events import Call


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Matching:
    """A maximum bipartite matching, grown one call at a time. It holds at most one call an entry."""

    def __init__(self, size: int) -> None:
        self.free = (1 << size) - 1
        self.held: dict[int, tuple[Call, int]] = {}
        # Entries from which no path leads to a free one. None ever will, so they are searched only once.
        self._stuck = 0

    def add(self, call: Call, meets: int) -> bool:
        """Give the call an entry, moving other calls if need be. False if the matching cannot grow by it."""
        if not meets & ~self._stuck:
            return False
        seen = self._stuck
        came_from: dict[int, int | None] = {}
        queue: list[int | None] = [None]
        for source in queue:
            reach = (meets if source is None else self.held[source][1]) & ~seen
            if reach & self.free:
                entry = next(members(reach & self.free))
                self.free ^= 1 << entry
                while source is not None:
                    self.held[entry] = self.held[source]
                    entry, source = source, came_from[source]
                self.held[entry] = (call, meets)
                return True
            seen |= reach
            for entry in members(reach):
                came_from[entry] = source
                queue.append(entry)
        self._stuck = seen
        return False

    def fork(self) -> Self:
        other = copy(self)
        other.held = dict(self.held)
        return other


class AnyOrder:
    """If one matching covers the entries and another the bound calls, a third covers both (Mendelsohn and Dulmage)."""

    def __init__(self, size: int) -> None:
        self._all = Matching(size)
        self._bound = Matching(size)
        self.extra: Call | None = None

    @property
    def unmet(self) -> int:
        return self._all.free

    def add(self, call: Call, meets: int, bound: bool) -> bool:
        """Whether the call met one more entry."""
        if bound and not self._bound.add(call, meets):
            self.extra = self.extra or call
        return self._all.add(call, meets)

    def fork(self) -> Self:
        other = copy(self)
        other._all, other._bound = self._all.fork(), self._bound.fork()
        return other


class InOrder:
    """Follows every way of pairing at once, since a bound call may need an entry that an earlier call could take."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._prefixes = 1  # bit n: the calls so far can meet just the first n entries
        self.extra: Call | None = None

    @property
    def unmet(self) -> int:
        return (1 << self._size) - (1 << self._prefixes.bit_length() - 1)

    def add(self, call: Call, meets: int, bound: bool) -> bool:
        """Whether the call met one more entry."""
        before = self._prefixes
        advanced = (before & meets) << 1
        if not bound:
            self._prefixes |= advanced
        elif advanced:
            self._prefixes = advanced
        else:
            self.extra = self.extra or call
        return advanced.bit_length() > before.bit_length()

    def fork(self) -> Self:
        return copy(self)


Pairing = AnyOrder | InOrder
