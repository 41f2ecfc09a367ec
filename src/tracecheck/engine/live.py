"""Checks a run while it happens, one record at a time."""

import copy
import sys
from collections import Counter
from dataclasses import replace
from typing import Any

from tracecheck._util.truth import Truth
from tracecheck.engine.checker import Checker
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.tally import finding_of
from tracecheck.formats.base import Reader
from tracecheck.formats.detect import detect, explain_no_format
from tracecheck.formats.read import reader_for
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.predicates.conditions.state import state_of
from tracecheck.report.diagnostics import Problem
from tracecheck.report.report import Finding, Report
from tracecheck.rules.base import Hit, Monitor
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.dispatch import Dispatch
from tracecheck.trace.file import Trace
from tracecheck.trace.run import Run


class _WatchedTrace(Trace):
    """Remembers the run that was opened last."""

    latest: Run | None = None

    def open_run(self, line: int, pointer: str, name: Any = None, meta: Any = None) -> Run:
        self.latest = super().open_run(line, pointer, name, meta)
        return self.latest


class LiveCheck:
    def __init__(self, rule_set: RuleSet, options: CheckOptions) -> None:
        self._options = replace(options, max_findings=sys.maxsize)
        self._checker = checker = Checker(rule_set, self._options, live=True)
        self._trace = _WatchedTrace("<events>", checker.read_options, checker.dispatch, checker.log)
        self._reader: Reader | None = None
        self._records = 0
        # What was told of runs that are still open, so that it is not told again when they close.
        self._told: Counter[tuple[Any, ...]] = Counter()
        self._hits_told: dict[tuple[int, int], int] = {}
        self._closed_told = 0

    def feed(self, record: Any) -> tuple[list[Finding], list[Problem]]:
        """The findings that have become certain, and what was wrong with this record."""
        self._records += 1
        errors = self._checker.log.errors
        errors_before = len(errors)
        numbered = (self._records, "", record)
        if self._reader is None:
            name, head = detect(iter([numbered]), self._trace)
            name = self._options.input_format or name
            if name is None:
                explain_no_format(self._trace, head)
                return [], errors[-1:]
            self._reader = reader_for(name, self._trace)
        self._reader.feed([numbered])
        self._reader.flush()
        self._checker.wait_for_gates()
        return self._of_closed_runs() + self._of_open_run(), errors[errors_before:]

    def evaluate(self, condition: Condition) -> Truth:
        blank = Trace("", self._checker.read_options, Dispatch([], lambda run: None), self._checker.log)
        return condition.evaluate(state_of(self._trace.latest or blank.open_run(0, "")))

    def finish(self) -> Report:
        if self._reader is not None:
            self._reader.finish()
        self._checker.tally.report.files = 1
        self._checker.close()
        return self._checker.report()

    def _of_closed_runs(self) -> list[Finding]:
        findings = self._checker.tally.report.findings
        fresh = []
        for finding in findings[self._closed_told :]:
            if self._told[_key(finding)]:
                self._told[_key(finding)] -= 1
            else:
                fresh.append(finding)
        self._closed_told = len(findings)
        return fresh

    def _of_open_run(self) -> list[Finding]:
        run = self._trace.latest
        if run is None or not run.observers:
            return []
        fresh = []
        for slot, rule in enumerate(self._checker.rules):
            if rule.when is not None:
                continue
            monitor = run.observers[slot] or run.start(slot)
            monitor.settle(wait=True)
            hits = monitor.hits or []
            told = self._hits_told.get((run.position, slot), 0)
            self._hits_told[run.position, slot] = len(hits)
            found = [finding_of(hit, rule, run, self._options, run.trace.find_line) for hit in hits[told:]]
            early = (
                finding_of(hit, rule, run, self._options, run.trace.find_line) for hit in _certain_already(monitor)
            )
            found += [finding for finding in early if not self._told[_key(finding)]]
            if rule.fail_needs().isdisjoint(run.unknown):
                self._told.update(map(_key, found))
                fresh += found
        return fresh


def _certain_already(monitor: Monitor[Any]) -> list[Hit]:
    """The failures that a monitor keeps for the end of the run, but that no later event can undo."""
    probe = copy.copy(monitor)
    probe.hits = hits = list[Hit]()
    probe.on_pause()
    return [hit for hit in hits if hit.verdict == "fail"]


def _key(finding: Finding) -> tuple[Any, ...]:
    return finding.run, finding.id, finding.verdict, finding.line, finding.pointer
