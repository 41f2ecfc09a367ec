"""A comparison of two suite reports as JSON. Its shape is public."""

from fractions import Fraction
from typing import Any

from tracecheck.output.common.json_text import dump, problem_documents
from tracecheck.output.comparison import wording
from tracecheck.suites.changes import MAX_EXCLUDED_SHARE, Change, Comparison
from tracecheck.suites.report import Failure

VERSION = 1


def render(comparison: Comparison) -> str:
    noise, test = comparison.noise, comparison.noise.significance
    return dump(
        {
            "version": VERSION,
            "verdict": comparison.verdict,
            "baseline_suite": comparison.old_suite,
            "current_suite": comparison.new_suite,
            "headline": _headline_document(comparison),
            "noise": {
                "controls": noise.controls,
                "alpha": noise.alpha,
                "suite_p_value": test.suite_p if test else None,
                "suite_significant": test.suite_significant if test else None,
            },
            "excluded": [
                {"item": one.item, "reason": one.reason, "parts": list(one.parts), "blocking": one.blocking}
                for one in comparison.excluded
            ],
            "changes": [_change_document(change) for change in comparison.changes],
            "errors": problem_documents(comparison.errors),
            "warnings": problem_documents(comparison.warnings),
        }
    )


def _headline_document(comparison: Comparison) -> dict[str, Any]:
    counts = {
        "items_compared": len(comparison.pairs),
        "items_excluded": comparison.items_excluded,
        "excluded_share": float(comparison.excluded_share),
        "unverified_pairings": len(comparison.unverified),
    }
    if comparison.withheld:
        return {"withheld": {"reason": comparison.withheld, "max_excluded_share": float(MAX_EXCLUDED_SHARE), **counts}}
    before, after = comparison.pass_rates
    rates = {"baseline_pass_rate": before, "current_pass_rate": after, "pass_rate_delta": after - before}
    return {"measured": {**{key: float(rate) for key, rate in rates.items()}, **counts}}


def _change_document(change: Change) -> dict[str, Any]:
    return {
        "item": change.item,
        "kind": change.kind,
        "blocking": change.blocking,
        "before": _number(change.before),
        "after": _number(change.after),
        "against_noise": change.against_noise,
        "floor": _number(change.floor),
        "p_value": change.p_value,
        "criterion": change.criterion,
        "parts": list(change.parts),
        "newly_failing": [failure.id for failure in change.newly_failing],
        "failures": [_failure_document(failure) for _, failure in wording.worse_rules(change)],
    }


def _failure_document(failure: Failure) -> dict[str, Any]:
    return {
        "id": failure.id,
        "rule": failure.rule,
        "verdict": failure.verdict,
        "samples": failure.samples,
        "file": failure.file,
        "line": failure.line,
        "pointer": failure.pointer,
        "run": failure.run,
        "message": failure.message,
    }


def _number(value: Fraction | None) -> float | None:
    return None if value is None else float(value)
