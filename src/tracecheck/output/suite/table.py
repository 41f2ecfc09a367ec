"""A suite's report for people."""

from tracecheck.output.common.page import Layout, Page, Span
from tracecheck.output.suite.wording import (
    ITEMS_EXPLAINED,
    KS_SHOWN,
    failure_title,
    item_rate,
    judge_summary,
    problems,
    rate_sentence,
    verdict_sentence,
)
from tracecheck.suites.report import ItemReport, SuiteReport

ROWS_SHOWN = 60


def render(report: SuiteReport, layout: Layout) -> str:
    page = Page(layout)
    with_findings = sorted(
        (item for item in report.items if item.failures), key=lambda item: not item.is_below(report.min_pass_rate)
    )
    explained = with_findings if layout.show_all else with_findings[:ITEMS_EXPLAINED]
    for item in explained:
        _add_item(page, item, report)
    page.left_out(len(with_findings) - len(explained), "more item")
    if report.items:
        _add_rows(page, report)
    if report.pass_rate is not None:
        page.gap()
        page.paragraph(rate_sentence(report))
        ks = list(report.pass_hat_k)[: None if layout.show_all else KS_SHOWN]
        if len(ks) > 1:
            figures = (("pass@k (any of k)", report.pass_at_k), ("pass^k (all of k)", report.pass_hat_k))
            page.table(("k", *ks), ([name, *(f"{by_k[k]:.3f}" for k in ks)] for name, by_k in figures))
    page.problems(problems(report.warnings), "warning")
    page.problems(problems(report.errors), "error", cap=bool(report.items))
    page.verdict(report.verdict, verdict_sentence(report))
    return page.text()


def _add_item(page: Page, item: ItemReport, report: SuiteReport) -> None:
    page.gap()
    style = "bold red" if item.is_below(report.min_pass_rate) else "bold yellow"
    page.paragraph(f"{item.name} ({item.passed:,} of {item.samples:,} passed)", label=(f"item[{item.id}]", style))
    for failure in item.failures:
        page.line(failure_title(failure), indent=2)
        page.line((failure.place, "cyan"), indent=4)
        page.paragraph(failure.message, 4)


def _add_rows(page: Page, report: SuiteReport) -> None:
    items = report.items
    if len(items) > ROWS_SHOWN and not page.layout.show_all:
        items = sorted(items, key=lambda item: item.rate)[:ROWS_SHOWN]
    page.gap()
    page.table(("item", "", "passed", "rate", "behaviours"), (_row(item, report) for item in items), left=2)
    page.left_out(len(report.items) - len(items), "better item")
    judged = [item for item in items if item.judge]
    if judged:
        page.gap()
        page.table(("item", "judge, from 1 to 5"), ([item.id, judge_summary(item)] for item in judged), left=2)


def _row(item: ItemReport, report: SuiteReport) -> list[Span]:
    state = f"{item.crashed:,} crashed" if item.crashed else "flaky" if item.flaky else ""
    rate = item_rate(item)
    style = "bold red" if item.is_below(report.min_pass_rate) else "green"
    return [item.id, (state, "yellow"), f"{item.passed:,}/{item.samples:,}", (rate, style), f"{len(item.behaviours):,}"]
