"""Keys that look like steps, in a log whose next records may well record those same steps."""

from typing import Any

from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import AlreadyRead, sightings

_MOST_KEPT = 1000


class Announced:
    """Such a key is a gap only if the records up to the next model turn do not repeat it."""

    def __init__(self) -> None:
        self.by_run: dict[Recorder, tuple[list[tuple[Origin, str, Any]], list[Any]]] = {}

    def add(self, run: Recorder, at: Origin, key: str, value: Any, read: Any) -> None:
        self.by_run.setdefault(run, ([], []))[0].append((at, key, value))
        self.note_read(run, read)

    def note_read(self, run: Recorder, read: Any) -> None:
        if run in self.by_run:
            records = self.by_run[run][1]
            records.append(read)
            if len(records) > _MOST_KEPT:
                self.settle(run)

    def settle(self, run: Recorder) -> None:
        keys, records = self.by_run.pop(run, ((), ()))
        read = AlreadyRead(records)
        for at, key, value in keys:
            if sightings({key: value}, read):
                run.unread_key(at, key, value, read)
