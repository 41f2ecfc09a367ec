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
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.secret_search import SecretSearch, SecretSearchMonitor
from tracecheck.report.commits import CommitPart, CommitRange
from tracecheck.report.concealment import conceal_in_report
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.report.findings import Cause, Finding, Related, Verdict
from tracecheck.report.identity import Identity, conversation_of, guarded_digest, portable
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
        self._quote = quote
        self._group_field = None if options.group_by is None else FieldPath(options.group_by)
        self._skipped: tuple[RunState | None, set[int]] = (None, set())
        self._kept: dict[tuple[str, Verdict], int] = {}
        self._causes_kept: set[str | None] = set()
        self.details: Details | None = None
        if options.details:
            from tracecheck.engine.details import room

            self.details = room.Details(quote, vocabulary)

    def of_file(self, file: str) -> FileResult:
        return self.report.by_file.get(file) or self.report.by_file.setdefault(file, FileResult())

    def skip(self, run: RunState, slot: int) -> None:
        result = self.report.rules[slot]
        result.skipped += 1
        self._in_file(run, result.id).skipped += 1
        if run.is_damaged:
            self._skipped = run, {slot, *(self._skipped[1] if self._skipped[0] is run else ())}

    def add(self, run: RunState, with_hits: list[tuple[int, Monitor[Any]]], timeline: "WatchedRun | None") -> None:
        """Count a closed run's monitors that have findings, each with its rule's position.

        A run that has none need be added only if it is damaged. The rules that it skips are counted before.
        """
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
            elif not options.uses_baseline or self._drop_known(monitor):
                self._count(run, monitor, report.rules[slot])
                if monitor.abstains:
                    self._count_causes(monitor, causes)
                for number, hit in enumerate(monitor.hits or ()):
                    hits.append((_order_of(hit, run), slot, number, hit, monitor.rule))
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
        if run.is_damaged:
            report.unreadable_runs += not has_failed
            self._count_unreadable(run, {slot for slot, _ in with_hits})
        if timeline is not None and self.details is not None and hits:
            group = None if self._group_field is None else canonical(self._group_value(run))
            by_rule = [(rule.id, hit) for *_, hit, rule in hits]
            self.details.add(timeline, by_rule, listed, group, blocks=has_failed, is_example=has_example)

    def add_to_group(self, run: RunState, *, has_failed: bool) -> None:
        value = self._group_value(run)
        group = self.report.groups.setdefault(canonical(value), Group(value))
        group.runs += 1
        group.failed_runs += has_failed

    def _group_value(self, run: RunState) -> Any:
        assert self._group_field is not None
        value = self._group_field.get(run.meta)
        is_secret = self._quote.holds_secret(
            {self._group_field.name.rpartition("/")[2]: value if value is not MISSING else None}
        )
        return None if value is MISSING else REDACTED if is_secret else value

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

    def _count_unreadable(self, run: RunState, with_findings: set[int]) -> None:
        skipped = self._skipped[1] if self._skipped[0] is run else ()
        for slot, result in enumerate(self.report.rules):
            result.unreadable += slot not in with_findings and slot not in skipped

    def _in_file(self, run: RunState, rule_id: str) -> RuleInFile:
        rules = self.of_file(run.file).rules
        return rules.get(rule_id) or rules.setdefault(rule_id, RuleInFile())

    def _drop_known(self, monitor: Monitor[Any]) -> bool:
        """Leave the monitor only its new findings, and say whether there are any."""
        baseline, known = self.options.baseline, self.report.known
        new = []
        conversation = self._conversation(monitor.run)
        for hit in monitor.hits or ():
            identity = _identity(hit, monitor.rule, monitor.run, self.options, self.report.commits)
            redacted = "" if hit.redacted is None else guarded_digest(hit.redacted, f"{identity.file} {hit.subject}")
            entries = identity._replace(conversation=conversation, redacted=redacted).matching_entries()
            if hit.place.file in monitor.run.start.subagent_files:  # as it was written of that file alone
                entries += (entries[0]._replace(conversation=conversation_of("")),)
            entry = next((one for one in entries if baseline is None or known[one] < baseline[one]), None)
            if entry is None:
                new.append(hit)
            else:
                known[entry] += 1
        monitor.hits = new
        monitor.failures = sum(hit.verdict == "fail" for hit in new)
        monitor.abstains = len(new) - monitor.failures
        return bool(new)

    def _conversation(self, run: RunState) -> str:
        if self._quote.holds_secret(run.opening):
            commits = self.report.commits
            salt = portable(run.file, self.options.folder) if commits is None else commits.files[run.file].session
            return guarded_digest(run.opening, salt)
        return conversation_of(run.opening)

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


def _order_of(hit: Hit, run: RunState) -> tuple[int, str, int]:
    """The run's first file comes first, and numbered files go by their numbers."""
    file = hit.place.file
    return 0 if file == run.file else len(file), file, hit.place.line


def _part_of(hit: Hit, run: RunState, commits: CommitRange) -> CommitPart:
    """A finding on the whole run goes to the last commit that adds to it."""
    places = () if hit.is_on_whole_run else (hit.place, *(place for _, place in hit.related))
    return next(filter(None, map(commits.part_at, places)), commits.files[run.file].last_part)


def _identity(hit: Hit, rule: Rule, run: RunState, options: CheckOptions, commits: CommitRange | None) -> Identity:
    """A finding in a subagent's file is the same one, whether that file is checked alone or with its parent.

    A session in git moves to another file as it grows, so there a finding goes by its session and its checkpoint.
    """
    if commits is None:
        file = portable(hit.place.file, options.folder)
    else:
        file = f"entire:{commits.files[run.file].session}"
        file += "" if hit.is_on_whole_run else f"@{_part_of(hit, run, commits).checkpoint}"
    return Identity(
        file,
        rule.id,
        run.start.subagent_files.get(hit.place.file, "" if run.start.name is None else run.label),
        hit.verdict,
        hit.subject,
    )


def finding_of(
    hit: Hit, rule: Rule, run: RunState, options: CheckOptions, commits: CommitRange | None = None
) -> Finding:
    file = hit.place.file
    related = [
        Related(label, at.line, at.pointer, at.exact_line, None if at.file == file else at.file)
        for label, at in hit.related
    ]
    return Finding(
        id=rule.id,
        rule=rule.rule,
        verdict=hit.verdict,
        severity=rule.severity,
        blocking=options.blocks(rule, hit.verdict),
        file=file,
        line=hit.place.line,
        pointer=hit.place.pointer,
        exact_line=hit.place.exact_line,
        run=run.label,
        message=hit.message,
        advice=rule.message,
        related=tuple(related),
        detail=hit.detail,
        cause=hit.doubt.cause.reason if hit.doubt else None,
        remedy=hit.doubt.cause.remedy or None if hit.doubt else None,
        commit=None if commits is None else _part_of(hit, run, commits).commit,
        _identity=_identity(hit, rule, run, options, commits).digest() if options.names_findings else "",
        _unnamed_run=run.start.name is None,
        _run_file="" if file == run.file else run.file,
    )
