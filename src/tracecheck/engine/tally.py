"""Adds up verdicts into a report. Counts stay exact, and only the listed findings are capped."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, NamedTuple

from tracecheck._util.text import counted
from tracecheck.engine.options import CheckOptions
from tracecheck.report.diagnostics import Log
from tracecheck.report.identity import Identity, portable
from tracecheck.report.report import (
    FileResult,
    Finding,
    GateResult,
    GateTotals,
    Related,
    Report,
    RuleInFile,
    RuleResult,
    Verdict,
)
from tracecheck.rules.base import Hit, Monitor, Rule
from tracecheck.trace.run import Run

# Past the cap a rule still gets this many findings of each verdict, so that none is left without an example.
FINDINGS_ALWAYS_KEPT = 20
FindLine = Callable[[int, str], int]


class Judged(NamedTuple):
    """A closed run, and the monitors that have findings, each with its rule's position."""

    run: Run
    with_hits: list[tuple[int, Monitor[Any]]]
    # The trace's own moves on to the next record while a run waits for its gates.
    find_line: FindLine
    events: list[Any] | None


class Tally:
    def __init__(self, rules: Sequence[Rule], options: CheckOptions) -> None:
        self.options = options
        self.log = Log()
        self.report = Report(
            rules=[
                RuleResult(
                    rule.id, rule.rule, rule.severity, rule.message, description=_description(rule.__doc__ or "")
                )
                for rule in rules
            ]
        )
        self.active_runs = 0
        self._kept: dict[tuple[str, Verdict], int] = {}
        if options.details:
            from tracecheck.engine.details import Details

            self._details = Details()

    def of_file(self, file: str) -> FileResult:
        return self.report.by_file.get(file) or self.report.by_file.setdefault(file, FileResult())

    def skip(self, run: Run, slot: int) -> None:
        result = self.report.rules[slot]
        result.skipped += 1
        self._in_file(run, result.id).skipped += 1

    def add(self, judged: Judged) -> None:
        run, with_hits, find_line, events = judged
        report, options = self.report, self.options
        blocking_before = report.blocking_findings
        hits: list[tuple[int, int, int, Hit, Rule]] = []
        for slot, monitor in with_hits:
            if not options.uses_baseline or self._drop_known(monitor):
                self._count(run, monitor, report.rules[slot])
                for number, hit in enumerate(monitor.hits or ()):
                    hits.append((hit.line, slot, number, hit, monitor.rule))
        hits.sort()
        listed_before = len(report.findings)
        for _, slot, _, hit, rule in hits:
            if self._keeps(report.rules[slot].id, hit.verdict):
                report.findings.append(finding_of(hit, rule, run, options, find_line))
        report.failed_runs += report.blocking_findings > blocking_before
        if events is not None and len(report.findings) > listed_before:
            self._details.add(run, events, report.findings[listed_before:])

    def merge(self, later: Report) -> None:
        """Add the figures of a later part. It lists at least the findings that one process would have kept."""
        report = self.report
        _add_figures(report, later)
        for result, other in zip(report.rules, later.rules, strict=True):
            _add_figures(result, other)
        for file, theirs in later.by_file.items():
            ours = self.of_file(file)
            ours.runs += theirs.runs
            ours.has_errors |= theirs.has_errors
            for rule_id, in_file in theirs.rules.items():
                _add_figures(ours.rules.setdefault(rule_id, RuleInFile()), in_file)
        for finding in later.findings:
            if self._keeps(finding.id, finding.verdict):
                report.findings.append(finding)
        report.known.update(later.known)
        report.gates += later.gates[: self.options.max_findings - len(report.gates)]
        for rule_id, totals in later.gate_totals.items():
            report.gate_totals.setdefault(rule_id, GateTotals()).add(totals)

    def add_gate_results(self, rule_id: str, results: list[GateResult], totals: GateTotals) -> None:
        self.report.gates += results[: self.options.max_findings - len(self.report.gates)]
        self.report.gate_totals.setdefault(rule_id, GateTotals()).add(totals)

    def finish(self) -> Report:
        report, log = self.report, self.log
        idle = report.runs - self.active_runs
        if not self.active_runs and not log.all_errors():
            log.error(None, None, "nothing to check: no run has a model turn or a tool call")
        elif idle and self.active_runs:
            log.warn(None, None, f"{counted(idle, 'run')} had no model turn and no tool call")
        for result in report.rules:
            result.passed = report.runs - result.failed - result.abstained - result.skipped
        if len(report.findings) < report.total_findings:
            listed = f"{len(report.findings):,} of {report.total_findings:,} findings"
            log.warn(None, None, f"the report lists {listed}, and counts them all; --max-findings raises the cap")
        if len(report.gates) < (checked := sum(totals.checked for totals in report.gate_totals.values())):
            log.warn(None, None, f"the report lists {len(report.gates):,} of {checked:,} gate results")
        if self.options.details:
            report.details = self._details.chosen()
        report.errors, report.warnings = log.all_errors(), log.all_warnings()
        return report

    def _count(self, run: Run, monitor: Monitor[Any], result: RuleResult) -> None:
        report, rule, in_file = self.report, monitor.rule, self._in_file(run, result.id)
        failures, abstains = monitor.failures, monitor.abstains
        blocking_failures = failures if failures and self.options.blocks(rule, "fail") else 0
        blocking_abstains = abstains if abstains and self.options.blocks(rule, "abstain") else 0
        report.warnings_let_through += failures - blocking_failures
        report.abstains_let_through += abstains - blocking_abstains
        report.blocking_findings += blocking_failures + blocking_abstains
        in_file.blocking_findings += blocking_failures + blocking_abstains
        result.findings += failures + abstains
        in_file.findings += failures + abstains
        if failures:
            result.failed += 1
            in_file.failed += 1
        else:
            result.abstained += 1
            in_file.abstained += 1

    def _in_file(self, run: Run, rule_id: str) -> RuleInFile:
        rules = self.of_file(run.trace.file).rules
        return rules.get(rule_id) or rules.setdefault(rule_id, RuleInFile())

    def _drop_known(self, monitor: Monitor[Any]) -> bool:
        """Leave the monitor only its new findings, and say whether there are any."""
        baseline, known = self.options.baseline, self.report.known
        new = []
        for hit in monitor.hits or ():
            identity = _identity(hit, monitor.rule, monitor.run, self.options)
            if baseline is None or known[identity] < baseline[identity]:
                known[identity] += 1
            else:
                new.append(hit)
        monitor.hits = new
        monitor.failures = sum(hit.verdict == "fail" for hit in new)
        monitor.abstains = len(new) - monitor.failures
        return bool(new)

    def _keeps(self, rule_id: str, verdict: Verdict) -> bool:
        kept = self._kept.get((rule_id, verdict), 0)
        if kept < FINDINGS_ALWAYS_KEPT:
            self._kept[rule_id, verdict] = kept + 1
            return True
        return len(self.report.findings) < self.options.max_findings


