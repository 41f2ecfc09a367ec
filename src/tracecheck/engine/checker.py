"""Runs a rule set over runs as they stream by."""

from dataclasses import replace
from itertools import repeat
from typing import Any

from tracecheck.engine.near_misses import near_misses
from tracecheck.engine.tally import FINDINGS_ALWAYS_KEPT, CheckOptions, Tally
from tracecheck.model.dispatch import Dispatch, Watch
from tracecheck.model.report import Report
from tracecheck.model.run import Run
from tracecheck.readers.read import Progress, read_source
from tracecheck.readers.sources import Source
from tracecheck.rules.base import Monitor
from tracecheck.rules.ruleset import RuleSet

_GAP_NAMES = {
    "model_calls": "model turns",
    "tool_calls": "tool calls",
    "user": "user messages",
    "model_text": "model text",
}


class Checker:
    def __init__(self, rule_set: RuleSet, options: CheckOptions, *, live: bool = False) -> None:
        """If `live`, the run is still going on, so what conditions learn of the working directory is not cached."""
        self.rules = rules = rule_set.rules
        self.tally = Tally(rules, options)
        self.log = self.tally.log
        self.dispatch = Dispatch(
            [Watch(rule.monitor(), rule, rule.wants, rule.budget()) for rule in rules], self._judge
        )
        self.read_options = replace(
            rule_set.read_options,
            input_format=options.input_format,
            max_hits=max(options.max_findings, FINDINGS_ALWAYS_KEPT),
        )
        idle_tests = enumerate(rule.passes_when_idle() for rule in rules)
        self._may_fail_when_idle = [(slot, test or None) for slot, test in idle_tests if test is not True]
        self._conditional = [(slot, rule.when) for slot, rule in enumerate(rules) if rule.when is not None]
        if live or any(rule.has_conditions() for rule in rules):
            self._prepare_for_conditions(rule_set, cache=not live)

    def check_source(self, source: Source, progress: Progress | None = None) -> None:
        self.tally.report.files += read_source(source, self.read_options, self.dispatch, self.log, progress)

    def report(self) -> Report:
        for message in near_misses(self.rules, self.dispatch.routes, self.read_options.quote):
            self.log.warn(None, None, message)
        return self.tally.finish()

    def _prepare_for_conditions(self, rule_set: RuleSet, *, cache: bool) -> None:
        from tracecheck.conditions.state import state_of
        from tracecheck.conditions.world import World

        self._state_of = state_of
        self.read_options = replace(self.read_options, world=World(rule_set.models, cache=cache))
        if any(selector.keys.call_when for rule in self.rules for selector in rule.selectors()):
            self.dispatch.snapshot = state_of

    def _judge(self, run: Run) -> None:
        tally = self.tally
        tally.report.runs += 1
        if run.model_calls or run.tool_calls:
            tally.active_runs += 1
        monitors = run.observers
        for slot, passes in zip(range(len(monitors)), repeat(None)) if run.unknown else self._may_fail_when_idle:
            if monitors[slot] is None and not (passes and passes(run)):
                run.start(slot)
        with_hits = self._set_aside(run) if self._conditional else []
        for slot in run.started:
            monitor = monitors[slot]
            monitor.on_end()
            if run.unknown:
                _allow_for_gaps(monitor)
            if monitor.hits is not None:
                with_hits.append((slot, monitor))
        if with_hits:
            tally.add(run, sorted(with_hits))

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
                self.tally.report.rules[slot].skipped += 1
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
