"""A suite's report as a table, and as the JSON that people commit."""

from fractions import Fraction

from tracecheck._util.text import counted
from tracecheck.output.check.json_format import dump
from tracecheck.output.common.page import Look, Page, Span
from tracecheck.report.diagnostics import Problem
from tracecheck.suites.report import Failure, ItemReport, Note, SuiteReport

ITEMS_EXPLAINED = 8
ROWS_SHOWN = 60
KS_SHOWN = 6


def render_json(report: SuiteReport) -> str:
    return dump(report.model_dump())


def render_table(report: SuiteReport, look: Look) -> str:
    page = Page(look)
    with_findings = sorted(
        (item for item in report.items if item.failures), key=lambda item: not is_below(item, report)
    )
    explained = with_findings if look.show_all else with_findings[:ITEMS_EXPLAINED]
    for item in explained:
        _add_item(page, item, report)
    if len(explained) < len(with_findings):
        page.line((f"… and {counted(len(with_findings) - len(explained), 'more item')}; --all shows them", "dim"))
    if report.items:
        _add_rows(page, report)
    if report.pass_rate is not None:
        page.gap()
        page.paragraph(rate_sentence(report))
        ks = list(report.pass_hat_k)[: None if look.show_all else KS_SHOWN]
        if len(ks) > 1:
            figures = (("pass@k (any of k)", report.pass_at_k), ("pass^k (all of k)", report.pass_hat_k))
            page.table(("k", *ks), ([name, *(f"{by_k[k]:.3f}" for k in ks)] for name, by_k in figures))
    page.problems(problems(report.warnings), "warning")
    page.problems(problems(report.errors), "error", cap=bool(report.items))
    page.gap()
    style = "bold green" if report.verdict == "pass" else "bold red"
    page.line((f"{report.verdict.upper()}:", style), " ", verdict_sentence(report))
    return page.text()


def is_below(item: ItemReport, report: SuiteReport) -> bool:
    return item.samples > 0 and item.rate < Fraction(str(report.min_pass_rate))


def rate_sentence(report: SuiteReport) -> str:
    low, high = report.pass_rate_interval or (0, 1)
    samples = counted(sum(item.samples for item in report.items), "sample")
    return f"pass rate {report.pass_rate:.1%} over {samples} (95% interval {low:.1%} to {high:.1%})"


def verdict_sentence(report: SuiteReport) -> str:
    items, bar = counted(len(report.items), "item"), f"a pass rate of {report.min_pass_rate * 100:g}%"
    below = sum(is_below(item, report) for item in report.items)
    parts = [f"could not check everything ({counted(len(report.errors), 'error')})"] if report.errors else []
    if below or not report.errors:
        parts.append(f"{below:,} of {items} below {bar}" if below else f"{items} at or above {bar}")
    if flaky := sum(item.flaky for item in report.items):
        parts.append(f"{flaky:,} flaky")
    failures = (failure for item in report.items for failure in item.failures)
    if abstains := sum(
        failure.samples for failure in failures if failure.verdict == "abstain" and not failure.blocking
    ):
        parts.append(f"{counted(abstains, 'abstain')} let through")
    return "; ".join(parts)


def failure_title(failure: Failure) -> str:
    word = "abstained" if failure.verdict == "abstain" else "failed" if failure.blocking else "warned"
    return f"{failure.id} {word} in {counted(failure.samples, 'sample')}"


def failure_place(failure: Failure) -> str:
    return f"{failure.file}:{failure.exact_line or failure.line} {failure.pointer}".rstrip()


def judge_summary(item: ItemReport) -> str:
    return ", ".join(f"{c.criterion} {'?' if c.score is None else f'{c.score:.1f}'}" for c in item.judge)


def problems(notes: list[Note]) -> list[Problem]:
    return [Problem(note.message, note.file, note.line) for note in notes]


def _add_item(page: Page, item: ItemReport, report: SuiteReport) -> None:
    page.gap()
    style = "bold red" if is_below(item, report) else "bold yellow"
    page.paragraph(f"{item.name} ({item.passed:,} of {item.samples:,} passed)", label=(f"item[{item.id}]", style))
    for failure in item.failures:
        page.line(failure_title(failure), indent=2)
        page.line((failure_place(failure), "cyan"), indent=4)
        page.paragraph(failure.message, 4)


def _add_rows(page: Page, report: SuiteReport) -> None:
    items = report.items
    if len(items) > ROWS_SHOWN and not page.look.show_all:
        items = sorted(items, key=lambda item: item.rate)[:ROWS_SHOWN]
    page.gap()
    page.table(("item", "", "passed", "rate", "behaviours"), (_row(item, report) for item in items), left=2)
    if len(items) < len(report.items):
        page.line((f"… and {counted(len(report.items) - len(items), 'better item')}; --all shows them", "dim"))
    judged = [item for item in items if item.judge]
    if judged:
        page.gap()
        page.table(("item", "judge, from 1 to 5"), ([item.id, judge_summary(item)] for item in judged), left=2)


def _row(item: ItemReport, report: SuiteReport) -> list[Span]:
    state = f"{item.crashed:,} crashed" if item.crashed else "flaky" if item.flaky else ""
    rate = "?" if item.pass_rate is None else f"{item.pass_rate:.0%}"
    style = "bold red" if is_below(item, report) else "green"
    return [item.id, (state, "yellow"), f"{item.passed:,}/{item.samples:,}", (rate, style), f"{len(item.behaviours):,}"]
