"""Leaves denied calls out of a run, for `[input] skip_denied`."""

from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from tracecheck.trace.events import Call, Event, Result, Start, Stretch, Turn
from tracecheck.trace.faults import FileFaults
from tracecheck.trace.recorder import Recorder

MOST_HELD = 5_000
_TOO_LATE = f"a call was denied more than {MOST_HELD:,} events after it was made, so skip_denied did not leave it out"


class SkippingRecorder(Recorder):
    """Events wait behind a call until its result shows whether it stays. Readers still count every call."""

    __slots__ = ("_denied", "_held", "_renumbered", "_skipped", "_tell_closed")

    def __init__(self, file: FileFaults, start: Start, on_close: Callable[[Recorder], None]) -> None:
        super().__init__(file, start, self._release_all)
        self._tell_closed = on_close
        self._held: deque[Event] = deque()
        self._denied: set[Call] = set()
        self._renumbered: dict[Call, Call] = {}  # the calls that were let through, until their results follow
        self._skipped = 0

    def take_events(self) -> Stretch:
        start, events = super().take_events()
        return start, self._release(events, MOST_HELD)

    def _release_all(self, _: Recorder) -> None:
        self.events = self._release(self.events, 0)
        self._tell_closed(self)

    def _release(self, events: list[Event], most_held: int) -> list[Event]:
        for event in events:
            if type(event) is Result and event.denied:
                if event.call in self._renumbered:
                    self.file.warn(event.at.line, _TOO_LATE)
                else:
                    self._denied.add(event.call)
        held, released = self._held, []
        held.extend(events)
        while held and not (type(held[0]) is Call and self._open.holds(held[0]) and len(held) <= most_held):
            if (kept := self._as_kept(held.popleft())) is not None:
                released.append(kept)
        return released

    def _as_kept(self, event: Event) -> Event | None:
        if type(event) is Call:
            if event in self._denied:
                self._skipped += 1
                return None
            call = self._renumbered[event] = replace(event, index=event.index - self._skipped)
            return call
        if type(event) is Result:
            if event.call in self._denied:
                self._denied.remove(event.call)
                return None
            return replace(event, call=self._renumbered.pop(event.call))
        return replace(event, calls_before=event.calls_before - self._skipped) if type(event) is Turn else event
