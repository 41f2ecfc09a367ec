"""GitLab's Code Quality report."""

from typing import Any

from tracecheck.output.common.ci_entries import CiEntry, Weight, errors_of, finding_entries, problem_entries
from tracecheck.output.common.json_text import dump
from tracecheck.output.common.markdown_text import escape
from tracecheck.output.common.page import plain
from tracecheck.report.report import CheckReport

_SEVERITIES: dict[Weight, str] = {
    "error": "blocker",
    "blocking": "major",
    "warning": "minor",
    "abstain": "info",
    "note": "info",
}


def render(report: CheckReport) -> str:
    entries = [
        *problem_entries(errors_of(report), "error"),
        *finding_entries(report.findings),
        *problem_entries(report.warnings, "note"),
    ]
    return dump([_item(entry) for entry in entries])


def _item(entry: CiEntry) -> dict[str, Any]:
    # GitLab does not show `check_name`, so the description repeats it.
    description = f"{entry.id}: {entry.text}"
    if entry.finding and entry.finding.advice:
        description += f"; advice: {' '.join(entry.finding.advice.splitlines())}"
    return {
        "description": escape(description),
        "check_name": plain(entry.id),
        "fingerprint": entry.fingerprint,
        "severity": _SEVERITIES[entry.weight],
        "location": {"path": plain(entry.path), "lines": {"begin": entry.line}},
    }
