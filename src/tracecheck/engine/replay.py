"""Hands over each run whole, in the order in which the runs open."""

from collections.abc import Callable, Sequence

from tracecheck.model.dispatch import Dispatch, Watch
from tracecheck.model.log import Log
from tracecheck.model.run import Run
from tracecheck.model.timeline import Event, Timeline
from tracecheck.model.trace import ReadOptions
from tracecheck.readers.read import read_source
from tracecheck.readers.sources import Source


def replay_runs(
    sources: Sequence[Source], options: ReadOptions, log: Log, take: Callable[[Run, list[Event]], None]
) -> None:
    waiting: dict[int, tuple[Run, list[Event]]] = {}
    due = 1

    def closed(run: Run) -> None:
        nonlocal due
        waiting[run.position] = (run, (run.observers[0] or run.start(0)).events)
        while due in waiting:
            take(*waiting.pop(due))
            due += 1

    dispatch = Dispatch([Watch(Timeline)], closed)
    for source in sources:
        due = 1
        read_source(source, options, dispatch, log)
        for position in sorted(waiting):
            take(*waiting.pop(position))
