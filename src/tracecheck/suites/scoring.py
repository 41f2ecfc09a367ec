"""Checks the samples of one item, through the same engine as `run`."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future

from tracecheck.engine.checker import Checker
from tracecheck.engine.replay import play_again
from tracecheck.report.report import RuleResult
from tracecheck.suites.report import Behaviour, Failure, ItemReport
from tracecheck.suites.suite import Item
from tracecheck.suites.votes import Grade, summarise
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Event

# Asks for the votes on one criterion, given the question, the reply and the calls that succeeded.
Grader = Callable[[str, str, str, list[str] | None], Future[Grade]]
_Signature = tuple[bool, tuple[str, ...], tuple[str, ...]]


class ItemScore:
    def __init__(self, item: Item, checker: Checker, grader: Grader | None, *, grades_every_sample: bool) -> None:
        self.item = item
        self.checker = checker
        self.samples = self.crashed = 0
        self._quote = checker.read_options.quote
        self._grader = grader
        self._grades_every_sample = grades_every_sample
        self._grades: dict[str, list[Future[Grade]]] = {criterion: [] for criterion in item.criteria}
        self._behaviours: Counter[_Signature] = Counter()

    def add(self, run: Run, events: list[Event]) -> None:
        self.samples += 1
        seen = self._last_turn(run, events) if self.item.before else events
        play_again(run, seen, self.checker, whole=seen is events)
        calls = [event.data for event in seen if event.kind == "tool_call"]
        names = [self._quote.text(call.tool) for call in calls]
        succeeded = tuple(name for name, call in zip(names, calls, strict=True) if call.ok)
        self._behaviours[run.ended, tuple(names), succeeded] += 1
        if self._grader is not None and (self.samples == 1 or self._grades_every_sample):
            answered = any(event.kind == "model" for event in seen)
            question, reply = self._quote.redact([str(self.item.turn.get("text", "")), run.final_text * answered])
            done = [f"{self._quote.text(call.tool)} {self._quote.value(call.args)}" for call in calls if call.ok]
            for criterion, grades in self._grades.items():
                grades.append(self._grader(criterion, question, reply, None if "tool_calls" in run.unknown else done))

    def lacks_the_turn(self, events: list[Event]) -> bool:
        """Whether the run stops in one of the earlier turns, which are not observed."""
        start = _last_user_message(events) if self.item.before else None
        said = None if start is None else events[start].data
        return (
            start is not None
            and said != self.item.turn.get("text")
            and any(said == turn.get("text") for turn in self.item.before)
        )

    def report(self) -> ItemReport:
        self.checker.wait_for_gates()
        checked = self.checker.tally.report
        passed = self.samples - checked.failed_runs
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

    def _failure(self, rule: RuleResult) -> Failure:
        findings = [finding for finding in self.checker.tally.report.findings if finding.id == rule.id]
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

    def _last_turn(self, run: Run, events: list[Event]) -> list[Event]:
        """The last user message and what follows it, with the instructions and the to-do list that still stand."""
        start = _last_user_message(events)
        if start is None:
            message = "an item has earlier turns, but its trace shows no user message, so the whole run was checked"
            self.checker.log.warn(run.trace.file, run.line, message)
            return events
        return [*(event for event in events[:start] if event.kind in ("system", "todos")), *events[start:]]


def _last_user_message(events: list[Event]) -> int | None:
    """Text that rides along with a tool result opens no turn."""
    for index in reversed(range(len(events))):
        event, before = events[index], events[index - 1]
        rides_along = index > 0 and before.kind == "tool_result" and before[1:3] == event[1:3]
        if event.kind == "user" and not rides_along:
            return index
    return None
