"""Adds up verdicts into a report. Counts stay exact, and only the listed findings are capped."""

import inspect
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck._util.secrets import REDACTED, Concealer
from tracecheck._util.text import Quoter, counted
from tracecheck._util.values import canonical
from tracecheck.engine.hits import drop_known, finding_of, order_of
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.run_check import RunCheck
from tracecheck.engine.secret_search import SecretSearch, SecretSearchMonitor
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.report.findings import Cause, Verdict
from tracecheck.report.report import (
    MAX_CAUSES,
    CheckReport,
    FileResult,
    GateResult,
    GateTotals,
    Group,
    RuleInFile,
    RuleResult,
)
from tracecheck.rules.base import Rule
from tracecheck.rules.hit import Hit
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.actions.vocabulary import Vocabulary
    from tracecheck.engine.details.room import Candidates, Details
    from tracecheck.engine.details.watched import WatchedRun

# Past the cap a rule still gets this many findings of each verdict, so that none is left without an example.
FINDINGS_ALWAYS_KEPT = 20


class Tally:
    def __init__(self, rules: Sequence[Rule], options: CheckOptions, quote: Quoter, vocabulary: "Vocabulary") -> None:
        self.options = options
        self.diagnostics = Diagnostics()
        self.report = CheckReport(
            rules=[
                RuleResult(
                    rule.id,
                    rule.rule,
                    rule.severity,
                    rule.message,
                    counts_checked=rule.traits().counts_checked,
                    description=_description(rule.__doc__ or ""),
                )
                for rule in rules
                if not isinstance(rule, SecretSearch)  # which is the last
            ],
            group_by=options.group_by,
        )
        self.active_runs = 0
        self._counting = [slot for slot, result in enumerate(self.report.rules) if result.counts_checked]
        self._quote = quote
        self._group_field = None if options.group_by is None else FieldPath(options.group_by)
        self._kept: dict[tuple[str, Verdict], int] = {}
        self._causes_kept: set[str | None] = set()
        self.details: Details | None = None
        if options.details:
            from tracecheck.engine.details import room

            self.details = room.Details(quote, vocabulary)

    def of_file(self, file: str) -> FileResult:
        return self.report.by_file.get(file) or self.report.by_file.setdefault(file, FileResult())

    def add_run(self, check: RunCheck) -> None:
        """Call it once the run has closed and its slow work is settled."""
        report, run, failed_before = self.report, check.run, self.report.failed_runs
        for slot in check.skipped:
            report.rules[slot].skipped += 1
            self._in_file(run, report.rules[slot].id).skipped += 1
        for slot in self._counting:
            if slot in check.monitors:
                report.rules[slot].checked += check.monitors[slot].checked
        if with_findings := check.with_findings():
            self._add_findings(run, with_findings, check.timeline)
        if run.is_damaged:
            report.unreadable_runs += report.failed_runs == failed_before
            decided = {*check.skipped, *(slot for slot, _ in with_findings)}
            for slot, result in enumerate(report.rules):
                result.unreadable += slot not in decided
        if self._group_field is not None:
            value = self._group_value(run)
            group = report.groups.setdefault(canonical(value), Group(value))
            group.runs += 1
            group.failed_runs += report.failed_runs > failed_before

    def _add_findings(
        self, run: RunState, with_hits: list[tuple[int, Monitor[Any]]], timeline: "WatchedRun | None"
    ) -> None:
        report, options = self.report, self.options
        blocking_before = report.blocking_findings
        hits: list[tuple[tuple[int, str, int], int, int, Hit, Rule]] = []
        causes: set[Cause] = set()
        for slot, monitor in with_hits:
            if monitor.waived:
                report.waived_findings += monitor.waived
                report.waivers_used |= monitor.waivers_used
            if type(monitor) is SecretSearchMonitor:
                self.diagnostics.secrets |= monitor.secrets
            elif monitor.hits is None:
                report.rules[slot].waived += 1
            elif not options.uses_baseline or drop_known(monitor, options, report, self._quote):
                self._count(run, monitor, report.rules[slot])
                if monitor.abstains:
                    self._count_causes(monitor, causes)
                for number, hit in enumerate(monitor.hits or ()):
                    hits.append((order_of(hit, run), slot, number, hit, monitor.rule))
            else:
                report.rules[slot].known += 1
                self._in_file(run, monitor.rule.id).known += 1
        hits.sort()
        listed, has_example = [], False
        for _, slot, _, hit, rule in hits:
            cause = hit.doubt.cause.reason if hit.doubt else None
            is_example = self._takes_as_example(report.rules[slot].id, hit.verdict, cause)
            if is_example or len(report.findings) < options.max_findings:
                report.findings.append(finding_of(hit, rule, run, options, report.commits))
                listed.append((hit, report.findings[-1]))
                has_example |= is_example
        has_failed = report.blocking_findings > blocking_before
        report.failed_runs += has_failed
        if timeline is not None and self.details is not None and hits:
            group = None if self._group_field is None else canonical(self._group_value(run))
            by_rule = [(rule.id, hit) for *_, hit, rule in hits]
            self.details.add(timeline, by_rule, listed, group, blocks=has_failed, is_example=has_example)

    def _group_value(self, run: RunState) -> Any:
        assert self._group_field is not None
        value = self._group_field.get(run.meta)
        if value is MISSING:
            return None
        return REDACTED if self._quote.holds_secret({self._group_field.name.rpartition("/")[2]: value}) else value

    def merge(self, later: CheckReport, candidates: "Candidates | None") -> None:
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
        listed_before, examples = len(report.findings), set()
        for finding in later.findings:
            if self._takes_as_example(finding.id, finding.verdict, finding.cause):
                examples.add(id(finding))
            if id(finding) in examples or len(report.findings) < self.options.max_findings:
                report.findings.append(finding)
        if self.details is not None and candidates is not None:
            self.details.merge(candidates, set(map(id, report.findings[listed_before:])), examples)
        for cause, abstains in later.causes.items():
            report.totals_of(cause).add(abstains)
        report.known.update(later.known)
        report.waivers_used |= later.waivers_used
        for key, theirs_of_value in later.groups.items():
            group = report.groups.setdefault(key, Group(theirs_of_value.value))
            group.runs += theirs_of_value.runs
            group.failed_runs += theirs_of_value.failed_runs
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
        report.groups = dict(sorted(report.groups.items(), key=_in_order_of_values))
        if list(report.groups) == ["null"]:
            diagnostics.warn(None, None, f"--group-by: no run has {report.group_by} in its metadata")
        if self.options.strict:
            diagnostics.make_doubts_errors()
        for result in report.rules:
            others = (
                result.failed + result.abstained + result.skipped + result.known + result.waived + result.unreadable
            )
            result.passed = report.runs - others
        if self.options.require_sessions:
            from tracecheck.engine.required_sessions import require_sessions

            require_sessions(report, self._keeps)
        if len(report.findings) < report.total_findings:
            listed = f"{len(report.findings):,} of {report.total_findings:,} findings"
            diagnostics.warn(
                None, None, f"the report lists {listed}, and counts them all; --max-findings raises the cap"
            )
        if len(report.gates) < (checked := sum(totals.checked for totals in report.gate_totals.values())):
            diagnostics.warn(None, None, f"the report lists {len(report.gates):,} of {checked:,} gate results")
        if self.details is not None:
            report.details = self.details.chosen()
        if diagnostics.secrets:
            from tracecheck.report.concealment import conceal_in_report

            conceal_in_report(report, Concealer(diagnostics.secrets))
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
        result.abstains += abstains
        in_file.findings += failures + abstains
        if failures:
            result.failed += 1
            in_file.failed += 1
        else:
            result.abstained += 1
            in_file.abstained += 1

    def _count_causes(self, monitor: Monitor[Any], seen_in_run: set[Cause]) -> None:
        doubts = Counter(hit.doubt for hit in monitor.hits or () if hit.doubt is not None)
        doubts.update(monitor.unlisted)
        blocks = self.options.blocks(monitor.rule, "abstain")
        for (cause, unshown), count in doubts.items():
            totals = self.report.totals_of(cause)
            totals.runs += cause not in seen_in_run
            totals.blocking += count * blocks
            totals.rules[monitor.rule.id] += count
            totals.unshown.update(unshown)
            seen_in_run.add(cause)

    def _in_file(self, run: RunState, rule_id: str) -> RuleInFile:
        rules = self.of_file(run.file).rules
        return rules.get(rule_id) or rules.setdefault(rule_id, RuleInFile())

    def _keeps(self, rule_id: str, verdict: Verdict, cause: str | None) -> bool:
        return self._takes_as_example(rule_id, verdict, cause) or len(self.report.findings) < self.options.max_findings

    def _takes_as_example(self, rule_id: str, verdict: Verdict, cause: str | None) -> bool:
        """An example is listed even past the cap. A cause's first abstain is one, so that its entry has a place."""
        is_first = cause is not None and cause not in self._causes_kept and len(self._causes_kept) < MAX_CAUSES
        if is_first:
            self._causes_kept.add(cause)
        kept = self._kept.get((rule_id, verdict), 0)
        if is_first or kept < FINDINGS_ALWAYS_KEPT:
            self._kept[rule_id, verdict] = kept + 1
            return True
        return False


def _in_order_of_values(item: tuple[str, Group]) -> tuple[int, float, str]:
    """Numbers first, and the runs with no value last."""
    key, value = item[0], item[1].value
    is_number = type(value) in (int, float) and value == value
    return (0, value, key) if is_number else (1 + (value is None), 0, key)


def _add_figures(total: Struct, other: Struct) -> None:
    """Every number in these records is a sum."""
    for name in total.__struct_fields__:
        if type(figure := getattr(total, name)) in (int, float):
            setattr(total, name, figure + getattr(other, name))


@cache
def _description(docstring: str) -> str:
    paragraphs = inspect.cleandoc(docstring).split("\n\n")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
