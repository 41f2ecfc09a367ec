"""Tells a real move from noise: by what unchanged runs did, by a test of significance, or by both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from tracecheck._util.text import Quoter, counted
from tracecheck.report.diagnostics import Problem
from tracecheck.suites.report import ItemReport, SuiteReport
from tracecheck.suites.significance import Significance, significant_drops

AgainstNoise = Literal["within_noise", "exceeds_noise", "unmeasured"]
Pair = tuple[ItemReport, ItemReport]
ITEMS_NAMED = 3


@dataclass(frozen=True, slots=True)
class Floor:
    """How far one item's pass rate and judge scores moved between runs of the same code."""

    pass_rate: Fraction
    scores: Mapping[str, Fraction]


@dataclass(frozen=True, slots=True)
class Noise:
    controls: int = 0
    floors: Mapping[str, Floor] = field(default_factory=dict)
    alpha: float | None = None
    significance: Significance | None = None
    warnings: Sequence[Problem] = ()

    def floor(self, item_id: str, criterion: str | None = None) -> Fraction | None:
        if (floor := self.floors.get(item_id)) is None:
            return None
        return floor.pass_rate if criterion is None else floor.scores.get(criterion)

    def weigh_drop(self, item_id: str, drop: Fraction) -> AgainstNoise:
        """With a floor and a test, a drop must clear both."""
        by_floor = against_floor(drop, self.floor(item_id))
        if by_floor == "within_noise" or (test := self.significance) is None:
            return by_floor
        return "exceeds_noise" if test.suite_significant or item_id in test.significant_items else "within_noise"


def against_floor(move: Fraction, floor: Fraction | None) -> AgainstNoise:
    if floor is None:
        return "unmeasured"
    return "within_noise" if abs(move) <= floor else "exceeds_noise"


def scores_of(item: ItemReport) -> dict[str, Fraction]:
    """The decimals as they were written, so that 4.15 - 3.9 is exactly a quarter."""
    return {grade.criterion: Fraction(str(grade.score)) for grade in item.judge if grade.score is not None}


def about_items(item_ids: Sequence[str], message: str) -> list[Problem]:
    """One warning for all of these items, or none."""
    names = ", ".join(map(Quoter().value, item_ids[:ITEMS_NAMED])) + (", …" if len(item_ids) > ITEMS_NAMED else "")
    return [Problem(f"{counted(len(item_ids), 'item')} ({names}): {message}")] if item_ids else []


def measure_noise(pairs: Sequence[Pair], controls: Sequence[SuiteReport], alpha: float | None) -> Noise:
    floors, warnings = _measure_floors(pairs, controls) if controls else ({}, [])
    counts = {new.id: (old.passed, old.samples, new.passed, new.samples) for old, new in pairs}
    significance = significant_drops(counts, alpha) if alpha is not None and pairs else None
    return Noise(len(controls), floors, alpha, significance, warnings)


def _measure_floors(pairs: Sequence[Pair], controls: Sequence[SuiteReport]) -> tuple[dict[str, Floor], list[Problem]]:
    runs_by_id: dict[str, list[ItemReport]] = {}
    for control in controls:
        for item in control.items:
            runs_by_id.setdefault(item.id, []).append(item)
    floors: dict[str, Floor] = {}
    absent, different, unverified, coarse = [], [], [], []
    for old, new in pairs:
        runs = runs_by_id.get(new.id, [])
        # Controls ran the same code, so even derived parts must agree among them.
        alike = max(([run for run in runs if _may_be_same(run, side)] for side in (old, new)), key=len)
        if len(runs) < 2:
            absent.append(new.id)
        elif len(alike) < 2 or len({_digests(run) for run in alike if run.fingerprint.parts}) > 1:
            different.append(new.id)
        else:
            floors[new.id] = _floor_of(alike)
            if not all(run.fingerprint.parts for run in alike):
                unverified.append(new.id)
            if min(run.samples for run in alike) < min(old.samples, new.samples):
                coarse.append(new.id)
    return floors, [
        *about_items(absent, "no noise floor, since fewer than two controls have the item"),
        *about_items(different, "no noise floor, since the controls ran another version of the item"),
        *about_items(unverified, "a control has no fingerprint, so it may have run another version of the item"),
        *about_items(coarse, "a control has fewer samples than the compared runs, so the floor may be too high"),
    ]


def _digests(item: ItemReport) -> frozenset[tuple[str, str]]:
    return frozenset((part.part, part.digest) for part in item.fingerprint.parts)


def _may_be_same(one: ItemReport, other: ItemReport) -> bool:
    return not (one.fingerprint.parts and other.fingerprint.parts) or _digests(one) == _digests(other)


def _floor_of(runs: Sequence[ItemReport]) -> Floor:
    rates = [run.rate for run in runs]
    scores: dict[str, list[Fraction]] = {}
    for run in runs:
        for criterion, score in scores_of(run).items():
            scores.setdefault(criterion, []).append(score)
    spreads = {criterion: max(seen) - min(seen) for criterion, seen in scores.items() if len(seen) > 1}
    return Floor(max(rates) - min(rates), spreads)
