"""What several formats say of a check's report."""

from collections.abc import Sequence

from tracecheck._util.text import counted, printable, shorten
from tracecheck._util.values import compact
from tracecheck.report.commits import REQUIRE_SESSIONS
from tracecheck.report.findings import Finding
from tracecheck.report.report import CheckReport, GateTotals, RuleResult

NEVER_APPLIED = "never applied"
FINDINGS_PER_RULE = 5
FINDINGS_ON_A_PAGE = 25


def verdict_sentence(report: CheckReport) -> str:
    runs = counted(report.runs, "run")
    if report.exit_code == 2:
        parts = [
            f"could not check {'everything' if report.runs else 'anything'} ({counted(len(report.errors), 'error')})"
        ]
        if report.failed_runs:
            parts.append(f"{report.failed_runs:,} of {runs} failed")
    elif report.failed_runs:
        in_runs = report.blocking_findings - report.failed_commits
        parts = [f"{report.failed_runs:,} of {runs} failed, with {counted(in_runs, 'finding')}"]
    else:
        parts = [f"{runs} in {counted(report.files, 'file')}, {counted(len(report.rules), 'rule')}"]
    if report.commits is not None and (commits := report.commits.commits):
        lacking = sum(commit.lacks_session for commit in commits)
        of_all = counted(len(commits), "commit")
        sentence = f"{lacking:,} of {of_all} {'has' if lacking == 1 else 'have'} no session" if lacking else of_all
        parts.insert(0 if report.exit_code == 1 and not report.failed_runs else len(parts), sentence)
    let_through = [
        counted(count, noun)
        for count, noun in ((report.warnings_let_through, "warning"), (report.abstains_let_through, "abstain"))
        if count
    ]
    if let_through:
        parts.append(f"{' and '.join(let_through)} let through")
    if report.known_findings:
        parts.append(f"{counted(report.known_findings, 'known finding')} in the baseline")
    if report.waived_findings:
        parts.append(f"{counted(report.waived_findings, 'finding')} waived")
    return "; ".join(parts)


def failed_of(rule: RuleResult) -> str:
    return counted(rule.failed, "commit" if rule.id == REQUIRE_SESSIONS else "run")


def failures_by_rule(report: CheckReport) -> tuple[dict[str, list[Finding]], int]:
    """The listed failures of each rule that has some, and how many of each fit on a page."""
    by_rule: dict[str, list[Finding]] = {}
    for finding in report.findings:
        if finding.verdict == "fail":
            by_rule.setdefault(finding.id, []).append(finding)
    return by_rule, max(1, min(FINDINGS_PER_RULE, FINDINGS_ON_A_PAGE // max(len(by_rule), 1)))


def rare_columns(rules: Sequence[RuleResult]) -> dict[str, list[int]]:
    """Each title with a count of runs for each rule. A column of zeros is left out."""
    columns = {
        "skipped": [rule.skipped for rule in rules],
        "known": [rule.known for rule in rules],
        "waived": [rule.waived for rule in rules],
        "unreadable": [rule.unreadable for rule in rules],
    }
    return {title: counts for title, counts in columns.items() if any(counts)}


def checked_column(rules: Sequence[RuleResult]) -> list[str]:
    """How many calls each rule tested. It is empty if none of them counts that."""
    if not any(rule.counts_checked for rule in rules):
        return []
    return [(f"{rule.checked:,}" if rule.checked else NEVER_APPLIED) if rule.counts_checked else "" for rule in rules]


def group_rows(report: CheckReport) -> list[tuple[str, str, str, str]]:
    """Each value, its runs, those that failed, and their share."""
    return [
        (_name_of(group.value), f"{group.runs:,}", f"{group.failed_runs:,}", f"{group.failed_runs / group.runs:.0%}")
        for group in report.groups.values()
    ]


def gate_figures(totals: GateTotals) -> tuple[str, str, str]:
    """The candidates checked, the mean score, and the tokens."""
    score = f"{totals.score_sum / totals.scored:.2f}" if totals.scored else "-"
    return f"{totals.checked:,}", score, f"{totals.tokens:,}" if totals.tokens else "-"


def _name_of(value: object) -> str:
    return "(none)" if value is None else printable(shorten(value if isinstance(value, str) else compact(value), 60))
