"""The columns of a table of rules that only some reports need."""

from collections.abc import Sequence

from tracecheck.report.report import RuleResult


def rare_columns(rules: Sequence[RuleResult]) -> dict[str, list[int]]:
    """Each title with a count of runs for each rule. A column of zeros is left out."""
    columns = {
        "skipped": [rule.skipped for rule in rules],
        "known": [rule.known for rule in rules],
        "unreadable": [rule.unreadable for rule in rules],
    }
    return {title: counts for title, counts in columns.items() if any(counts)}
