"""The columns and tables that only some reports need."""

from collections.abc import Sequence

from tracecheck._util.text import printable, shorten
from tracecheck._util.values import compact
from tracecheck.report.report import CheckReport, RuleResult

NEVER_APPLIED = "never applied"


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


def _name_of(value: object) -> str:
    return "(none)" if value is None else printable(shorten(value if isinstance(value, str) else compact(value), 60))
