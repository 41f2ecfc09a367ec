"""The report for people: what broke, what could not be told, then one row a rule, then the verdict."""

from collections.abc import Sequence

from tracecheck._util.text import counted
from tracecheck.output.check.gaps import ENTRIES_SHOWN, PLACES_SHOWN, GapEntry, gap_entries
from tracecheck.output.check.wording import (
    NEVER_APPLIED,
    checked_column,
    failed_of,
    failures_by_rule,
    gate_figures,
    group_rows,
    rare_columns,
    verdict_sentence,
)
from tracecheck.output.common.page import Layout, Page, Span
from tracecheck.report.findings import Finding, place_of, within
from tracecheck.report.report import CheckReport, RuleResult

GROUPS_SHOWN = 60


def render(report: CheckReport, layout: Layout) -> str:
    page = Page(layout)
    by_rule, each = failures_by_rule(report)
    for rule in report.rules:
        if rule.id in by_rule:
            _add_group(page, rule, by_rule[rule.id], None if layout.show_all else each)
    _add_gaps(page, gap_entries(report))
    if report.runs:
        page.gap()
        _add_rules(page, report.rules)
    if report.groups:
        _add_groups(page, report)
    if any(totals.scored or totals.tokens for totals in report.gate_totals.values()):
        page.gap()
        rows = ([rule_id, *gate_figures(totals)] for rule_id, totals in report.gate_totals.items())
        page.table(("gate", "checked", "mean score", "tokens"), rows)
    page.problems(report.warnings, "warning")
    page.problems(report.errors, "error", cap=bool(report.files))
    page.verdict(report.verdict, verdict_sentence(report))
    return page.text()


def _add_group(page: Page, rule: RuleResult, failures: list[Finding], cap: int | None) -> None:
    total = rule.findings - rule.abstains
    page.gap()
    page.line(
        (f"{rule.severity}[{rule.id}]", "bold red" if failures[0].blocking else "bold yellow"),
        f" {counted(total, 'finding')} in {failed_of(rule)}",
    )
    shown = failures[:cap]
    for finding in shown:
        _add_finding(page, finding, finding.message)
    if len(shown) < total:
        how = "--all shows them" if cap is not None else "--max-findings raises the cap"
        page.line((f"… and {total - len(shown):,} more; {how}", "dim"), indent=2)
    if rule.advice:
        page.paragraph(rule.advice, 2, label=("advice:", "bold green"))


def _add_gaps(page: Page, entries: list[GapEntry]) -> None:
    show_all = page.layout.show_all
    shown = entries if show_all else entries[:ENTRIES_SHOWN]
    for entry in shown:
        page.gap()
        page.paragraph(entry.title, label=("abstain:", "bold red" if entry.blocks else "bold yellow"))
        page.paragraph(f"{entry.counts}: {', '.join(entry.rules)}", 2, has_location=True)
        places = entry.places if show_all else entry.places[:PLACES_SHOWN]
        for finding in places:
            _add_finding(page, finding, entry.note_on(finding))
        if len(places) < len(entry.places):
            page.line(("… and more places; --all shows them", "dim"), indent=2)
        if entry.remedy:
            page.paragraph(entry.remedy, 2, label=("to close:", "bold green"))
        if entry.advice:
            page.paragraph(entry.advice, 2, label=("advice:", "bold green"))
    if rest := entries[len(shown) :]:
        abstains = counted(sum(entry.findings for entry in rest), "abstain")
        page.gap()
        page.line((f"… and {abstains} of {counted(len(rest), 'more cause')}; --all shows them", "dim"))


def _add_finding(page: Page, finding: Finding, message: str) -> None:
    place = place_of(finding)
    whose = "  ".join(filter(None, (finding.pointer, finding.run and within(finding))))
    if len(place) + len(whose) + 4 > page.layout.width:
        page.line((place, "cyan"), indent=2)
        page.line((whose, "dim"), indent=4)
    else:
        page.line((place, "cyan"), "  " if whose else "", (whose, "dim"), indent=2)
    if message:
        page.paragraph(message, 4)
    for line in finding.detail:
        sources = ", ".join(
            f"{one.file or finding.file}:{one.exact_line}" for one in finding.related if one.label == line[2:]
        )
        text, style = (
            line[2:] + (f", from {sources}" if sources else ""),
            {"-": "red", "+": "green"}.get(line[:1], "dim"),
        )
        page.paragraph(text, 6, label=(line[:1], ""), style=style, has_location=bool(sources))
    for related in (one for one in finding.related if f"  {one.label}" not in finding.detail):
        where = f"{related.file or finding.file}:{related.exact_line} {related.pointer}".rstrip()
        page.paragraph(f"{where}: {related.label}", 4, label=("see", "dim"), style="dim", has_location=True)


def _add_rules(page: Page, rules: Sequence[RuleResult]) -> None:
    rare, checked = rare_columns(rules), checked_column(rules)
    with_kind = any(not rule.id.startswith(rule.rule) for rule in rules)
    header = [
        "rule",
        *(["kind"] if with_kind else []),
        "passed",
        "failed",
        "abstained",
        *rare,
        *(["calls checked"] if checked else []),
    ]
    rows = [
        [
            rule.id,
            *([(rule.rule, "dim")] if with_kind else []),
            _figure(rule.passed, "green"),
            _figure(rule.failed, "bold red" if rule.severity == "error" else "yellow"),
            _figure(rule.abstained, "yellow"),
            *(_figure(counts[row], "") for counts in rare.values()),
            *((calls, "yellow" if calls == NEVER_APPLIED else "") for calls in checked[row : row + 1]),
        ]
        for row, rule in enumerate(rules)
    ]
    page.table(header, rows, left=1 + with_kind)


def _add_groups(page: Page, report: CheckReport) -> None:
    rows = group_rows(report)
    shown = rows if page.layout.show_all else rows[:GROUPS_SHOWN]
    page.gap()
    page.table((str(report.group_by), "runs", "failed", "share"), shown)
    page.left_out(len(rows) - len(shown), "more value")


def _figure(count: int, style: str) -> Span:
    return f"{count:,}", style if count else "dim"
