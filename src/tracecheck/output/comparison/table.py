"""A comparison of two suite reports, for people."""

from tracecheck._util.text import counted
from tracecheck.output.common.page import Layout, Page
from tracecheck.output.comparison import wording
from tracecheck.suites.changes import Change, Comparison

ROWS_SHOWN = 20
RULES_SHOWN = 3


def render(comparison: Comparison, layout: Layout) -> str:
    page = Page(layout)
    rows = None if layout.show_all else ROWS_SHOWN
    changes = wording.by_importance(comparison)[:rows]
    for change in changes:
        _add_change(page, change)
    page.left_out(len(comparison.changes) - len(changes), "more change")
    if comparison.excluded:
        page.gap()
    excluded = sorted(comparison.excluded, key=lambda one: not one.blocking)[:rows]
    for exclusion in excluded:
        label = f"{wording.exclusion_label(exclusion)}[{exclusion.item}]"
        page.paragraph(
            wording.exclusion_cause(exclusion), label=(label, "bold red" if exclusion.blocking else "bold yellow")
        )
    page.left_out(len(comparison.excluded) - len(excluded), "more exclusion")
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
    shown = rules if page.layout.show_all else rules[:RULES_SHOWN]
    for how, failure in shown:
        page.paragraph(f"{how}: {failure.id}, in {counted(failure.samples, 'sample')}", 2)
        within = "  ".join(filter(None, (failure.pointer, f"run {failure.run}")))
        page.line((f"{failure.file}:{failure.exact_line or failure.line}", "cyan"), "  ", (within, "dim"), indent=4)
        page.paragraph(failure.message, 4)
    page.left_out(len(rules) - len(shown), "more rule", indent=2)
