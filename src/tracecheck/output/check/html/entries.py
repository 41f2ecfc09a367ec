"""The runs that the page lists, and the names by which an address leads to a finding or a group."""

from collections import Counter
from typing import NamedTuple

from tracecheck.output.check.wording import group_rows
from tracecheck.report.detail import RunDetail
from tracecheck.report.findings import Finding, identity_of
from tracecheck.report.report import CheckReport

_IDENTITY_LENGTH = 12


class LinkedFinding(NamedTuple):
    """`anchor` is both the part of an address that leads to it, and the id of its element."""

    finding: Finding
    anchor: str
    steps: tuple[int, ...]
    related_steps: tuple[int, ...]

    @property
    def tone(self) -> str:
        return "unsure" if self.finding.verdict == "abstain" else "bad" if self.finding.blocking else "warn"

    @property
    def step_anchor(self) -> str:
        return f"{self.anchor}&at=step"


class RunEntry(NamedTuple):
    """With no `detail`, it is a commit that has no session."""

    findings: list[LinkedFinding]
    detail: RunDetail | None = None
    group: str | None = None

    @property
    def blocks(self) -> bool:
        return any(one.finding.blocking for one in self.findings)


def entries_of(report: CheckReport) -> list[RunEntry]:
    """Those that block come first."""
    linked, names = _linked(report), group_names(report)
    entries = [
        RunEntry([linked.pop(id(one.finding)) for one in detail.findings], detail, names.get(detail.group or ""))
        for detail in report.details
    ]
    entries += (RunEntry([one]) for one in linked.values())
    return sorted(entries, key=lambda entry: not entry.blocks)


def noun_for(entries: list[RunEntry]) -> str:
    return "run" if all(entry.detail is not None for entry in entries) else "item"


def group_names(report: CheckReport) -> dict[str, str]:
    """By the group's key, which may hold a secret. Values that look alike once they are shown are numbered."""
    seen: Counter[str] = Counter()
    # An empty name would stand for all the groups, and a blank one cannot be clicked.
    shown = [name if name.strip() else f'"{name}"' for name, *_ in group_rows(report)]
    taken, names = set(shown), {}
    for key, name in zip(report.groups, shown, strict=True):
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        names[key] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names


def _linked(report: CheckReport) -> dict[int, LinkedFinding]:
    """Findings that nothing else tells apart are numbered in the trace's order, which is not the page's."""
    placed = {id(one.finding): one for detail in report.details for one in detail.findings}
    seen: Counter[str] = Counter()
    linked = {}
    for finding in report.findings:
        one = placed.get(id(finding))
        name = f"{identity_of(finding)[:_IDENTITY_LENGTH]}-{one.mark}" if one else finding.commit or ""
        seen[name] += 1
        anchor = f"finding={name}" if seen[name] == 1 else f"finding={name}-{seen[name]}"
        linked[id(finding)] = LinkedFinding(finding, anchor, *((one.steps, one.related_steps) if one else ((), ())))
    return linked
