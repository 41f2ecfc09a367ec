"""Runs a suite: gives each run to its item, and adds up the report."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck._util.secrets import Concealer
from tracecheck._util.text import counted
from tracecheck._util.values import canonical
from tracecheck._util.workers import Workers
from tracecheck.engine.dead_rules import warn_of_dead_rules
from tracecheck.engine.engine import Engine
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.sightings import Sightings
from tracecheck.engine.timelines import read_timelines
from tracecheck.formats.finding.folders import find_traces
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics, Problem
from tracecheck.rules.gates.runner import GateRunner
from tracecheck.suites import rates, votes
from tracecheck.suites.report import VERSION, ItemReport, Note, SuiteReport
from tracecheck.suites.sampling import Sample, set_aside
from tracecheck.suites.scoring import ItemScore
from tracecheck.suites.suite import Item, Suite
from tracecheck.suites.turns import stops_in_earlier_turn
from tracecheck.trace.run import RunState
from tracecheck.trace.timeline import Timeline


class Evaluation:
    """All items share one pool of gates and one model client, so that their limits hold for the whole suite."""

    def __init__(self, suite: Suite, items: Sequence[Item], options: CheckOptions) -> None:
        self._suite = suite
        self._diagnostics = Diagnostics()
        self._read_options = replace(suite.settings.read_options, input_format=options.input_format)
        self._gates = GateRunner(suite.settings.gates, options.models, self._read_options.quote)
        self._voters = Workers(options.models.concurrency)
        every_sample = suite.judging is not None and suite.judging.judge_every_sample
        self._scores = {
            item.id: ItemScore(
                item,
                Engine(item.rule_set, replace(options, max_findings=1), gates=self._gates),
                self._grade if item.criteria else None,
                grades_every_sample=every_sample,
            )
            for item in items
        }

    def add_recorded(self, traces: Sequence[str], item_key: FieldPath) -> None:
        known = {item.id for item in self._suite.items}

        def take(timeline: Timeline) -> None:
            run = timeline.run
            item_id = next((name for name in _names_for(run, item_key) if name in known), None)
            if item_id is None:
                self._diagnostics.warn(
                    run.file, run.place.line, f"a run matches no item by {item_key}, file name or folder"
                )
            elif item_id in self._scores and stops_in_earlier_turn(self._scores[item_id].item, timeline):
                self._diagnostics.warn(
                    run.file, run.place.line, "a run stops in one of its item's earlier turns, and is no sample"
                )
            elif item_id in self._scores:
                self._scores[item_id].add(timeline)

        read_timelines(
            find_traces(traces, self._read_options, self._diagnostics), self._read_options, self._diagnostics, take
        )

    def add_sample(self, sample: Sample) -> None:
        score, path, problem = self._scores[sample.item.id], sample.path, sample.crash
        line = None
        if problem is None:
            diagnostics = Diagnostics()
            runs: list[Timeline] = []
            read_timelines([Source(str(path))], self._read_options, diagnostics, runs.append)
            if len(runs) > 1 and not sample.item.before:  # else each earlier turn may be a run of its own
                diagnostics.error(None, None, f"it holds {len(runs)} runs, not one")
            elif runs and stops_in_earlier_turn(sample.item, runs[-1]):
                diagnostics.error(None, None, "it stops in one of the earlier turns")
            if not diagnostics.errors:
                self._diagnostics.merge(diagnostics)
                score.add(runs[-1])
                return
            self._diagnostics.secrets |= diagnostics.secrets
            cause = diagnostics.errors[0]
            path, line, problem = set_aside(sample), cause.line, f"the agent's trace cannot be used: {cause.message}"
        score.crashed += 1
        self._diagnostics.error(str(path), line, f'item "{sample.item.id}", sample {sample.number}: {problem}')

    def abandon(self) -> None:
        self._voters.close(interrupted=True)
        self._gates.close(self._diagnostics, interrupted=True)

    def report(self, min_pass_rate: float) -> SuiteReport:
        items = [score.report() for score in self._scores.values()]
        self._voters.close()
        self._gates.close(self._diagnostics, interrupted=False)
        self._note_gaps(items)
        if self._diagnostics.secrets:
            concealer = Concealer(self._diagnostics.secrets)
            items = [_concealed(item, concealer) for item in items]
        errors = self._diagnostics.all_errors()
        below = any(item.is_below(min_pass_rate) for item in items)
        counts = [(item.passed, item.samples) for item in items if item.samples]
        return SuiteReport(
            version=VERSION,
            suite=self._suite.name,
            verdict="error" if errors else "fail" if below else "pass",
            min_pass_rate=min_pass_rate,
            pass_rate=round(rates.pass_rate(counts), 6) if counts else None,
            pass_rate_interval=rates.interval(counts) if counts else None,
            pass_at_k=rates.pass_at_k(counts) if counts else {},
            pass_hat_k=rates.pass_hat_k(counts) if counts else {},
            items=items,
            errors=notes(errors),
            warnings=notes(self._diagnostics.all_warnings()),
        )

    def _grade(self, criterion: str, question: str, reply: str, events: list[str] | None) -> Future[votes.Grade]:
        assert self._suite.judging is not None
        ask = partial(votes.grade, self._gates.models, self._suite.judging, criterion, question, reply, events)
        return self._voters.submit(ask)

    def _note_gaps(self, items: list[ItemReport]) -> None:
        diagnostics, scores = self._diagnostics, self._scores.values()
        seen = Sightings()
        for score in scores:
            seen.merge(score.engine.dispatch.sightings)
        for score, item in zip(scores, items, strict=True):
            diagnostics.merge(score.engine.diagnostics)
            if not item.samples and not item.crashed:
                diagnostics.error(score.item.file, None, f'the item "{item.id}" has no sample')
            if not score.item.rule_set.rules:
                diagnostics.warn(score.item.file, None, "an item has no expectation, so every sample of it passes")
            warn_of_dead_rules(score.item.rule_set, seen, diagnostics, score.item.file)
            for criterion in item.judge:
                if criterion.score is None and item.samples:
                    diagnostics.warn(score.item.file, None, f"{criterion.criterion} got no score: {criterion.reason}")
        samples, active = sum(item.samples for item in items), sum(score.engine.tally.active_runs for score in scores)
        if samples and not active:
            diagnostics.error(None, None, "nothing to check: no sample has a model turn or a tool call")
        elif active < samples:
            diagnostics.warn(None, None, f"{counted(samples - active, 'sample')} had no model turn and no tool call")


def notes(problems: Sequence[Problem]) -> list[Note]:
    return [Note(file=problem.file, line=problem.line, message=problem.message) for problem in problems]


def _concealed(item: ItemReport, concealer: Concealer) -> ItemReport:
    """An agent's samples are read one by one, so a secret may be found after a finding has quoted it."""
    hide = concealer.hide
    failures = [
        one.model_copy(update={"message": hide(one.message), "run": hide(one.run), "pointer": hide(one.pointer)})
        for one in item.failures
    ]
    behaviours = [
        one.model_copy(update={"commands": list(map(hide, one.commands)), "events": list(map(hide, one.events))})
        for one in item.behaviours
    ]
    judge = [one.model_copy(update={"reason": one.reason and hide(one.reason)}) for one in item.judge]
    return item.model_copy(update={"failures": failures, "behaviours": behaviours, "judge": judge})


def _names_for(run: RunState, item_key: FieldPath) -> list[str]:
    """The ids that a run may belong to, best first. Its metadata, where it has the key, is the only one."""
    value = item_key.get(run.meta)
    if value is not MISSING and value is not None:
        return [value if isinstance(value, str) else canonical(value)]
    path = Path(run.file).absolute()
    parts = path.name.split(".")
    return [*(".".join(parts[:length]) for length in range(max(len(parts) - 1, 1), 0, -1)), path.parent.name]
