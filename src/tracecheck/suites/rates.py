"""Pass rates over items, each given as (passed, samples)."""

from collections.abc import Sequence
from fractions import Fraction
from math import comb, sqrt
from statistics import NormalDist, mean

Counts = Sequence[tuple[int, int]]
LARGEST_K = 64
_Z = NormalDist().inv_cdf(0.975)


def pass_rate(counts: Counts) -> float:
    return sum(passed for passed, _ in counts) / sum(samples for _, samples in counts)


def pass_hat_k(counts: Counts) -> dict[str, float]:
    """The chance that all of k samples of an item pass."""
    return {str(k): _mean_share(counts, k) for k in _ks(counts)}


def pass_at_k(counts: Counts) -> dict[str, float]:
    """The chance that at least one of k samples of an item passes."""
    failures = [(samples - passed, samples) for passed, samples in counts]
    return {str(k): round(1 - _mean_share(failures, k), 6) for k in _ks(counts)}


def interval(counts: Counts) -> list[float]:
    """A 95% Wilson interval. Samples of one item are alike, so it rests on their effective number."""
    rate, size = pass_rate(counts), _effective_size(counts)
    spread = _Z * sqrt(rate * (1 - rate) / size + (_Z / size) ** 2 / 4)
    return [
        round(min(max((rate + _Z**2 / (2 * size) + sign * spread) / (1 + _Z**2 / size), 0.0), 1.0), 4)
        for sign in (-1, 1)
    ]


def _effective_size(counts: Counts) -> float:
    items, total, rate = len(counts), sum(samples for _, samples in counts), pass_rate(counts)
    if items == 1:
        return total
    if rate in (0, 1):
        return items
    variance = items / (items - 1) * sum((passed - rate * samples) ** 2 for passed, samples in counts) / total**2
    return min(max(rate * (1 - rate) / variance, items), total) if variance else total


def _ks(counts: Counts) -> range:
    return range(1, min(LARGEST_K, *(samples for _, samples in counts)) + 1)


def _mean_share(counts: Counts, k: int) -> float:
    return round(float(mean(Fraction(comb(hits, k), comb(samples, k)) for hits, samples in counts)), 6)
