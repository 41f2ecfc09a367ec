"""The units of work that one machine's processes, or a cluster's, share out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from tracecheck.engine.checker import Checker
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.parallel.slices import Slice, read_slice
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Log
from tracecheck.report.report import Report
from tracecheck.rules.ruleset import RuleSet


class PoolError(Exception):
    """Work could not be handed out, or was lost."""


class Job(NamedTuple):
    rule_set: RuleSet
    options: CheckOptions


class Unit(NamedTuple):
    """Some whole files, or a slice of one."""

    sources: tuple[Source, ...]
    slice: Slice | None = None

    @property
    def size(self) -> int:
        return self.slice.end - self.slice.start if self.slice else sum(source.size for source in self.sources)


@dataclass(slots=True)
class Part:
    """What one unit adds to the report. `lines` is None for a slice that did not stand alone."""

    report: Report
    log: Log
    active_runs: int
    tools: list[str]
    lines: int | None = 0

    @classmethod
    def of(cls, checker: Checker, lines: int | None = 0) -> "Part":
        tally = checker.tally
        return cls(tally.report, tally.log, tally.active_runs, list(checker.tools_called()), lines)

    def shift(self, lines: int, runs: int) -> None:
        """Turn a slice's own numbering into that of its file."""
        for finding in self.report.findings:
            finding.line += lines
            finding.exact_line += lines
            if finding.related:
                finding.related = tuple(
                    replace(r, line=r.line + lines, exact_line=r.line + lines) for r in finding.related
                )
            if finding._unnamed_run:
                finding.run = str(int(finding.run) + runs)
        self.log.shift(lines)


class Pool(Protocol):
    workers: int

    def submit(self, unit: Unit) -> Callable[[], Part]:
        """Start a unit. The function that is returned waits for its part. Both raise PoolError."""

    def close(self) -> None: ...


def check_unit(job: Job, unit: Unit) -> Part:
    checker = Checker(*job)
    lines: int | None = 0
    if unit.slice is None:
        for source in unit.sources:
            checker.check_source(source)
    else:
        lines = read_slice(unit.sources[0], unit.slice, checker.read_options, checker.dispatch, checker.log)
    checker.close()
    return Part.of(checker, lines)
