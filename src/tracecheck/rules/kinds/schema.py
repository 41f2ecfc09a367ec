from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.json_schema import SchemaKey
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call


class Schema(CallRule):
    """The arguments of every selected call, failed or not, satisfy a JSON Schema.

    The draft is 2020-12 unless `$schema` names another, and `format` is checked. A `$ref` must point into the schema
    itself: nothing is fetched. Arguments that were not recorded, or are not JSON, abstain. One finding per call, with
    its first problem.
    """

    example = Example(
        rule='tool = "book"\nschema = { required = ["seats"], properties = { seats = { maximum = 5 } } }',
        failing='{"type":"tool_call","tool":"book","args":{"seats":6},"ok":true}',
        passing='{"type":"tool_call","tool":"book","args":{"seats":2},"ok":true}',
    )

    # pydantic's models have a method named `schema`.
    schema_: SchemaKey = Field(
        alias="schema", description="A JSON Schema as a table, or the name of a JSON file, relative to the rule file."
    )

    def traits(self) -> Traits:
        return self.each_call()._replace(counts_checked=True)

    def monitor(self) -> type["SchemaMonitor"]:
        return SchemaMonitor


class SchemaMonitor(Monitor[Schema]):
    def on_call(self, call: Call) -> None:
        selected = self.takes_up(self.rule.selector, call)
        if selected is False:
            return
        doubt = unreadable(call.args)
        problem = self.rule.schema_.problem(call.args, self.context.quote) if doubt is None else doubt
        if problem is None:
            return
        if isinstance(problem, Unknown):
            self.cannot_tell(call, problem)
        elif selected is True:
            self.fail(call, f"the arguments of {self.name(call)} break the schema: {problem}")
        else:
            self.cannot_tell(call, selected)

    before_call = on_call
