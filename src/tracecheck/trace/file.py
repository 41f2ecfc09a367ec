"""The runs of the file that is being read. Their events gather here until the reader has returned."""

from itertools import islice
from typing import Any

from tracecheck._util.fields import MISSING
from tracecheck._util.values import compact
from tracecheck.trace.events import Event, Start, Stretch
from tracecheck.trace.faults import FileFaults, RecordingOptions
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import UNREAD_REMEDY, Recorder
from tracecheck.trace.skipping import SkippingRecorder
from tracecheck.trace.unread import KnownKeys, sightings

OPEN_RUNS_A_TURN = 100


class _NoMoreEvents(list[Event]):
    def append(self, event: Event) -> None:
        raise RuntimeError("a reader added to a run that it had closed")


_CLOSED = _NoMoreEvents()


class TraceFile(FileFaults):
    """One file being read: its runs, and the events that wait to be followed."""

    def __init__(self, name: str, options: RecordingOptions) -> None:
        super().__init__(name, options)
        self.runs = 0
        self._open_runs: dict[Recorder, None] = {}
        self._closed: list[Stretch] = []
        self._times_put_off = 0

    def open_run(self, at: Origin, name: Any = None, meta: Any = None) -> Recorder:
        self.runs = position = self.runs + 1
        if self.options.run_name:
            name = self._name_in(at, meta) or name
        name = None if name is None or name == "" else str(name)
        label = str(position) if name is None else self.quote.text(name)
        start = Start(
            at.without_line_text(), position, name, label, self.input_format, meta if type(meta) is dict else {}
        )
        run = (SkippingRecorder if self.options.skip_denied else Recorder)(self, start, self._note_closed)
        self._open_runs[run] = None
        for aspect, reason in self.conventions.lacks.items():
            run.lacks(aspect, reason, self.conventions.remedy)
        return run

    def _name_in(self, at: Origin, meta: Any) -> str | None:
        values = [field.get(meta) for field in self.options.run_name]
        for field, value in zip(self.options.run_name, values, strict=True):
            if value is MISSING or value is None:
                self.warn(at.line, f"[input] run_name: a run has no {field} at its start, and keeps its own name")
                return None
        return "/".join(value if type(value) is str else compact(value) for value in values)

    def unread(self, at: Origin, name: Any, record: Any) -> None:
        """A record of an unknown type, which may belong to any open run. With none open, a step in it is an error."""
        if name in self.options.ignore_types:
            return
        found = sightings(record)
        if found and not self._open_runs:
            cause = f"a record of the type {self.quote.value(str(name), length=60)} holds what looks like {found[0]}"
            self.error(at.line, f"{cause}, and belongs to no {self.input_format} run. {UNREAD_REMEDY}")
        elif not self._open_runs:
            self.skip(name)
        for run in self._open_runs if found else islice(reversed(self._open_runs), 1):
            run.unread(at, name, record)

    def account(self, at: Origin, record: Any, known: KnownKeys) -> None:
        """For a record that may come before any run."""
        if not known.covers(record):
            for pointer, key, value in known.others(record):
                if self._open_runs:
                    next(reversed(self._open_runs)).unread_key(at.inside(pointer), key, value, known.part_of(record))
                elif sightings({key: value}):
                    self.unread(at, key, {key: value})

    def lacks_end_marker(self, run: Recorder, marker: str) -> None:
        """For an agent's stream, which always has one unless it was cut off."""
        self.doubt(run.last.line, f"this stream lacks its closing {marker}, so it may have been cut off")

    def events_so_far(self) -> list[Event]:
        """All that have not been taken yet."""
        return [
            event
            for events in (*(part[1] for part in self._closed), *(run.events for run in self._open_runs))
            for event in events
        ]

    def _note_closed(self, run: Recorder) -> None:
        del self._open_runs[run]
        self._closed.append((run.start, run.events))
        run.events = _CLOSED

    def take_events(self, *, at_once: bool = False) -> list[Stretch]:
        """What was recorded since last time, the runs that closed first.

        Where very many runs are open, their events are taken less often, so that looking for them stays cheap.
        """
        stretches, self._closed = self._closed, []
        self._times_put_off += 1
        if at_once or self._times_put_off * OPEN_RUNS_A_TURN >= len(self._open_runs):
            for run in self._open_runs:
                if run.events:
                    stretches.append(run.take_events())
            self._times_put_off = 0
        return stretches

    def close_open_runs(self) -> None:
        """A run that its reader left open may lack events that were still held back."""
        for run in list(self._open_runs):
            for aspect in CONTENT:
                run.lacks(aspect, "its reader did not finish it")
            run.close(ended=False)
