"""What JUnit, SARIF and Code Quality have in common: wording, places and fingerprints."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tracecheck.output.common.places import repository_path
from tracecheck.report.diagnostics import Problem
from tracecheck.report.findings import Finding, identity_of, within
from tracecheck.report.report import CheckReport

# These formats have a place only for a rule's findings, so the check's own errors and warnings go under such ids.
ERROR_ID = "tracecheck/error"
NOTE_ID = "tracecheck/note"
Weight = Literal["error", "blocking", "warning", "abstain", "note"]


@dataclass(frozen=True, slots=True)
class CiEntry:
    """A finding, an error or a note. `text` is not yet escaped."""

    id: str
    weight: Weight
    path: str
    line: int
    text: str
    fingerprint: str
    finding: Finding | None = None


def errors_of(report: CheckReport) -> list[Problem]:
    """Never empty where the exit code is 2."""
    return report.errors or ([Problem("nothing was checked")] if report.exit_code == 2 else [])


def summary_of(finding: Finding) -> str:
    where = f"{within(finding)}, at {finding.pointer}" if finding.pointer else within(finding)
    return f"{'abstain: ' if finding.verdict == 'abstain' else ''}{finding.message} ({where})"


def finding_entries(findings: Sequence[Finding]) -> list[CiEntry]:
    """Worst first, and otherwise in the report's order."""
    paths = {file: repository_path(file) for file in {finding.file for finding in findings}}
    # A session in git moves to another file as it grows.
    keys = ((one.id, "" if one.commit and one.run else paths[one.file], identity_of(one)) for one in findings)
    entries = [
        CiEntry(found.id, _weight(found), paths[found.file], max(found.exact_line, 1), summary_of(found), mark, found)
        for found, mark in zip(findings, _fingerprints(keys), strict=True)
    ]
    return sorted(entries, key=lambda entry: (entry.weight != "blocking", entry.weight != "warning"))


def problem_entries(problems: Sequence[Problem], weight: Literal["error", "note"]) -> list[CiEntry]:
    """Every entry needs a place, so a problem with no file is put at the root of the repository."""
    entry_id = ERROR_ID if weight == "error" else NOTE_ID
    paths = [repository_path(problem.file) if problem.file else "." for problem in problems]
    keys = ((entry_id, path, problem.message) for problem, path in zip(problems, paths, strict=True))
    return [
        CiEntry(entry_id, weight, path, problem.line or 1, problem.message, mark)
        for problem, path, mark in zip(problems, paths, _fingerprints(keys), strict=True)
    ]


def _weight(finding: Finding) -> Weight:
    return "blocking" if finding.blocking else "warning" if finding.verdict == "fail" else "abstain"


def _fingerprints(keys: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    """Equal keys are numbered, since CI systems collapse entries that have one fingerprint."""
    seen: Counter[tuple[str, str, str]] = Counter()
    for key in keys:
        seen[key] += 1
        yield hashlib.sha256("\0".join((*key, str(seen[key]))).encode(errors="surrogatepass")).hexdigest()[:32]
