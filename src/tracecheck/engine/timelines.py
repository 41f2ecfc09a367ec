"""Runs held whole, and handed over in the order in which they open."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from tracecheck.formats.options import ReadOptions
from tracecheck.formats.read import read_source
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.trace.content import content_of
from tracecheck.trace.timeline import Timeline, TimelineFollower

Take = Callable[[Timeline], None]


def read_timelines(sources: Sequence[Source], options: ReadOptions, diagnostics: Diagnostics, take: Take) -> None:
    """Where secrets are sought, `options.quote` knows all of them before the first run is handed over."""
    if not options.quote.seeks_secrets:
        _read(sources, options, diagnostics, take)
        return
    secrets = diagnostics.secrets
    # What cannot be read twice, such as a pipe, is held in memory.
    held: dict[int, tuple[list[Timeline], Diagnostics]] = {}

    def search(kept: list[Timeline] | None, timeline: Timeline) -> None:
        secrets.update(options.quote.secrets_in(list(map(content_of, (timeline.run.start, *timeline.events)))))
        if kept is not None:
            kept.append(timeline)

    for index, source in enumerate(sources):
        if not source.can_be_reopened:
            held[index] = [], Diagnostics()
        kept, problems = held.get(index) or (None, Diagnostics())
        _read([source], options, problems, partial(search, kept))
    options.quote.know(secrets)

    def hand_over(timeline: Timeline) -> None:
        run = timeline.run
        if run.start.name is not None:
            run.start = replace(run.start, label=options.quote.text(run.start.name))
        take(timeline)

    for index, source in enumerate(sources):
        if index in held:
            timelines, problems = held.pop(index)
            diagnostics.merge(problems)
            for timeline in timelines:
                hand_over(timeline)
        else:
            _read([source], options, diagnostics, hand_over)


def _read(sources: Sequence[Source], options: ReadOptions, diagnostics: Diagnostics, take: Take) -> None:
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
