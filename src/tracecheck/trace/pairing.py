"""Calls that wait for their results. Ids repeat in real logs, so a result takes the oldest call with its id."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import Any

from tracecheck.trace.events import Call


class OpenCalls:
    """Most calls are answered before the next one starts, so only the others are indexed."""

    __slots__ = ("_by_id", "_earlier", "_latest")

    def __init__(self) -> None:
        self._latest: Call | None = None
        self._earlier: OrderedDict[Call, None] = OrderedDict()
        self._by_id: dict[Any, deque[Call]] = {}

    def add(self, call: Call) -> None:
        if self._latest is not None:
            self._index_latest()
        self._latest = call

    def take(self, wanted: Any) -> Call | None:
        """Remove the oldest call with this id; with None, the oldest of all; with a Call, that one."""
        call = self._latest
        if call is not None and (wanted is call or (not self._earlier and wanted == call.id)):
            self._latest = None
            return call
        self._index_latest()
        if wanted is None:
            call = next(iter(self._earlier), None)
        elif type(wanted) is Call:
            call = wanted if wanted in self._earlier else None
        else:
            same_id = self._by_id.get(_key(wanted))
            call = same_id[0] if same_id else None
        if call is not None:
            del self._earlier[call]
            if (key := _key(call.id)) is not None:
                self._by_id[key].remove(call)
                if not self._by_id[key]:
                    del self._by_id[key]
        return call

    def holds(self, call: Call) -> bool:
        return call is self._latest or call in self._earlier

    def __contains__(self, call_id: Any) -> bool:
        return (self._latest is not None and self._latest.id == call_id) or _key(call_id) in self._by_id

    def __iter__(self) -> Iterator[Call]:
        self._index_latest()
        return iter(self._earlier)

    def __bool__(self) -> bool:
        return self._latest is not None or bool(self._earlier)

    def _index_latest(self) -> None:
        call, self._latest = self._latest, None
        if call is not None:
            self._earlier[call] = None
            if call.id is not None:
                self._by_id.setdefault(_key(call.id), deque()).append(call)


def _key(call_id: Any) -> Any:
    return repr(call_id) if isinstance(call_id, list | dict) else call_id
