"""The abstains of a report, one entry a cause, for the formats that people read."""

from typing import NamedTuple

from tracecheck._util.text import counted
from tracecheck.report.findings import Cause, Finding
from tracecheck.report.report import CauseTotals, CheckReport

ENTRIES_SHOWN = 10
PLACES_SHOWN = 3
_SAYS_NO_MORE = "cannot be sure: "


class GapEntry(NamedTuple):
    """`places` has one listed finding for each place, the plainest first. `findings` counts all, listed or not."""

    title: str
    remedy: str
    rules: list[str]
    findings: int
    runs: int
    blocks: bool
    places: list[Finding]
    # The rule's own, where there is only one rule.
    advice: str | None

    @property
    def counts(self) -> str:
        return f"{counted(self.findings, 'abstain')} in {counted(self.runs, 'run')}" + (
            "" if self.blocks else ", let through"
        )

    def note_on(self, finding: Finding) -> str:
        """What its message adds to the title."""
        if finding.message == self.title or finding.message.startswith(_SAYS_NO_MORE):
            return ""
        return finding.message.removesuffix(f": {finding.cause}")


def gap_entries(report: CheckReport) -> list[GapEntry]:
    """Those that block first, and then those of the most runs."""
    places: dict[Cause, dict[tuple[object, ...], Finding]] = {}
    for finding in report.findings:
        if finding.cause is not None:
            of_cause = places.setdefault(Cause(finding.cause, finding.remedy or ""), {})
            of_cause.setdefault((finding.file, finding.line, finding.pointer, finding.run, finding.detail), finding)
    entries = []
    for cause, totals in report.causes.items():
        rules = [rule for rule in report.rules if rule.id in totals.rules]
        entries.append(
            GapEntry(
                title=_title(cause, totals),
                remedy=cause.remedy,
                rules=[rule.id for rule in rules],
                findings=totals.rules.total(),
                runs=totals.runs,
                blocks=totals.blocking > 0,
                places=sorted(places.get(cause, {}).values(), key=lambda finding: bool(finding.related)),
                advice=rules[0].advice if len(rules) == 1 and not cause.remedy else None,
            )
        )
    return sorted(
        entries, key=lambda entry: (not entry.blocks, -entry.runs, -entry.findings, entry.title, entry.remedy)
    )


def _title(cause: Cause, totals: CauseTotals) -> str:
    if not totals.unshown:
        return cause.reason
    *others, last = sorted(totals.unshown)
    return f"the run does not show all its {' and '.join(filter(None, (', '.join(others), last)))} ({cause.reason})"
