"""Calls that wait for their results. Ids repeat in real logs, so a result takes the oldest call with its id."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import Any

from tracecheck.trace.events import Call


class OpenCalls:
    __slots__ = ("_by_id", "_in_order")

    def __init__(self) -> None:
        self._in_order: OrderedDict[Call, None] = OrderedDict()
        self._by_id: dict[Any, deque[Call]] = {}

    def add(self, call: Call) -> None:
        if isinstance(call.id, list | dict):
            call.id = repr(call.id)
        self._in_order[call] = None
        if call.id is not None:
            self._by_id.setdefault(call.id, deque()).append(call)

    def take(self, wanted: Any) -> Call | None:
        """Remove the oldest call with this id; with None, the oldest of all; with a Call, that one."""
        if wanted is None:
            call = next(iter(self._in_order), None)
        elif type(wanted) is Call:
            call = wanted if wanted in self._in_order else None
        else:
            same_id = self._by_id.get(repr(wanted) if isinstance(wanted, list | dict) else wanted)
            call = same_id[0] if same_id else None
        if call is not None:
            del self._in_order[call]
            if call.id is not None:
                self._by_id[call.id].remove(call)
                if not self._by_id[call.id]:
                    del self._by_id[call.id]
        return call

    def __contains__(self, call_id: Any) -> bool:
        return call_id in self._by_id

    def __iter__(self) -> Iterator[Call]:
        return iter(self._in_order)

    def __len__(self) -> int:
        return len(self._in_order)
