"""Joins two suite reports on their items' ids, and says what changed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from tracecheck._util.text import Quoter
from tracecheck.report.diagnostics import Problem
from tracecheck.suites.changes import Change, Comparison, Exclusion, Reason
from tracecheck.suites.noise import Noise, Pair, about_items, against_floor, measure_noise, scores_of
from tracecheck.suites.report import PARTS, Failure, ItemReport, Part, SuiteReport
from tracecheck.suites.stored import UnusableReportError, open_report, shown_name

JUDGE_TOLERANCE = Fraction(1, 4)
_REASONS: tuple[Reason, ...] = ("recorded_part_changed", "pairing_broken")


def compare_files(
    old: str, new: str, controls: Sequence[str] = (), *, alpha: float | None = None, allow_removed: bool = False
) -> Comparison:
    errors = []
    if len(controls) == 1:
        errors.append(Problem("give --control at least twice: noise is the difference between runs of the same code"))
    reports = {}
    for path in dict.fromkeys((old, new, *controls)):  # a pipe can be read only once
        try:
            reports[path] = open_report(path)
        except UnusableReportError as error:
            errors += error.problems
    if errors:
        return Comparison(errors=errors)
    comparison = _compare(reports[old], reports[new], [reports[path] for path in controls], alpha, allow_removed)
    strangers = [
        Problem(f"this control is a run of another suite, {Quoter().value(report.suite)}", shown_name(path))
        for path, report in reports.items()
        if report.suite not in (comparison.old_suite, comparison.new_suite)
    ]
    return replace(comparison, warnings=[*strangers, *_doubts(comparison), *comparison.noise.warnings])


def _compare(
    old: SuiteReport, new: SuiteReport, controls: Sequence[SuiteReport], alpha: float | None, allow_removed: bool
) -> Comparison:
    old_items, new_ids = {item.id: item for item in old.items}, {item.id for item in new.items}
    pairs: dict[str, Pair] = {}
    excluded: list[Exclusion] = []
    for item in new.items:
        if item.id in old_items:
            changed = _changed_parts(old_items[item.id], item)
            if exclusions := [Exclusion(item.id, reason, changed[reason]) for reason in _REASONS if reason in changed]:
                excluded += exclusions
            else:
                pairs[item.id] = old_items[item.id], item
    noise = measure_noise(list(pairs.values()), controls, alpha)
    changes: list[Change] = []
    for item in new.items:
        if item.id in pairs:
            changes += _changes_of(*pairs[item.id], noise)
        elif item.id not in old_items:
            changes.append(Change(item.id, "added", None, item, None, item.rate))
    changes += [
        Change(item.id, "removed", item, None, item.rate, None, blocking=not allow_removed)
        for item in old.items
        if item.id not in new_ids
    ]
    return Comparison(old.suite, new.suite, list(pairs.values()), changes, excluded, noise)


def _changed_parts(old: ItemReport, new: ItemReport) -> dict[str, list[Part]]:
    """The parts whose digests differ, by what the difference means."""
    before, after = ({part.part: part for part in item.fingerprint.parts} for item in (old, new))
    changed: dict[str, list[Part]] = {}
    for part in PARTS if before and after else ():
        sides = before.get(part), after.get(part)
        if len({side.digest if side else None for side in sides}) == 1:
            continue
        origins = {side.provenance if side else "authored" for side in sides}
        if "recorded" in origins:
            meaning = "recorded_part_changed"
        else:
            meaning = "derived_input" if origins == {"derived"} else "pairing_broken"
        changed.setdefault(meaning, []).append(part)
    return changed


def _changes_of(old: ItemReport, new: ItemReport, noise: Noise) -> Iterator[Change]:
    plain = Change(new.id, "derived_input", old, new, old.rate, new.rate)
    newly_failing, failing_more = _worse_rules(old, new)
    move, floor = new.rate - old.rate, noise.floor(new.id)
    if move < 0:
        weight, test = noise.weigh_drop(new.id, move), noise.significance
        yield replace(
            plain,
            kind="deterministic_regression",
            blocking=weight != "within_noise",
            against_noise=weight,
            floor=floor,
            p_value=test.item_p[new.id] if test else None,
            significant_alone=test is not None and new.id in test.significant_items,
            newly_failing=newly_failing,
            failing_more=failing_more,
        )
    elif move > 0:
        yield replace(
            plain,
            kind="deterministic_improvement",
            against_noise=against_floor(move, floor),
            floor=floor,
            newly_failing=newly_failing,
        )
    elif newly_failing:
        yield replace(plain, kind="new_failure", newly_failing=newly_failing)
    if derived := _changed_parts(old, new).get("derived_input"):
        yield replace(plain, parts=derived)
    yield from _judge_drifts(old, new, noise)


def _worse_rules(old: ItemReport, new: ItemReport) -> tuple[list[Failure], list[Failure]]:
    """The rules that failed no sample before, and those that now fail a larger share of them."""
    before = {(one.id, one.verdict): Fraction(one.samples, old.samples) for one in old.failures if one.blocking}
    newly_failing, failing_more = [], []
    for failure in new.failures:
        share = before.get((failure.id, failure.verdict))
        if failure.blocking and share is None:
            newly_failing.append(failure)
        elif failure.blocking and share is not None and Fraction(failure.samples, new.samples) > share:
            failing_more.append(failure)
    return newly_failing, failing_more


def _judge_drifts(old: ItemReport, new: ItemReport, noise: Noise) -> Iterator[Change]:
    earlier = scores_of(old)
    for criterion, after in scores_of(new).items():
        before = earlier.get(criterion)
        if before is not None and abs(after - before) > JUDGE_TOLERANCE:
            floor = noise.floor(new.id, criterion)
            weight = against_floor(after - before, floor)
            yield Change(
                new.id, "judge_drift", old, new, before, after, against_noise=weight, floor=floor, criterion=criterion
            )


def _doubts(comparison: Comparison) -> list[Problem]:
    pairs = comparison.pairs
    return [
        *about_items(comparison.unverified, "the pairing was not checked, since a report has no fingerprint"),
        *about_items(
            [new.id for old, new in pairs if old.samples != new.samples],
            "the two runs have different numbers of samples, which can move the pooled pass rate",
        ),
        *about_items(
            [new.id for old, new in pairs if scores_of(old).keys() != scores_of(new).keys()],
            "a judge criterion has a score in only one report, so its drift is unknown",
        ),
    ]
