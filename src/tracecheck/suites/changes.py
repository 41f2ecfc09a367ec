"""What a comparison of two suite reports found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from tracecheck.report.diagnostics import Problem
from tracecheck.suites.noise import AgainstNoise, Noise, Pair
from tracecheck.suites.report import Failure, ItemReport, Part

MAX_EXCLUDED_SHARE = Fraction(1, 10)
Kind = Literal[
    "deterministic_regression",
    "deterministic_improvement",
    "new_failure",
    "derived_input",
    "judge_drift",
    "added",
    "removed",
]
Reason = Literal["recorded_part_changed", "pairing_broken"]
Withheld = Literal["errors", "nothing_compared", "too_many_excluded"]


@dataclass(frozen=True, slots=True)
class Change:
    """`before` and `after` are pass rates, or the scores of `criterion`."""

    item: str
    kind: Kind
    old: ItemReport | None
    new: ItemReport | None
    before: Fraction | None
    after: Fraction | None
    blocking: bool = False
    against_noise: AgainstNoise = "unmeasured"
    floor: Fraction | None = None
    p_value: float | None = None
    significant_alone: bool = False
    newly_failing: Sequence[Failure] = ()
    failing_more: Sequence[Failure] = ()
    parts: Sequence[Part] = ()
    criterion: str | None = None


@dataclass(frozen=True, slots=True)
class Exclusion:
    item: str
    reason: Reason
    parts: Sequence[Part]

    @property
    def blocking(self) -> bool:
        return self.reason == "recorded_part_changed"


@dataclass(frozen=True, slots=True)
class Comparison:
    old_suite: str | None = None
    new_suite: str | None = None
    pairs: Sequence[Pair] = ()
    changes: Sequence[Change] = ()
    excluded: Sequence[Exclusion] = ()
    noise: Noise = field(default_factory=Noise)
    errors: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()

    @property
    def items_excluded(self) -> int:
        return len({exclusion.item for exclusion in self.excluded})

    @property
    def excluded_share(self) -> Fraction:
        return Fraction(self.items_excluded, len(self.pairs) + self.items_excluded or 1)

    @property
    def unverified(self) -> list[str]:
        return [new.id for old, new in self.pairs if not (old.fingerprint.parts and new.fingerprint.parts)]

    @property
    def withheld(self) -> Withheld | None:
        if self.errors:
            return "errors"
        if not self.pairs:
            return "nothing_compared"
        return "too_many_excluded" if self.excluded_share > MAX_EXCLUDED_SHARE else None

    @property
    def pass_rates(self) -> tuple[Fraction, Fraction]:
        """Before and after, pooled over the compared items. Only for a headline that is not withheld."""
        before, after = (
            Fraction(sum(item.passed for item in side), sum(item.samples for item in side))
            for side in zip(*self.pairs, strict=True)
        )
        return before, after

    @property
    def exit_code(self) -> int:
        if self.errors:
            return 2
        blocked = any(change.blocking for change in self.changes) or any(one.blocking for one in self.excluded)
        return int(blocked or self.withheld is not None)

    @property
    def verdict(self) -> str:
        return ("pass", "fail", "error")[self.exit_code]
