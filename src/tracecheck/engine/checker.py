"""Runs a rule set over runs as they stream by, and adds up the report."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import repeat
from operator import attrgetter
from typing import Any

from tracecheck.engine.near_misses import near_misses
from tracecheck.model.dispatch import Dispatch, Watch
from tracecheck.model.log import Log
from tracecheck.model.report import Finding, Related, Report, RuleResult, Severity, Verdict
from tracecheck.model.run import Run
from tracecheck.model.text import counted
from tracecheck.readers.read import Progress, read_source
from tracecheck.readers.sources import Source
from tracecheck.rules.base import Hit, Monitor, Rule
from tracecheck.rules.ruleset import RuleSet

# Past the cap a rule still gets this many findings of each verdict, so that none is left without an example.
FINDINGS_ALWAYS_KEPT = 20
_GAP_NAMES = {
    "model_calls": "model turns",
    "tool_calls": "tool calls",
    "user": "user messages",
    "model_text": "model text",
}


@dataclass(frozen=True, slots=True)
class CheckOptions:
    input_format: str | None = None
    fail_on: Severity = "error"
    max_findings: int = 10_000


class Checker:
    def __init__(self, rule_set: RuleSet, options: CheckOptions) -> None:
        self.rules = rule_set.rules
        self.options = options
        self.log = Log()
        self.dispatch = Dispatch(
            [Watch(rule.monitor(), rule, rule.wants, rule.budget()) for rule in self.rules], self._judge
        )
        self.read_options = replace(
            rule_set.read_options,
            input_format=options.input_format,
            max_hits=max(options.max_findings, FINDINGS_ALWAYS_KEPT),
        )
        self._report = Report(
            rules=[RuleResult(rule.id, rule.rule, rule.severity, rule.message) for rule in self.rules]
        )
        idle_tests = enumerate(rule.passes_when_idle() for rule in self.rules)
        self._may_fail_when_idle = [(slot, test or None) for slot, test in idle_tests if test is not True]
        self._kept: Counter[tuple[str, Verdict]] = Counter()
        self._active_runs = 0

    def check_source(self, source: Source, progress: Progress | None = None) -> None:
        self._report.files += read_source(source, self.read_options, self.dispatch, self.log, progress)

    def report(self) -> Report:
        report, log = self._report, self.log
        if not self._active_runs and not log.all_errors():
            log.error(None, None, "nothing to check: no run has a model turn or a tool call")
        elif self._active_runs < report.runs and self._active_runs:
            log.warn(
                None, None, f"{counted(report.runs - self._active_runs, 'run')} had no model turn and no tool call"
            )
        for result in report.rules:
            result.passed = report.runs - result.failed - result.abstained - result.skipped
        for message in near_misses(self.rules, self.dispatch.routes, self.read_options.quote):
            log.warn(None, None, message)
        if len(report.findings) < report.total_findings:
            log.warn(
                None,
                None,
                f"the report lists {len(report.findings):,} of {report.total_findings:,} findings, "
                "and counts them all; --max-findings raises the cap",
            )
        report.errors, report.warnings = log.all_errors(), log.all_warnings()
        return report

    def _judge(self, run: Run) -> None:
        self._report.runs += 1
        if run.model_calls or run.tool_calls:
            self._active_runs += 1
        monitors = run.observers
        for slot, passes in zip(range(len(monitors)), repeat(None)) if run.unknown else self._may_fail_when_idle:
            if monitors[slot] is None and not (passes and passes(run)):
                run.start(slot)
        with_hits = []
        for slot in run.started:
            monitor = monitors[slot]
            monitor.on_end()
            if run.unknown:
                _allow_for_gaps(monitor)
            if monitor.hits is not None:
                with_hits.append(slot)
        if with_hits:
            self._record(run, sorted(with_hits))

    def _record(self, run: Run, slots: list[int]) -> None:
        report = self._report
        blocking_before = report.blocking_findings
        findings: list[Finding] = []
        for slot in slots:
            monitor, result = run.observers[slot], report.rules[slot]
            rule = monitor.rule
            result.findings += monitor.failures + monitor.abstains
            if monitor.failures:
                result.failed += 1
            else:
                result.abstained += 1
            if self._blocks(rule, "fail"):
                report.blocking_findings += monitor.failures
            else:
                report.warnings_let_through += monitor.failures
            if self._blocks(rule, "abstain"):
                report.blocking_findings += monitor.abstains
            else:
                report.abstains_let_through += monitor.abstains
            for hit in monitor.hits:
                key = (rule.id, hit.verdict)
                has_room = len(report.findings) + len(findings) < self.options.max_findings
                if has_room or self._kept[key] < FINDINGS_ALWAYS_KEPT:
                    self._kept[key] += 1
                    findings.append(self._finding(rule, run, hit))
        report.findings += sorted(findings, key=attrgetter("line", "exact_line"))
        report.failed_runs += report.blocking_findings > blocking_before

    def _blocks(self, rule: Rule, verdict: Verdict) -> bool:
        if verdict == "abstain" and rule.on_abstain == "fail_open":
            return False
        return rule.severity == "error" or self.options.fail_on == "warning"

    def _finding(self, rule: Rule, run: Run, hit: Hit) -> Finding:
        find_line = run.trace.find_line
        return Finding(
            id=rule.id,
            rule=rule.rule,
            verdict=hit.verdict,
            severity=rule.severity,
            blocking=self._blocks(rule, hit.verdict),
            file=run.trace.file,
            line=hit.line,
            pointer=hit.pointer,
            exact_line=find_line(hit.line, hit.pointer),
            run=run.label,
            message=hit.message,
            advice=rule.message,
            related=tuple(
                Related(label, line, pointer, find_line(line, pointer)) for label, line, pointer in hit.related
            ),
            detail=hit.detail,
        )


def _allow_for_gaps(monitor: Monitor[Any]) -> None:
    """Where a run hides what a rule needs, turn the verdict that rests on it into an abstain."""
    run, rule = monitor.run, monitor.rule
    needs = rule.fail_needs() if monitor.failures else rule.pass_needs()
    gap = next((gap for gap in run.unknown if gap in needs), None)
    if gap is None:
        return
    why = f"the run does not show all its {_GAP_NAMES[gap]} ({run.unknown[gap]})"
    if monitor.hits is None:
        monitor.abstain(run, f"cannot be sure: {why}")
    else:
        monitor.hits = [
            hit._replace(verdict="abstain", message=f"{hit.message}; but {why}") if hit.verdict == "fail" else hit
            for hit in monitor.hits
        ]
        monitor.abstains, monitor.failures = monitor.abstains + monitor.failures, 0
