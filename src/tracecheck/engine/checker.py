"""Runs a rule set over runs as they stream by."""

import sys
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tracecheck.engine.near_misses import near_misses
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.tally import FINDINGS_ALWAYS_KEPT, Judged, Tally
from tracecheck.formats.read import Progress, read_source
from tracecheck.inputs.sources import Source
from tracecheck.report.identity import portable
from tracecheck.report.report import Report
from tracecheck.rules.base import Monitor
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.dispatch import MAX_ROUTES, Dispatch, Watch
from tracecheck.trace.events import Gap
from tracecheck.trace.run import Run

if TYPE_CHECKING:
    from tracecheck.engine.parallel.units import Part
    from tracecheck.rules.gates.runner import GateRunner

_GAP_NAMES = {
    "model_calls": "model turns",
    "tool_calls": "tool calls",
    "user": "user messages",
    "model_text": "model text",
    "tool_outputs": "tool outputs",
}


class Checker:
    def __init__(
        self, rule_set: RuleSet, options: CheckOptions, *, live: bool = False, gates: "GateRunner | None" = None
    ) -> None:
        """If `live`, the run is still going on, so what conditions learn of the working directory is not cached."""
        self.rules = rules = rule_set.rules
        self.tally = Tally(rules, options)
        self.log = self.tally.log
        self._tools_elsewhere: set[str] = set()
        self._left_out = rule_set.left_out
        watches = [Watch(rule.monitor(), rule, rule.wants, rule.budget()) for rule in rules]
        self._keeps_details = options.details
        if options.details:
            from tracecheck.engine.details import BoundedTimeline

            watches.append(Watch(BoundedTimeline))
        self.dispatch = Dispatch(watches, self._judge)
        self.read_options = replace(
            rule_set.read_options,
            input_format=options.input_format,
            # Which findings are new is known only at the end of a run, so with a baseline none may be dropped before.
            max_hits=sys.maxsize if options.uses_baseline else max(options.max_findings, FINDINGS_ALWAYS_KEPT),
            identities=options.identities or options.uses_baseline,
        )
        idle_tests = enumerate(rule.passes_when_idle() for rule in rules)
        self._may_fail_when_idle = [(slot, test or None) for slot, test in idle_tests if test is not True]
        self._by_gaps: dict[tuple[Gap, ...], list[tuple[int, None]]] = {}
        self._conditional = [(slot, rule.when) for slot, rule in enumerate(rules) if rule.when is not None]
        if live or any(any(rule.conditions()) for rule in rules):
            self._prepare_for_conditions(rule_set, cache=not live)
        self._gate_slots = frozenset(slot for slot, rule in enumerate(rules) if rule.rule == "gate")
        self._waiting: deque[tuple[Judged, list[tuple[int, Any]]]] = deque()
        if self._gate_slots:
            from tracecheck.rules.gates.runner import GateRunner

            gates = gates or GateRunner(rule_set.gates, options.models, self.read_options.quote)
            self.read_options = replace(self.read_options, gates=gates)

    def check_source(self, source: Source, progress: Progress | None = None) -> None:
        report = self.tally.report
        runs_before, errors_before = report.runs, self.log.error_count
        if read_source(source, self.read_options, self.dispatch, self.log, progress):
            self.count_file(source, runs=report.runs - runs_before, errors=self.log.error_count - errors_before)

    def count_file(self, source: Source, *, runs: int, errors: int) -> None:
        self.tally.report.files += 1
        result = self.tally.of_file(source.name)
        result.runs, result.has_errors = runs, errors > 0
        if source.folder is not None:
            self.log.folders[source.folder] = True

    def merge(self, part: "Part") -> None:
        self.tally.merge(part.report)
        self.tally.active_runs += part.active_runs
        self.log.merge(part.log)
        self._tools_elsewhere.update(part.tools[: MAX_ROUTES - len(self._tools_elsewhere)])

    def tools_called(self) -> set[str]:
        return {*self.dispatch.routes, *self._tools_elsewhere}

    def wait_for_gates(self, leaving: int = 0) -> None:
        """Count the runs that wait for gates, in their order, and wait until only `leaving` of them are left."""
        while self._waiting:
            judged, gates = self._waiting[0]
            if not all(monitor.settle(wait=len(self._waiting) > leaving) for _, monitor in gates):
                return
            self._waiting.popleft()
            for slot, monitor in gates:
                self.tally.add_gate_results(monitor.rule.id, monitor.gate_results, monitor.gate_totals)
                _allow_for_gaps(monitor)
                if monitor.hits is not None:
                    judged.with_hits.append((slot, monitor))
            self.tally.add(judged)

    def close(self, *, interrupted: bool = False) -> None:
        if self._gate_slots:
            if not interrupted:
                self.wait_for_gates()
            self.read_options.gates.close(self.log, interrupted=interrupted)

    def report(self) -> Report:
        for message in near_misses(self.rules, self.tools_called(), self.read_options.quote):
            self.log.warn(None, None, message)
        if baseline := self.tally.options.baseline:
            from tracecheck.report.baseline import stale_warnings

            files = {portable(file) for file, result in self.tally.report.by_file.items() if not result.has_errors}
            for message in stale_warnings(baseline - self.tally.report.known, files, self._left_out):
                self.log.warn(None, None, message)
        return self.tally.finish()

    def _prepare_for_conditions(self, rule_set: RuleSet, *, cache: bool) -> None:
        from tracecheck.predicates.conditions.state import state_of
        from tracecheck.predicates.conditions.world import World

        self._state_of = state_of
        self.read_options = replace(self.read_options, world=World(rule_set.models, cache=cache))
        if any(selector.keys.call_when for rule in self.rules for selector in rule.selectors()):
            self.dispatch.snapshot = state_of

    def _judge(self, run: Run) -> None:
        tally = self.tally
        tally.report.runs += 1
        if run.model_calls or run.tool_calls:
            tally.active_runs += 1
        events = self._take_events(run) if self._keeps_details else None
        monitors = run.observers
        for slot, passes in self._hurt_by(tuple(run.unknown)) if run.unknown else self._may_fail_when_idle:
            if monitors[slot] is None and not (passes and passes(run)):
                run.start(slot)
        with_hits = self._set_aside(run) if self._conditional else []
        gates = self._start_gates(run) if self._gate_slots else None
        for slot in run.started:
            monitor = monitors[slot]
            monitor.on_end()
            if run.unknown:
                _allow_for_gaps(monitor)
            if monitor.hits is not None:
                with_hits.append((slot, monitor))
        if gates is not None:
            self._waiting.append((Judged(run, with_hits, run.trace.find_line, events), gates))
            self.wait_for_gates(leaving=self.read_options.gates.most_waiting)
        elif with_hits:
            tally.add(Judged(run, with_hits, run.trace.find_line, events))

    def _hurt_by(self, gaps: tuple[Gap, ...]) -> list[tuple[int, None]]:
        """The rules that cannot be taken to pass a run with these gaps, just because no event reached them."""
        if gaps not in self._by_gaps:
            self._by_gaps[gaps] = [
                (slot, None)
                for slot, rule in enumerate(self.rules)
                if rule.passes_when_idle() is not True or not rule.pass_needs().isdisjoint(gaps)
            ]
        return self._by_gaps[gaps]

    def _take_events(self, run: Run) -> list[Any]:
        """Take out the observer that follows the rules' monitors."""
        timeline = run.observers.pop()
        if timeline is None:
            return []
        run.started.remove(len(self.rules))
        return list(timeline.events)

    def _start_gates(self, run: Run) -> list[tuple[int, Any]]:
        """Take out the gates' monitors, whose verdicts come later."""
        gates = [(slot, run.observers[slot]) for slot in sorted(self._gate_slots.intersection(run.started))]
        run.started = [slot for slot in run.started if slot not in self._gate_slots]
        for _, monitor in gates:
            monitor.on_end()
        return gates

    def _set_aside(self, run: Run) -> list[tuple[int, Monitor[Any]]]:
        """Take out the rules whose `when` is not true, and return the abstains of those where it is unknown."""
        state = self._state_of(run)
        aside = set()
        abstains: list[tuple[int, Monitor[Any]]] = []
        for slot, when in self._conditional:
            applies = when.evaluate(state)
            if applies is True:
                continue
            aside.add(slot)
            if applies is False:
                self.tally.skip(run, slot)
            else:
                monitor = Monitor(self.rules[slot], run)
                monitor.abstain(run, f"cannot tell whether this rule applies: {applies.reason}")
                abstains.append((slot, monitor))
        run.started = [slot for slot in run.started if slot not in aside]
        return abstains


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
