"""Shares a page's room out among runs: all their steps for the first, an outline for some more, and facts for all.

What a run gets depends only on the runs before it that have findings, listed or not. A part of a check knows of fewer
such runs, so it keeps at least what one process would have, and merging it takes away the rest.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from tracecheck._util.text import Quoter
from tracecheck.actions.vocabulary import Vocabulary
from tracecheck.engine.details.places import StepPlaces
from tracecheck.engine.details.steps import steps_of
from tracecheck.engine.details.watched import WatchedRun
from tracecheck.report.detail import RunDetail, RunSteps
from tracecheck.report.findings import Finding
from tracecheck.rules.hit import Hit

MAX_WHOLE_RUNS = 1000
MAX_CHARACTERS = 40_000_000
MAX_OUTLINES = 200


class RunRank(NamedTuple):
    blocks: bool
    fails: bool


class RoomUsed(NamedTuple):
    runs: int = 0
    size: int = 0

    def plus(self, other: "RoomUsed") -> "RoomUsed":
        return RoomUsed(self.runs + other.runs, self.size + other.size)

    @property
    def has_room(self) -> bool:
        return self.runs < MAX_WHOLE_RUNS and self.size < MAX_CHARACTERS

    def allows(self, steps: RunSteps | None, *, is_example: bool = False) -> RunSteps | None:
        """What is left of the next run's steps. An example of a rule is listed however late it comes."""
        if steps is None or self.has_room:
            return steps
        return steps.outline() if is_example or self.runs < MAX_OUTLINES else None


UsedByRank = dict[RunRank, RoomUsed]


class _Candidate(Struct):
    detail: RunDetail
    rank: RunRank
    size: int
    # By the earlier runs of its rank.
    used_before: RoomUsed


class Candidates(Struct):
    """The listed runs in their order. Each rank has a whole page's room, since any may turn out the highest."""

    runs: list[_Candidate] = field(default_factory=list)
    used: UsedByRank = field(default_factory=dict)

    def shift(self, lines: int) -> None:
        for detail in (run.detail for run in self.runs):
            if detail.steps is not None:
                detail.steps = replace(detail.steps, lines_before=detail.steps.lines_before + lines)


class Details:
    def __init__(self, quote: Quoter, vocabulary: Vocabulary) -> None:
        self.candidates = Candidates()
        # No more than what the earlier parts of the check have used. It only saves work.
        self.used_elsewhere: UsedByRank = {}
        self._quote = quote
        self._vocabulary = vocabulary

    def add(
        self,
        run: WatchedRun,
        hits: Sequence[tuple[str, Hit]],
        listed: Sequence[tuple[Hit, Finding]],
        group: str | None,
        *,
        blocks: bool,
        is_example: bool,
    ) -> None:
        """`hits` has all of the run's, each with its rule's id."""
        rank = RunRank(blocks, any(hit.verdict == "fail" for _, hit in hits))
        before = self.candidates.used.get(rank, RoomUsed())
        used = before.plus(self.used_elsewhere.get(rank, RoomUsed()))
        steps, size = None, 0
        if listed or used.has_room:
            places = StepPlaces(run, self._quote)
            if used.has_room or is_example or used.runs < MAX_OUTLINES:
                steps, size = steps_of(places, hits, self._quote, self._vocabulary)
            if listed:
                findings = tuple(places.placed(hit, finding) for hit, finding in listed)
                steps = used.allows(steps, is_example=is_example)
                detail = RunDetail(findings, len(hits), run.facts(self._quote), steps, group)
                self.candidates.runs.append(_Candidate(detail, rank, size, before))
        self.candidates.used[rank] = before.plus(RoomUsed(1, size))

    def merge(self, later: Candidates, listed: Container[int], examples: Container[int]) -> None:
        """Findings go by their `id`."""
        used = self.candidates.used
        for run in later.runs:
            detail = run.detail
            detail.findings = tuple(placed for placed in detail.findings if id(placed.finding) in listed)
            if detail.findings:
                run.used_before = run.used_before.plus(used.get(run.rank, RoomUsed()))
                is_example = any(id(placed.finding) in examples for placed in detail.findings)
                detail.steps = run.used_before.allows(detail.steps, is_example=is_example)
                self.candidates.runs.append(run)
        for rank, more in later.used.items():
            used[rank] = more.plus(used.get(rank, RoomUsed()))

    def chosen(self) -> list[RunDetail]:
        """The runs that block come first, and failures before abstains."""
        runs, used = sorted(self.candidates.runs, key=lambda run: run.rank, reverse=True), RoomUsed()
        for run in runs:
            steps = run.detail.steps = used.allows(run.detail.steps)
            used = used.plus(RoomUsed(1, 0 if steps is None else run.size))
        return [run.detail for run in runs]
