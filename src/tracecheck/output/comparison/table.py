"""A comparison of two suite reports, as a table and as JSON. The JSON's shape is public."""

from fractions import Fraction
from typing import Any

from tracecheck._util.text import counted
from tracecheck.output.check.json_format import dump, problem_documents
from tracecheck.output.common.page import Look, Page
from tracecheck.output.comparison import wording
from tracecheck.suites.comparison import MAX_EXCLUDED_SHARE, Change, Comparison
from tracecheck.suites.report import Failure

VERSION = 1
ROWS_SHOWN = 20
RULES_SHOWN = 3


def render_table(comparison: Comparison, look: Look) -> str:
    page = Page(look)
    rows = None if look.show_all else ROWS_SHOWN
    for change in wording.by_importance(comparison)[:rows]:
        _add_change(page, change)
    _add_rest(page, len(comparison.changes), rows, "more change")
    if comparison.excluded:
        page.gap()
    for exclusion in sorted(comparison.excluded, key=lambda one: not one.blocking)[:rows]:
        label = f"{wording.exclusion_label(exclusion)}[{exclusion.item}]"
        page.paragraph(
            wording.exclusion_cause(exclusion), label=(label, "bold red" if exclusion.blocking else "bold yellow")
        )
    _add_rest(page, len(comparison.excluded), rows, "more exclusion")
    page.problems(comparison.warnings, "warning")
    page.problems(comparison.errors, "error")
    page.gap()
    if not comparison.errors:
        page.line((f"{comparison.old_suite} → {comparison.new_suite}", "bold"))
    for sentence in wording.summary(comparison):
        page.paragraph(sentence)
    verdict = f"{comparison.verdict.upper()}:", "bold red" if comparison.exit_code else "bold green"
    page.paragraph(wording.verdict_sentence(comparison), label=verdict)
    return page.text()


def _add_change(page: Page, change: Change) -> None:
    colour = "red" if change.blocking else "green" if change.kind == "deterministic_improvement" else "yellow"
    page.paragraph(
        "; ".join(filter(None, (wording.movement(change), wording.remark(change)))),
        label=(f"{wording.LABELS[change.kind]}[{change.item}]", f"bold {colour}"),
    )
    rules = list(wording.worse_rules(change))
    cap = None if page.look.show_all else RULES_SHOWN
    for how, failure in rules[:cap]:
        page.paragraph(f"{how}: {failure.id}, in {counted(failure.samples, 'sample')}", 2)
        within = "  ".join(filter(None, (failure.pointer, f"run {failure.run}")))
        page.line((f"{failure.file}:{failure.exact_line or failure.line}", "cyan"), "  ", (within, "dim"), indent=4)
        page.paragraph(failure.message, 4)
    _add_rest(page, len(rules), cap, "more rule", indent=2)


def _add_rest(page: Page, total: int, cap: int | None, noun: str, indent: int = 0) -> None:
    if cap is not None and total > cap:
        page.line((f"… and {counted(total - cap, noun)}; --all shows them", "dim"), indent=indent)


def render_json(comparison: Comparison) -> str:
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
