"""The words of a comparison, which the table and the Markdown share."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from tracecheck._util.text import counted
from tracecheck.suites.changes import MAX_EXCLUDED_SHARE, Change, Comparison, Exclusion, Kind
from tracecheck.suites.report import Failure, ItemReport

# In the order in which they are shown.
LABELS: dict[Kind, str] = {
    "deterministic_regression": "regression",
    "removed": "removed",
    "new_failure": "new failure",
    "deterministic_improvement": "improvement",
    "judge_drift": "judge drift",
    "derived_input": "derived input changed",
    "added": "added",
}


def by_importance(comparison: Comparison) -> list[Change]:
    def rank(change: Change) -> tuple[bool, int, Fraction]:
        return not change.blocking, list(LABELS).index(change.kind), (change.after or 0) - (change.before or Fraction())

    return sorted(comparison.changes, key=rank)


def movement(change: Change) -> str:
    if change.criterion is not None:
        return " → ".join(f"{float(score):.2f}" for score in (change.before, change.after) if score is not None)
    return " → ".join(_passed(item) for item in (change.old, change.new) if item is not None) + " passed"


def remark(change: Change) -> str:
    words = [change.criterion or "", ", ".join(change.parts)]
    if change.against_noise != "unmeasured":
        words.append("within noise" if change.against_noise == "within_noise" else "beyond noise")
    if change.floor is not None:
        words.append(f"floor {float(change.floor):.2f}" if change.criterion else f"floor {_points(change.floor)}")
    if change.p_value is not None:
        only_together = change.blocking and not change.significant_alone
        words.append("as part of the suite's drop" if only_together else f"corrected p = {change.p_value:.2g}")
    if change.kind == "removed" and change.blocking:
        words.append("--allow-removed accepts this")
    return ", ".join(filter(None, words))


def worse_rules(change: Change) -> Iterator[tuple[str, Failure]]:
    for failure in change.newly_failing:
        yield "newly failing" if failure.verdict == "fail" else "newly abstaining", failure
    for failure in change.failing_more:
        yield "failing more often" if failure.verdict == "fail" else "abstaining more often", failure


def exclusion_label(exclusion: Exclusion) -> str:
    return "corpus defect" if exclusion.blocking else "pairing broken"


def exclusion_cause(exclusion: Exclusion) -> str:
    return f"its {'recorded ' * exclusion.blocking}{', '.join(exclusion.parts)} changed, so it is not compared"


def summary(comparison: Comparison) -> Iterator[str]:
    """Sentences with no text from the reports in them."""
    if comparison.errors:
        return
    paired = counted(len(comparison.pairs) + comparison.items_excluded, "paired item")
    yield f"{len(comparison.pairs):,} of {paired} compared, {comparison.items_excluded:,} excluded."
    if comparison.withheld == "nothing_compared":
        yield "No headline figure: no item could be compared."
    elif comparison.withheld:
        share, limit = float(comparison.excluded_share), float(MAX_EXCLUDED_SHARE)
        yield f"No headline figure: {share:.1%} of the paired items were excluded, and the limit is {limit:.0%}."
    else:
        before, after = comparison.pass_rates
        move = (
            f"{'up' if after > before else 'down'} {_points(abs(after - before))}" if after != before else "no change"
        )
        yield f"Pass rate: {float(before):.1%} → {float(after):.1%} ({move})."
    yield from _noise_summary(comparison)


def _noise_summary(comparison: Comparison) -> Iterator[str]:
    noise = comparison.noise
    if noise.controls:
        yield f"Noise floors for {counted(len(noise.floors), 'item')}, from {noise.controls} control runs."
    if test := noise.significance:
        drop = "a significant drop" if test.suite_significant else "no significant drop"
        alone = counted(len(test.significant_items), "item")
        yield f"At alpha {noise.alpha:g}: {drop} over the suite (p = {test.suite_p:.2g}); {alone} significant alone."
    elif not noise.controls and any(change.kind == "deterministic_regression" for change in comparison.changes):
        yield "Noise was not measured, so every drop blocks; see --alpha and --control."


def verdict_sentence(comparison: Comparison) -> str:
    if comparison.errors:
        return f"could not compare ({counted(len(comparison.errors), 'error')})"
    changes = Counter((change.kind, change.blocking) for change in comparison.changes)
    reasons = Counter(exclusion.reason for exclusion in comparison.excluded)
    causes = _counts(
        (changes["deterministic_regression", True], "regression"),
        (reasons["recorded_part_changed"], "corpus defect"),
        (changes["removed", True], "removed item"),
    )
    if comparison.withheld:
        causes.append("no headline figure")
    let_through = _counts(
        (changes["deterministic_regression", False], "drop"),
        (changes["new_failure", False], "new failure"),
        (reasons["pairing_broken"], "edited item"),
        (changes["removed", False], "removed item"),
    )
    clean = "no regression beyond noise" if changes["deterministic_regression", False] else "no regression"
    sentence = ", ".join(causes) or f"{clean} in {counted(len(comparison.pairs), 'item')}"
    return f"{sentence}; {', '.join(let_through)} let through" if let_through else sentence


def _counts(*counts: tuple[int, str]) -> list[str]:
    return [counted(count, noun) for count, noun in counts if count]


def _passed(item: ItemReport) -> str:
    return f"{item.passed}/{item.samples}"


def _points(share: Fraction) -> str:
    return f"{float(share * 100):.3g} point{'s' if share * 100 != 1 else ''}"
