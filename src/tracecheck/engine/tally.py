"""Adds up verdicts into a report. Counts stay exact, and only the listed findings are capped."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from tracecheck.llm.settings import ModelSettings
from tracecheck.model.log import Log
from tracecheck.model.report import Finding, GateResult, GateTotals, Related, Report, RuleResult, Severity, Verdict
from tracecheck.model.run import Run
from tracecheck.model.text import counted
from tracecheck.rules.base import Hit, Monitor, Rule

# Past the cap a rule still gets this many findings of each verdict, so that none is left without an example.
FINDINGS_ALWAYS_KEPT = 20
FindLine = Callable[[int, str], int]


@dataclass(frozen=True, slots=True)
class CheckOptions:
    input_format: str | None = None
    fail_on: Severity = "error"
    max_findings: int = 10_000
    models: ModelSettings = field(default_factory=ModelSettings)

    def blocks(self, rule: Rule, verdict: Verdict) -> bool:
        if verdict == "abstain" and rule.on_abstain == "fail_open":
            return False
        return rule.severity == "error" or self.fail_on == "warning"


class Tally:
    def __init__(self, rules: Sequence[Rule], options: CheckOptions) -> None:
        self.options = options
        self.log = Log()
        self.report = Report(rules=[RuleResult(rule.id, rule.rule, rule.severity, rule.message) for rule in rules])
        self.active_runs = 0
        self._kept: Counter[tuple[str, Verdict]] = Counter()

    def add(self, run: Run, with_hits: list[tuple[int, Monitor[Any]]], find_line: FindLine) -> None:
        """Count the findings of one run, given the monitors that have any and their rules' positions."""
        report, options = self.report, self.options
        blocking_before = report.blocking_findings
        findings: list[Finding] = []
        for slot, monitor in with_hits:
            rule, result = monitor.rule, report.rules[slot]
            result.findings += monitor.failures + monitor.abstains
            if monitor.failures:
                result.failed += 1
                if options.blocks(rule, "fail"):
                    report.blocking_findings += monitor.failures
                else:
                    report.warnings_let_through += monitor.failures
            else:
                result.abstained += 1
            if monitor.abstains and options.blocks(rule, "abstain"):
                report.blocking_findings += monitor.abstains
            else:
                report.abstains_let_through += monitor.abstains
            for hit in monitor.hits or ():
                if self._keeps(result.id, hit.verdict, len(report.findings) + len(findings)):
                    findings.append(finding_of(hit, rule, run, options, find_line))
        report.findings += sorted(findings, key=_BY_PLACE) if len(findings) > 1 else findings
        report.failed_runs += report.blocking_findings > blocking_before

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
        report.errors, report.warnings = log.all_errors(), log.all_warnings()
        return report

    def _keeps(self, rule_id: str, verdict: Verdict, listed: int) -> bool:
        kept = self._kept.get((rule_id, verdict), 0)
        if kept < FINDINGS_ALWAYS_KEPT:
            self._kept[rule_id, verdict] = kept + 1
            return True
        return listed < self.options.max_findings


_BY_PLACE = attrgetter("line", "exact_line")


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
    )
