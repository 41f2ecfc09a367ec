"""A whole run held in memory, for `show`, suites, the HTML report and custom rules."""

from collections.abc import Callable, Sequence
from math import inf

from tracecheck.trace.events import Call, Event, Result, RunStep
from tracecheck.trace.follower import Follower
from tracecheck.trace.run import RunState

_ALL_TYPES = frozenset(Event.__subclasses__())


class Timeline:
    """`events` has all that came after the start. `steps` has what happened, so no result for an unanswered call."""

    __slots__ = ("_limit", "_results", "events", "run", "stops_short")

    def __init__(self, run: RunState, limit: float = inf) -> None:
        self.run = run
        self.stops_short = False
        self._limit = limit
        self.events: list[Event] = []
        self._results: dict[int, Result] = {}

    def add(self, event: Event) -> None:
        if len(self.events) >= self._limit:
            self.stops_short = True
            return
        self.events.append(event)
        if type(event) is Result:
            self._results[event.call.index] = event

    @property
    def steps(self) -> list[RunStep]:
        steps = (event for event in self.events if isinstance(event, RunStep))
        return [step for step in steps if not isinstance(step, Result) or step.answered]

    def result_of(self, call: Call) -> Result | None:
        """None only while the run is open, or if the timeline stops short."""
        return self._results.get(call.index)

    def lacks_answer(self, call: Call) -> bool:
        result = self.result_of(call)
        return result is not None and not result.answered


class TimelineFollower(Follower):
    def __init__(self, take: Callable[[Timeline], None], run: RunState) -> None:
        super().__init__(run)
        self._timeline = Timeline(run)
        self._take = take

    def follow(self, events: Sequence[Event]) -> None:
        for event in self.run.follow(events, _ALL_TYPES):
            self._timeline.add(event)

    def close(self) -> None:
        self._take(self._timeline)
