"""Tells a drop in pass rates from the noise of sampling.

If the agent is unchanged, an item's passes are as likely to be any of its old and new samples as any other,
whatever its pass rate and sample counts. Both tests ask how often such a deal leaves the new samples so few passes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

# Old passed, old samples, new passed, new samples.
PairCounts = tuple[int, int, int, int]
# Tails below this are cut off, which keeps a suite of thousands of items quick.
_NEGLIGIBLE = 1e-22


@dataclass(frozen=True, slots=True)
class Significance:
    """`item_p` is already corrected for the number of items, so each p-value is held against half of alpha."""

    suite_p: float
    suite_significant: bool
    item_p: dict[str, float]
    significant_items: frozenset[str]


def significant_drops(pairs: Mapping[str, PairCounts], alpha: float) -> Significance:
    """An unchanged agent has a chance of at most `alpha` that anything is found significant."""
    corrected = {pair: min(float(_fisher_p(pair) * len(pairs)), 1.0) for pair in set(pairs.values())}
    item_p = {item: corrected[pair] for item, pair in pairs.items()}
    suite_p = _stratified_p(pairs.values())
    return Significance(
        suite_p=suite_p,
        suite_significant=suite_p <= alpha / 2,
        item_p=item_p,
        significant_items=frozenset(item for item, p in item_p.items() if p <= alpha / 2),
    )


def _deals(pair: PairCounts) -> list[int]:
    """In how many ways the new samples can hold 0, 1, 2, … of the item's passes."""
    old_passed, old_samples, new_passed, new_samples = pair
    passed = old_passed + new_passed
    return [math.comb(new_samples, k) * math.comb(old_samples, passed - k) for k in range(min(passed, new_samples) + 1)]


def _fisher_p(pair: PairCounts) -> Fraction:
    _, _, new_passed, _ = pair
    deals = _deals(pair)
    return Fraction(sum(deals[: new_passed + 1]), sum(deals))


def _stratified_p(pairs: Iterable[PairCounts]) -> float:
    """The exact Cochran-Mantel-Haenszel test: the chance of so few new passes in all, each item dealt on its own."""
    # `chances[at_observed]` is the chance of just as many new passes as the items so far had.
    chances, at_observed = [1.0], 0
    # Sorted, so that the order of the items cannot change the rounding.
    for pair, items in sorted(Counter(pairs).items()):
        _, _, new_passed, _ = pair
        deals = _deals(pair)
        total = sum(deals)
        impossible, item_chances = _without_tails([ways / total for ways in deals])
        for _ in range(items if len(item_chances) > 1 else 0):
            cut, chances = _without_tails(_convolve(chances, item_chances))
            at_observed += new_passed - impossible - cut
    p = math.fsum(chances[: max(at_observed + 1, 0)])
    # Rounded, so that a p-value of just half of alpha counts as that.
    return float(f"{p:.10g}")


def _convolve(long: Sequence[float], short: Sequence[float]) -> list[float]:
    sums = [0.0] * (len(long) + len(short) - 1)
    for shift, weight in enumerate(short):
        span = slice(shift, shift + len(long))
        sums[span] = [so_far + weight * chance for so_far, chance in zip(sums[span], long, strict=True)]
    return sums


def _without_tails(chances: list[float]) -> tuple[int, list[float]]:
    """How many were cut from the start, and those that are left."""
    start, end = 0, len(chances)
    while chances[start] < _NEGLIGIBLE:
        start += 1
    while chances[end - 1] < _NEGLIGIBLE:
        end -= 1
    return start, chances[start:end]
