"""Adds up verdicts into a report. Counts stay exact, and only the listed findings are capped."""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any

from msgspec import Struct

from tracecheck._util.text import Quoter, counted
from tracecheck.engine.options import CheckOptions
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.report.findings import Finding, Related, Verdict
from tracecheck.report.identity import Identity, portable
from tracecheck.report.report import CheckReport, FileResult, GateResult, GateTotals, RuleInFile, RuleResult
from tracecheck.rules.base import Rule
from tracecheck.rules.monitor import Hit, Monitor
from tracecheck.trace.run import RunState
from tracecheck.trace.timeline import Timeline

# Past the cap a rule still gets this many findings of each verdict, so that none is left without an example.
FINDINGS_ALWAYS_KEPT = 20


class Tally:
    def __init__(self, rules: Sequence[Rule], options: CheckOptions, quote: Quoter) -> None:
        self.options = options
        self.diagnostics = Diagnostics()
        self.report = CheckReport(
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

            self._details = Details(quote)

    def of_file(self, file: str) -> FileResult:
        return self.report.by_file.get(file) or self.report.by_file.setdefault(file, FileResult())

    def skip(self, run: RunState, slot: int) -> None:
        result = self.report.rules[slot]
        result.skipped += 1
        self._in_file(run, result.id).skipped += 1

    def add(self, run: RunState, with_hits: list[tuple[int, Monitor[Any]]], timeline: Timeline | None) -> None:
        """Count a closed run's monitors that have findings, each with its rule's position."""
        report, options = self.report, self.options
        blocking_before = report.blocking_findings
        hits: list[tuple[int, int, int, Hit, Rule]] = []
        for slot, monitor in with_hits:
            if not options.uses_baseline or self._drop_known(monitor):
                self._count(run, monitor, report.rules[slot])
                for number, hit in enumerate(monitor.hits or ()):
                    hits.append((hit.place.line, slot, number, hit, monitor.rule))
        hits.sort()
        listed_before = len(report.findings)
        for _, slot, _, hit, rule in hits:
            if self._keeps(report.rules[slot].id, hit.verdict):
                report.findings.append(finding_of(hit, rule, run, options))
        report.failed_runs += report.blocking_findings > blocking_before
        if timeline is not None and len(report.findings) > listed_before:
            self._details.add(timeline, report.findings[listed_before:])

    def merge(self, later: CheckReport) -> None:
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

    def finish(self) -> CheckReport:
        report, diagnostics = self.report, self.diagnostics
        idle = report.runs - self.active_runs
        if not self.active_runs and not diagnostics.all_errors():
            diagnostics.error(None, None, "nothing to check: no run has a model turn or a tool call")
        elif idle and self.active_runs:
            diagnostics.warn(None, None, f"{counted(idle, 'run')} had no model turn and no tool call")
        for result in report.rules:
            result.passed = report.runs - result.failed - result.abstained - result.skipped
        if len(report.findings) < report.total_findings:
            listed = f"{len(report.findings):,} of {report.total_findings:,} findings"
            diagnostics.warn(
                None, None, f"the report lists {listed}, and counts them all; --max-findings raises the cap"
            )
        if len(report.gates) < (checked := sum(totals.checked for totals in report.gate_totals.values())):
            diagnostics.warn(None, None, f"the report lists {len(report.gates):,} of {checked:,} gate results")
        if self.options.details:
            report.details = self._details.chosen()
        report.errors, report.warnings = diagnostics.all_errors(), diagnostics.all_warnings()
        return report

    def _count(self, run: RunState, monitor: Monitor[Any], result: RuleResult) -> None:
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

    def _in_file(self, run: RunState, rule_id: str) -> RuleInFile:
        rules = self.of_file(run.file).rules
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


def _add_figures(total: Struct, other: Struct) -> None:
    """Every number in these records is a sum."""
    for name in total.__struct_fields__:
        if type(figure := getattr(total, name)) in (int, float):
            setattr(total, name, figure + getattr(other, name))


@cache
def _description(docstring: str) -> str:
    paragraphs = inspect.cleandoc(docstring).split("\n\n")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def _identity(hit: Hit, rule: Rule, run: RunState, options: CheckOptions) -> Identity:
    return Identity(
        portable(run.file, options.folder),
        rule.id,
        "" if run.start.name is None else run.label,
        hit.verdict,
        hit.subject,
    )


def finding_of(hit: Hit, rule: Rule, run: RunState, options: CheckOptions) -> Finding:
    return Finding(
        id=rule.id,
        rule=rule.rule,
        verdict=hit.verdict,
        severity=rule.severity,
        blocking=options.blocks(rule, hit.verdict),
        file=hit.place.file,
        line=hit.place.line,
        pointer=hit.place.pointer,
        exact_line=hit.place.exact_line,
        run=run.label,
        message=hit.message,
        advice=rule.message,
        related=tuple([Related(label, at.line, at.pointer, at.exact_line) for label, at in hit.related]),
        detail=hit.detail,
        _identity=_identity(hit, rule, run, options).digest() if options.identities else "",
        _unnamed_run=run.start.name is None,
    )
