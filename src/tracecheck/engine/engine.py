"""Runs a rule set over runs as they stream by."""

import sys
from collections import deque
from dataclasses import replace as changed
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from tracecheck.engine.dead_rules import warn_of_dead_rules
from tracecheck.engine.dispatch import Dispatch
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.run_check import RunCheck
from tracecheck.engine.sightings import Sightings
from tracecheck.engine.tally import FINDINGS_ALWAYS_KEPT, Tally
from tracecheck.formats.read import Progress, read_source
from tracecheck.inputs.sources import Source
from tracecheck.predicates.conditions.world import World
from tracecheck.report.baseline import stale_warnings
from tracecheck.report.commits import CommitRange
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.report.identity import portable
from tracecheck.report.report import CheckReport
from tracecheck.rules.context import Context, Services
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.engine.details.room import Candidates
    from tracecheck.rules.gates.runner import GateRunner


class Engine:
    def __init__(
        self, rule_set: RuleSet, options: CheckOptions, *, live: bool = False, gates: "GateRunner | None" = None
    ) -> None:
        """If `live`, the run is still going on, so what conditions learn of the working directory is not cached."""
        quote = rule_set.read_options.quote
        self.rules = rule_set.rules
        self.read_options = replace(rule_set.read_options, input_format=options.input_format)
        self.dispatch = Dispatch(rule_set)
        self.tally = Tally(self.rules, options, quote, rule_set.vocabulary)
        self.diagnostics = self.tally.diagnostics
        if not any(traits.gate for traits in self.dispatch.traits):
            gates = None
        elif gates is None:
            from tracecheck.rules.gates.runner import GateRunner

            gates = GateRunner(rule_set.gates, options.models, quote, options.command_folder)
        waivers = None
        if rule_set.waivers:
            from tracecheck.rules.waivers import Waivers

            waivers = Waivers(rule_set.waivers, options.folder)
        self.services = Services(
            quote,
            World(rule_set.models, cache=not live, folder=options.command_folder),
            gates,
            # Which findings are new is known only at the end of a run, so with a baseline none may be dropped before.
            max_hits=sys.maxsize if options.uses_baseline else max(options.max_findings, FINDINGS_ALWAYS_KEPT),
            identities=options.names_findings or options.uses_baseline,
            vocabulary=rule_set.vocabulary,
            waivers=waivers,
        )
        self._options = options
        self._rule_set = rule_set
        self._waiting: deque[RunCheck] = deque()

    def keep_to(self, commits: CommitRange) -> None:
        """Report only on these commits' parts of the runs that follow."""
        self.services = self.services._replace(commits=commits)
        self.tally.report.commits = commits

    def begin(self, run: RunState) -> RunCheck:
        timeline = None
        if self._options.details:
            from tracecheck.engine.details.watched import WatchedRun

            timeline = WatchedRun(run, self.services.world)
        return RunCheck(Context(run, self.services), self.dispatch, self._closed, timeline)

    def check_source(self, source: Source, progress: Progress | None = None) -> None:
        report, diagnostics = self.tally.report, self.diagnostics
        runs_before, errors_before = report.runs, diagnostics.error_count
        if read_source(source, self.read_options, self.begin, diagnostics, progress):
            self.count_file(source, runs=report.runs - runs_before, errors=diagnostics.error_count - errors_before)

    def count_file(self, source: Source, *, runs: int, errors: int) -> None:
        self.tally.report.files += 1
        result = self.tally.of_file(source.name)
        result.runs, result.has_errors = runs, errors > 0
        if source.folder is not None:
            self.diagnostics.folders[source.folder] = True

    def merge(self, part: "PartialCheck") -> None:
        self.tally.merge(part.report, part.candidates)
        self.tally.active_runs += part.active_runs
        self.diagnostics.merge(part.diagnostics)
        self.dispatch.sightings.merge(part.sightings)

    def as_part(self, lines: int | None = 0) -> "PartialCheck":
        tally = self.tally
        candidates = None if tally.details is None else tally.details.candidates
        return PartialCheck(
            tally.report, tally.diagnostics, tally.active_runs, self.dispatch.sightings, lines, candidates
        )

    def wait_for_gates(self, leaving: int = 0) -> None:
        """Count the runs that wait for gates, in their order, and wait until only `leaving` of them are left."""
        while self._waiting:
            monitors = sorted(self._waiting[0].monitors.items())
            if not all(monitor.settle(wait=len(self._waiting) > leaving) for _, monitor in monitors):
                return
            for slot, monitor in monitors:
                if monitor.gate_log is not None:
                    self.tally.add_gate_results(self.rules[slot].id, *monitor.gate_log)
            self.tally.add_run(self._waiting.popleft())

    def close(self, *, interrupted: bool = False) -> None:
        if self.services.gates is not None:
            if not interrupted:
                self.wait_for_gates()
            self.services.gates.close(self.diagnostics, interrupted=interrupted)

    def report(self) -> CheckReport:
        warn_of_dead_rules(self._rule_set, self.dispatch.sightings, self.diagnostics)
        by_file = self.tally.report.by_file
        of_subagents = set(self.diagnostics.subagent_files.values()).difference(by_file)
        self.tally.report.files += len(of_subagents)
        # What a range of commits leaves unused may be there for other commits.
        is_whole = self.services.commits is None
        if is_whole and (baseline := self._options.baseline):
            of_subagents.difference_update(error.file for error in self.diagnostics.errors)
            files = set(map(portable, of_subagents.union(file for file in by_file if not by_file[file].has_errors)))
            for message in stale_warnings(baseline - self.tally.report.known, files, self._rule_set.left_out):
                self.diagnostics.warn(None, None, message)
        if self.services.waivers is not None:
            checked = {one.id for one in self.rules if is_whole}
            for warning in self.services.waivers.warnings(self.tally.report.waivers_used, checked):
                self.diagnostics.warn(warning.file, warning.line, warning.message)
        return self.tally.finish()

    def _closed(self, check: RunCheck) -> None:
        self.tally.report.runs += 1
        self.tally.active_runs += check.run.is_active
        if self.services.gates is None:
            self.tally.add_run(check)
        else:
            self._waiting.append(check)
            self.wait_for_gates(leaving=self.services.gates.most_waiting)


class PartialCheck(Struct):
    """What a share of the input adds to the report. `lines` is None for a slice that did not stand alone."""

    report: CheckReport
    diagnostics: Diagnostics
    active_runs: int
    sightings: Sightings
    lines: int | None = 0
    candidates: "Candidates | None" = None

    def shift(self, lines: int, runs: int) -> None:
        """Turn a slice's own numbering into that of its file."""
        for finding in self.report.findings:
            finding.line += lines
            finding.exact_line += lines
            if finding.related:
                finding.related = tuple(
                    changed(one, line=one.line + lines, exact_line=one.exact_line + lines) for one in finding.related
                )
            if finding._unnamed_run:
                finding.run = str(int(finding.run) + runs)
        self.diagnostics.shift(lines)
        if self.candidates is not None:
            self.candidates.shift(lines)
