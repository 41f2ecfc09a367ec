"""Keeps the steps of runs with findings, for an output that shows them."""

from typing import Any

from tracecheck.report.detail import MAX_DETAILED_RUNS, MAX_HELD_EVENTS, RunDetail, detail_of
from tracecheck.report.report import Finding
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Event, Timeline


class _FirstEvents(list[Event]):
    def append(self, event: Event) -> None:
        if len(self) < MAX_HELD_EVENTS:
            super().append(event)


class BoundedTimeline(Timeline):
    def __init__(self, config: Any, run: Run) -> None:
        super().__init__(config, run)
        self.events = _FirstEvents()


class Details:
    """The first runs that block, and then, if there is room, the first that do not."""

    def __init__(self) -> None:
        self._blocking: list[RunDetail] = []
        self._others: list[RunDetail] = []

    def add(self, run: Run, events: list[Event], findings: list[Finding]) -> None:
        kept = self._blocking if any(finding.blocking for finding in findings) else self._others
        if len(kept) < MAX_DETAILED_RUNS:
            kept.append(detail_of(run, events, findings))

    def chosen(self) -> list[RunDetail]:
        return [*self._blocking, *self._others][:MAX_DETAILED_RUNS]
