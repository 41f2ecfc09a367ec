"""Checks the samples of one item, through the same engine as `run`."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future

from tracecheck.engine.engine import Engine
from tracecheck.report.report import RuleResult
from tracecheck.suites.report import Behaviour, Failure, ItemReport
from tracecheck.suites.suite import Item
from tracecheck.suites.turns import as_own_run, own_message
from tracecheck.suites.votes import Grade, summarise
from tracecheck.trace.events import Call, Event, Result
from tracecheck.trace.run import RunState
from tracecheck.trace.timeline import Timeline

# Asks for the votes on one criterion, given the question, the reply and the calls that succeeded.
Grader = Callable[[str, str, str, list[str] | None], Future[Grade]]
_Signature = tuple[bool, tuple[str, ...], tuple[str, ...]]


class ItemScore:
    def __init__(self, item: Item, engine: Engine, grader: Grader | None, *, grades_every_sample: bool) -> None:
        self.item = item
        self.engine = engine
        self.samples = self.crashed = 0
        self._damaged_but_not_failed = 0
        self._quote = engine.read_options.quote
        self._grader = grader
        self._grades_every_sample = grades_every_sample
        self._grades: dict[str, list[Future[Grade]]] = {criterion: [] for criterion in item.criteria}
        self._behaviours: Counter[_Signature] = Counter()

    def add(self, timeline: Timeline) -> None:
        self.samples += 1
        run = timeline.run
        earlier, seen = self._split(timeline)
        checked = (self._check_damaged if run.is_damaged else self._check)(run, earlier, seen)
        calls = [event for event in seen if isinstance(event, Call)]
        good = {event.call for event in seen if isinstance(event, Result) and event.ok is True}
        names = [self._quote.text(call.tool) for call in calls]
        succeeded = tuple(name for name, call in zip(names, calls, strict=True) if call in good)
        self._behaviours[run.ended, tuple(names), succeeded] += 1
        if self._grader is not None and (self.samples == 1 or self._grades_every_sample):
            question, reply = self._quote.redact([str(self.item.turn.get("text", "")), checked.final_text])
            notes = dict.fromkeys(good, "") | {
                result.call: " (launched; its outcome is not known)" for result in checked.unfinished
            }
            done = [
                f"{self._quote.text(call.tool)} {self._quote.value(call.args)}{notes[call]}"
                for call in calls
                if call in notes
            ]
            for criterion, grades in self._grades.items():
                grades.append(self._grader(criterion, question, reply, None if "tool_calls" in run.gaps else done))

    def report(self) -> ItemReport:
        self.engine.wait_for_gates()
        checked = self.engine.tally.report
        passed = self.samples - checked.failed_runs - self._damaged_but_not_failed
        behaviours = sorted(self._behaviours.items(), key=lambda entry: (-entry[1], entry[0]))
        return ItemReport(
            id=self.item.id,
            name=self.item.name,
            tags=list(self.item.tags),
            samples=self.samples,
            passed=passed,
            crashed=self.crashed,
            pass_rate=round(passed / self.samples, 6) if self.samples else None,
            flaky=0 < passed < self.samples,
            fingerprint=self.item.fingerprint,
            behaviours=[
                Behaviour(samples=count, ended=ended, commands=list(commands), events=list(events))
                for (ended, commands, events), count in behaviours
            ],
            failures=[self._failure(rule) for rule in checked.rules if rule.findings],
            judge=[
                summarise(criterion, [grade.result() for grade in grades], self._quote)
                for criterion, grades in self._grades.items()
            ],
        )

    def _split(self, timeline: Timeline) -> tuple[list[Event], list[Event]]:
        """The events of the item's earlier turns, and those that are checked."""
        events = timeline.events
        if not self.item.before:
            return [], events
        if (message := own_message(self.item, timeline)) is None:
            warning = "an item has earlier turns, but its trace shows no user message, so the whole run was checked"
            self.engine.diagnostics.warn(timeline.run.file, timeline.run.place.line, warning)
            return [], events
        start = events.index(message)
        return events[:start], list(as_own_run(events, start))

    def _check(self, run: RunState, earlier: list[Event], events: list[Event]) -> RunState:
        check = self.engine.begin(RunState(run.start))
        check.recall(earlier)
        check.follow(events)
        check.close()
        return check.run

    def _check_damaged(self, run: RunState, earlier: list[Event], events: list[Event]) -> RunState:
        """A sample with an unreadable line has not passed, whether or not a finding blocks as well."""
        self.engine.wait_for_gates()
        failed_before = self.engine.tally.report.failed_runs
        checked = self._check(run, earlier, events)
        self.engine.wait_for_gates()
        self._damaged_but_not_failed += self.engine.tally.report.failed_runs == failed_before
        return checked

    def _failure(self, rule: RuleResult) -> Failure:
        findings = [finding for finding in self.engine.tally.report.findings if finding.id == rule.id]
        first = next((finding for finding in findings if finding.verdict == "fail"), findings[0])
        return Failure(
            id=first.id,
            rule=first.rule,
            verdict=first.verdict,
            blocking=first.blocking,
            samples=rule.failed + rule.abstained,
            file=first.file,
            line=first.line,
            pointer=first.pointer,
            exact_line=first.exact_line,
            run=first.run,
            message=first.message,
        )
