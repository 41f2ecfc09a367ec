from collections.abc import Iterator
from itertools import compress, product
from typing import NamedTuple

from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.report.findings import Verdict
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Hit
from tracecheck.rules.kinds.custom.view import Step, view_of
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.user_code import FunctionKey
from tracecheck.trace.events import Call, Message, RunStep
from tracecheck.trace.gaps import CALLS
from tracecheck.trace.origin import Origin, Place
from tracecheck.trace.timeline import Timeline

MESSAGE_LENGTH = 1000
MOST_CALLS_TRIED_APART = 3


class Custom(Rule):
    """Your Python function of the run returns no message.

    It gets a `tracecheck.Run`, and returns or yields messages, each a string or a `(step, string)` pair. Each message
    is a finding. If it raises, the rule abstains. It needs `--allow-exec`, and holds each run in memory.

    Where calls are still running, the function is called for each way in which they may end, and the rule abstains if
    that decides the verdict. More than three such calls are tried only as all failing and as all succeeding.
    """

    example = Example(
        rule='call = "checks.py:short_answer"',
        failing='{"type":"model","text":"Well, as it happens, it ships on Monday."}',
        passing='{"type":"model","text":"On Monday."}',
        files={
            "checks.py": "def short_answer(run):\n"
            "    if len(run.final_text.split()) > 5:\n"
            '        yield run.steps[-1], "the answer is over five words"\n'
        },
    )

    call: FunctionKey = Field(description='The function, as `"file.py:name"`, relative to the rule file.')

    def traits(self) -> Traits:
        return Traits(pass_needs=CALLS, judges_calls=False, judges_stops=True)

    def monitor(self) -> type["CustomMonitor"]:
        return CustomMonitor


class _Said(NamedTuple):
    verdict: Verdict
    at: Place
    text: str


def _ways_to_end(calls: list[Call]) -> list[set[Call]]:
    """Each as the calls that succeed."""
    if len(calls) > MOST_CALLS_TRIED_APART:
        return [set(), set(calls)]
    return [set(compress(calls, outcomes)) for outcomes in product((False, True), repeat=len(calls))]


class CustomMonitor(Monitor[Custom]):
    def __init__(self, rule: Custom, context: Context) -> None:
        super().__init__(rule, context)
        self.timeline = Timeline(self.run)

    def on_step(self, step: RunStep) -> None:
        self.timeline.add(step)

    def on_end(self) -> None:
        unfinished = self.run.unfinished
        answers = [list(self._call(way)) for way in _ways_to_end([result.call for result in unfinished])]
        said = answers[0]
        if any(answer != said for answer in answers):
            always = set(said).intersection(*answers)
            common = [one for one in said if one in always]
            always_fails = all(any(one.verdict == "fail" for one in answer) for answer in answers)
            said = common or (said if always_fails else [])
            if not said:
                self.abstain(unfinished[0].call, "the verdict rests on a call whose outcome is not known")
        for verdict, at, text in said:
            report = self.fail if verdict == "fail" else self.abstain
            report(at, self.context.quote.text(text, MESSAGE_LENGTH))

    def can_cure(self, hit: Hit) -> bool:
        """A step of an earlier turn stays as it was."""
        prompts = (event for event in reversed(self.timeline.events) if type(event) is Message and event.role == "user")
        return hit.place == self.run.place or hit.place.line >= next((prompt.at.line for prompt in prompts), 0)

    def _call(self, taken_as_successes: set[Call]) -> Iterator[_Said]:
        function = self.rule.call
        messages = function.messages(view_of(self.timeline, taken_as_successes))
        if isinstance(messages, Unknown):
            yield _Said("abstain", self.run.place, messages.reason)
            return
        origins = {(event.at.file, event.at.line, event.at.pointer): event.at for event in self.timeline.events}
        if len(messages) == 2 and isinstance(messages[0], Step):  # one pair, returned bare
            messages = [tuple(messages)]
        for message in messages:
            match message:
                case str():
                    yield _Said("fail", self.run.place, message)
                case (Step() as step, str() as text):
                    where = step.file or self.run.file, step.line, step.pointer
                    at = origins.get(where) or Origin(*where)
                    yield _Said("fail", at.place, text)
                case _:
                    yield _Said(
                        "abstain", self.run.place, f"{function.name} gave a {type(message).__name__}, not a message"
                    )
