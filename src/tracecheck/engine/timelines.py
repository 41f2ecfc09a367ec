"""Runs held whole, and handed over in the order in which they open."""

from collections.abc import Callable, Sequence
from functools import partial

from tracecheck.formats.options import ReadOptions
from tracecheck.formats.read import read_source
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.trace.timeline import Timeline, TimelineFollower


def read_timelines(
    sources: Sequence[Source], options: ReadOptions, diagnostics: Diagnostics, take: Callable[[Timeline], None]
) -> None:
    waiting: dict[int, Timeline] = {}
    due = 1

    def closed(timeline: Timeline) -> None:
        nonlocal due
        waiting[timeline.run.start.position] = timeline
        while due in waiting:
            take(waiting.pop(due))
            due += 1

    for source in sources:
        due = 1
        read_source(source, options, partial(TimelineFollower, closed), diagnostics)
