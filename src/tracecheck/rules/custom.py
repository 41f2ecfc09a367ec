from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.monitor import Context, Monitor
from tracecheck.rules.user_code import FunctionKey
from tracecheck.rules.view import Step, view_of
from tracecheck.trace.events import RunStep
from tracecheck.trace.gaps import CALLS
from tracecheck.trace.origin import Origin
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

    def traits(self) -> Traits:
        return Traits(pass_needs=CALLS, judges_calls=False)

    def monitor(self) -> type["CustomMonitor"]:
        return CustomMonitor


class CustomMonitor(Monitor[Custom]):
    def __init__(self, rule: Custom, context: Context) -> None:
        super().__init__(rule, context)
        self.timeline = Timeline(self.run)

    def on_step(self, step: RunStep) -> None:
        self.timeline.add(step)

    def on_end(self) -> None:
        run, function, quote = self.run, self.rule.call, self.context.quote
        messages = function.messages(view_of(self.timeline))
        origins = {(event.at.line, event.at.pointer): event.at for event in self.timeline.events}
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
                    at = origins.get((step.line, step.pointer)) or Origin(run.file, step.line, step.pointer)
                    self.fail(at, quote.text(text, MESSAGE_LENGTH))
                case _:
                    self.abstain(run, f"{function.name} gave a {type(message).__name__}, not a message")