def _add_figures(total: Any, other: Any) -> None:
    """Every whole-number field of these dataclasses is a count."""
    for field in fields(total):
        if field.type is int:
            setattr(total, field.name, getattr(total, field.name) + getattr(other, field.name))


@cache
def _description(docstring: str) -> str:
    paragraphs = inspect.cleandoc(docstring).split("\n\n")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def _identity(hit: Hit, rule: Rule, run: Run, options: CheckOptions) -> Identity:
    return Identity(
        portable(run.trace.file, options.folder),
        rule.id,
        "" if run.name is None else run.label,
        hit.verdict,
        hit.subject,
    )


def finding_of(hit: Hit, rule: Rule, run: Run, options: CheckOptions, find_line: FindLine) -> Finding:
    return Finding(
        id=rule.id,
        rule=rule.rule,
        verdict=hit.verdict,
        severity=rule.severity,
        blocking=options.blocks(rule, hit.verdict),
        file=run.trace.file,
        line=hit.line,
        pointer=hit.pointer,
        exact_line=find_line(hit.line, hit.pointer),
        run=run.label,
        message=hit.message,
        advice=rule.message,
        related=tuple([Related(label, line, at, find_line(line, at)) for label, line, at in hit.related]),
        detail=hit.detail,
        _identity=_identity(hit, rule, run, options).digest() if options.identities else "",
        _unnamed_run=run.name is None,
    )
