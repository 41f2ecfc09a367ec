"""Checks a run while it happens, one record at a time."""

import sys
from collections import Counter
from typing import Any

from msgspec.structs import replace

from tracecheck._util.truth import Truth
from tracecheck.engine.engine import Engine
from tracecheck.engine.hits import finding_of
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.run_check import RunCheck
from tracecheck.formats.base import Reader
from tracecheck.formats.detect import detect, explain_no_format, forced_format
from tracecheck.formats.read import last_events
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.predicates.conditions.state import state_of
from tracecheck.report.diagnostics import Problem
from tracecheck.report.findings import Finding
from tracecheck.report.report import CheckReport
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.events import Start
from tracecheck.trace.file import TraceFile
from tracecheck.trace.follower import Followers
from tracecheck.trace.origin import Origin
from tracecheck.trace.run import RunState


class LiveCheck:
    def __init__(self, rule_set: RuleSet, options: CheckOptions) -> None:
        self._options = replace(options, max_findings=sys.maxsize)
        self._engine = Engine(rule_set, self._options, live=True)
        self._file = TraceFile("<events>", self._engine.read_options)
        self._file.diagnostics = self._engine.diagnostics
        self._followers = Followers(self._begin)
        self._reader: Reader | None = None
        self._records = 0
        self._latest = RunState(Start(Origin("", 0), 0, None, "", "", {}))
        self._open: dict[int, RunCheck] = {}
        # What was told of runs that are still open, so that it is not told again when they close.
        self._told: Counter[tuple[Any, ...]] = Counter()
        self._hits_told: dict[tuple[int, int], int] = {}
        self._closed_told = 0

    def feed(self, record: Any) -> tuple[list[Finding], list[Problem]]:
        """The findings that have become certain, and what was wrong with this record."""
        self._records += 1
        errors = self._engine.diagnostics.errors
        errors_before = len(errors)
        batch = [(Origin(self._file.name, self._records), record)]
        if self._reader is None:
            input_map = self._engine.read_options.input_map
            known = forced_format(self._options.input_format, input_map) or detect(iter([batch]), input_map)[0]
            if known is None:
                explain_no_format(self._file, batch, has_array=False, has_map=input_map is not None)
                return [], errors[-1:]
            self._reader = known.open(self._file)
        self._reader.feed(batch)
        self._reader.flush()
        stretches = self._file.take_events(at_once=True)
        touched = [start.position for start, _ in stretches]
        self._followers.deliver(stretches)
        self._engine.wait_for_gates()
        findings = self._of_closed_runs()
        for position in touched:
            if self._open[position].run.is_closed:
                del self._open[position]
            else:
                findings += self._of_open_run(self._open[position])
        return findings, errors[errors_before:]

    def evaluate(self, condition: Condition) -> Truth:
        """On the run that was opened last."""
        return condition.evaluate(state_of(self._latest, self._engine.services.world))

    def finish(self) -> CheckReport:
        if self._reader is not None:
            self._followers.deliver(last_events(self._reader))
        self._engine.tally.report.files = 1
        self._engine.close()
        return self._engine.report()

    def _begin(self, run: RunState) -> RunCheck:
        self._latest = run
        check = self._open[run.start.position] = self._engine.begin(run)
        return check

    def _of_closed_runs(self) -> list[Finding]:
        findings = self._engine.tally.report.findings
        fresh = []
        for finding in findings[self._closed_told :]:
            if self._told[_key(finding)]:
                self._told[_key(finding)] -= 1
            else:
                fresh.append(finding)
        self._closed_told = len(findings)
        return fresh

    def _of_open_run(self, check: RunCheck) -> list[Finding]:
        run, fresh = check.run, []
        for slot, (rule, traits) in enumerate(zip(self._engine.rules, self._engine.dispatch.traits, strict=True)):
            if rule.when is not None:
                continue
            monitor = check.monitor(slot)
            monitor.settle(wait=True)
            hits = monitor.hits or []
            told = self._hits_told.get((run.start.position, slot), 0)
            self._hits_told[run.start.position, slot] = len(hits)
            found = [finding_of(hit, rule, run, self._options) for hit in hits[told:]]
            early = (finding_of(hit, rule, run, self._options) for hit in monitor.ask(monitor.so_far))
            found += [finding for finding in early if finding.verdict == "fail" and not self._told[_key(finding)]]
            if traits.fail_needs.isdisjoint(run.gaps):
                self._told.update(map(_key, found))
                fresh += found
        return fresh


def _key(finding: Finding) -> tuple[Any, ...]:
    return finding.run, finding.id, finding.verdict, finding.line, finding.pointer
