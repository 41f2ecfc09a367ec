"""The linter's own reader and monitors, following a journal line by line."""

import sys
from typing import Any, NamedTuple

from msgspec.structs import replace

from tracecheck.engine.engine import Engine
from tracecheck.engine.hits import finding_of
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.run_check import RunCheck
from tracecheck.formats.native import FORMAT, NativeReader
from tracecheck.guard.ledger import Record
from tracecheck.guard.retries import Retries
from tracecheck.llm.settings import ModelSettings
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.predicates.conditions.state import state_of
from tracecheck.predicates.conditions.world import Facts
from tracecheck.report.findings import Finding
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.events import Call, Event
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.run import RunState


class GuardError(RuntimeError):
    """The guard cannot do its work. The message is fit for the person."""


class StopFindings(NamedTuple):
    """What further work can cure, what rests on things that the guard was not shown, and what went wrong."""

    curable: list[Finding]
    unseen: list[Finding]
    errors: list[str]


class Watch:
    """Its first line must be the run's start. Commands run in `folder`."""

    _check: RunCheck

    def __init__(self, rule_set: RuleSet, name: str, folder: str | None, models: ModelSettings) -> None:
        self._options = CheckOptions(max_findings=sys.maxsize, models=models, command_folder=folder)
        self._engine = Engine(rule_set, self._options, live=True)
        # The journal is native whatever [input] says of other logs, and its refused calls are never fed.
        reading = replace(self._engine.read_options, skip_denied=False, run_name=(), ignore_types=frozenset())
        self._file = TraceFile(name, reading)
        reader = FORMAT.open(self._file)
        assert isinstance(reader, NativeReader)
        self._reader = reader
        self._retries: Retries | None = None

    def feed(self, line: int, text: bytes, record: Record) -> None:
        self._reader.feed([(Origin(self._file.name, line, "", text), record)])
        if self._file.diagnostics.errors:
            raise GuardError(str(self._file.diagnostics.errors[0]))
        if line == 1:
            start, events = self._file.take_events(at_once=True)[0]
            self._check = self._engine.begin(RunState(start))
            if any(traits.on_repeats for traits in self._engine.dispatch.traits):
                self._retries = Retries(self._check.run, self._engine.services.vocabulary, self._check.workspace)
            self._follow(events)
        world = self._engine.services.world
        world.moment = record.get("guard", {}).get("facts")
        self._follow_the_rest()
        world.moment = None

    def give_up_on(self, call_id: str) -> None:
        self._reader.give_up_on(call_id)
        self._follow_the_rest()

    def holds(self, condition: Condition) -> bool:
        return condition.evaluate(state_of(self._check.run, self._engine.services.world)) is True

    def call_at(self, line: int, text: bytes, tool: str, args: Any, alias: str | None, agent: str | None) -> Call:
        origin = Origin(self._file.name, line, "", text, None, agent)
        return Call(origin, self._check.run.tool_calls, tool, None, args, alias)

    def against_call(self, call: Call, on_files: list[Condition], facts: Facts) -> list[Finding]:
        """`facts` gets the answers to the conditions `on_files`, which cannot be worked out again later."""
        run, rules, traits = self._check.run, self._engine.rules, self._engine.dispatch.traits
        world = self._engine.services.world
        world.moment = facts
        try:
            for condition in on_files:
                self.holds(condition)
            objections = self._check.objections(call)
        finally:
            world.moment = None
        return [
            finding_of(hit, rules[slot], run, self._options)
            for slot, hit in objections
            if not (traits[slot].on_repeats and self._retries is not None and self._retries.is_fresh(call))
        ]

    def against_stop(self, line: int) -> StopFindings:
        """It ends the run, so the watch is of no use afterwards."""
        check, engine = self._check, self._engine
        self.feed(line, b"", {"type": "end"})
        past = {monitor: len(monitor.hits or ()) for monitor in check.monitors.values()}
        try:
            check.close()
            engine.wait_for_gates()
        finally:
            engine.close()
        found = StopFindings([], [], [str(error) for error in engine.diagnostics.errors])
        for slot, monitor in sorted(check.monitors.items()):
            for hit in filter(monitor.can_cure, (monitor.hits or [])[past.get(monitor, 0) :]):
                findings = found.unseen if hit.doubt is not None and hit.doubt.unshown else found.curable
                findings.append(finding_of(hit, engine.rules[slot], check.run, self._options))
        return found

    def _follow_the_rest(self) -> None:
        for _, events in self._file.take_events(at_once=True):
            self._follow(events)

    def _follow(self, events: list[Event]) -> None:
        self._check.follow(events)
        if self._retries is not None:
            for event in events:
                self._retries.take(event)
