"""Which steps of a run its findings point at."""

from collections import Counter
from functools import cached_property
from hashlib import sha256

from tracecheck._util.text import Quoter
from tracecheck._util.values import canonical
from tracecheck.report.detail import PlacedFinding
from tracecheck.report.findings import Finding
from tracecheck.rules.hit import Hit
from tracecheck.trace.content import content_of
from tracecheck.trace.events import Call, Result, RunStep, Turn
from tracecheck.trace.origin import Place
from tracecheck.trace.timeline import Timeline

# Too short to give away a secret that no pattern matches.
_MARK_LENGTH = 6


class StepPlaces:
    """Steps are numbered from 1."""

    def __init__(self, timeline: Timeline, quote: Quoter) -> None:
        self.timeline = timeline
        self.steps = steps = timeline.steps
        self._quote = quote
        self._numbers: dict[tuple[str, int, str], list[int]] = {}
        for number, step in enumerate(steps, 1):
            here = self._numbers.setdefault((step.at.file, step.at.line, step.at.pointer), [])
            if here and _is_blank_turn(steps[here[-1] - 1]):  # it is only the wrapper of the call that shares its place
                here.pop()
            here.append(number)
        run = timeline.run
        start = run.start
        self._run_mark = "" if start.name is not None else _mark(quote.redact([run.opening, start.meta]))

    def at(self, place: Place) -> tuple[int, ...]:
        """The steps at this place, or else at the nearest one that contains it."""
        pointer = place.pointer
        while pointer and (place.file, place.line, pointer) not in self._numbers:
            pointer = pointer.rpartition("/")[0]
        return tuple(self._numbers.get((place.file, place.line, pointer), ()))

    def of(self, hit: Hit) -> tuple[int, ...]:
        """A run's first step may be at the run's own place, and is not at fault for that."""
        return () if hit.is_at_run else self.at(hit.place)

    def related_to(self, hit: Hit) -> tuple[int, ...]:
        return tuple(number for _, place in hit.related for number in self.at(place))

    def placed(self, hit: Hit, finding: Finding) -> PlacedFinding:
        numbers = self.of(hit)
        own = self._what_sets_apart(numbers[0]) if numbers and not hit.is_on_whole_run else None
        return PlacedFinding(finding, _mark([self._run_mark, self._quote.redact(own)]), numbers, self.related_to(hit))

    def _what_sets_apart(self, number: int) -> object:
        """A call's tool and arguments are in the identity of its finding already."""
        step = self.steps[number - 1]
        own = [step.at.time, _id_of(step) if isinstance(step, Call) else content_of(step)]
        return [*own, self._twins_before[number - 1]]

    @cached_property
    def _twins_before(self) -> list[int]:
        """Counted among all steps, so that a finding does not take the mark of one that a baseline now leaves out."""
        seen: Counter[object] = Counter()
        twins = []
        for step in self.steps:
            call = [step.tool, _id_of(step)] if isinstance(step, Call) else None
            key = type(step), canonical([step.at.time, call, content_of(step)])
            twins.append(seen[key])
            seen[key] += 1
        return twins


def call_of(step: RunStep) -> Call | None:
    return step.call if isinstance(step, Result) else step if isinstance(step, Call) else None


def _id_of(call: Call) -> str | None:
    return call.id if type(call.id) is str else None


def _is_blank_turn(turn: RunStep) -> bool:
    return isinstance(turn, Turn) and not (turn.text or turn.input_tokens or turn.output_tokens)


def _mark(value: object) -> str:
    return sha256(canonical(value).encode(errors="replace")).hexdigest()[:_MARK_LENGTH]
