from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.rules.base import CALLS, Example, Monitor, Rule
from tracecheck.rules.user_code import FunctionKey
from tracecheck.rules.view import Step, view_of
from tracecheck.trace.events import Gap
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Timeline

MESSAGE_LENGTH = 1000


class Custom(Rule):
    """Your Python function of the run returns no message.

    It gets a `tracecheck.Run`, and returns or yields messages, each a string or a `(step, string)` pair. One finding a
    message. If it raises, the rule abstains. It needs `--allow-exec`, and holds each run in memory.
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

    def monitor(self) -> type["CustomMonitor"]:
        return CustomMonitor

    def wants(self, tool: str) -> bool:
        return True

    def passes_when_idle(self) -> bool:
        return False

    def pass_needs(self) -> frozenset[Gap]:
        return CALLS


class CustomMonitor(Monitor[Custom], Timeline):
    def __init__(self, rule: Custom, run: Run) -> None:
        super().__init__(rule, run)
        self.events = []

    def on_end(self) -> None:
        run, function = self.run, self.rule.call
        quote = run.trace.quote
        messages = function.messages(view_of(run, self.events))
        if isinstance(messages, Unknown):
            self.abstain(run, quote.text(messages.reason, MESSAGE_LENGTH))
            return
        if len(messages) == 2 and isinstance(messages[0], Step):  # one pair, returned bare
            messages = [tuple(messages)]
        for message in messages:
            match message:
                case str():
                    self.fail(run, quote.text(message, MESSAGE_LENGTH))
                case (Step() as step, str() as text):
                    self.fail(step, quote.text(text, MESSAGE_LENGTH))
                case _:
                    self.abstain(run, f"{function.name} gave a {type(message).__name__}, not a message")
