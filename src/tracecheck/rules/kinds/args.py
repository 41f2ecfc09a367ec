from pydantic import Field

from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.keys import FieldKey, RegexKey
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call


class Args(CallRule):
    """Every selected call has a string in `field` that matches `pattern`.

    A missing field fails, and so does a value that is not a string. One finding per call.
    """

    example = Example(
        rule="""tool = "edit_file"\nfield = "path"\npattern = '^src/'""",
        failing='{"type":"tool_call","tool":"edit_file","args":{"path":"vendor/lib.py"},"ok":true}',
        passing='{"type":"tool_call","tool":"edit_file","args":{"path":"src/app.py"},"ok":true}',
    )

    field: FieldKey = Field(description="A top-level key of the arguments, or a `/json/pointer`.")
    pattern: RegexKey = Field(description="The regex that the value must match.")

    def traits(self) -> Traits:
        return self.each_call()._replace(counts_checked=True)

    def monitor(self) -> type["ArgsMonitor"]:
        return ArgsMonitor


class ArgsMonitor(Monitor[Args]):
    def on_call(self, call: Call) -> None:
        rule = self.rule
        selected = self.takes_up(rule.selector, call)
        if selected is False:
            return
        value = rule.field.get(call.args)
        if type(value) is str and rule.pattern.search(value):
            return
        doubt = unreadable(call.args) if selected is True else selected
        if doubt is not None:
            self.cannot_tell(call, doubt)
        elif type(value) is str:
            self.fail(
                call, f"{self.name(call)} has {rule.field} = {self.quote(value)}, which does not match {rule.pattern}"
            )
        else:
            self.fail(call, self.why_no_text(call, rule.field))

    before_call = on_call
