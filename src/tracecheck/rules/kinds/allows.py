from collections.abc import Iterator

from pydantic import Field

from tracecheck.predicates.keys import NamesKey
from tracecheck.predicates.names import Names
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call
from tracecheck.trace.gaps import CALLS


class Allows(Rule):
    """Every call's name matches the list.

    One finding per call, whether it failed or not.
    """

    names_permit = True
    example = Example(
        rule='tools = ["search", "get_*"]',
        failing='{"type":"tool_call","tool":"delete_order","ok":true}',
        passing='{"type":"tool_call","tool":"get_order","ok":true}',
    )

    tools: NamesKey = Field(description="The names or `*` globs of the tools that may be called.")

    def traits(self) -> Traits:
        return Traits(sees=lambda tool: tool not in self.tools, passes_idle=True, pass_needs=CALLS, sliceable=True)

    def monitor(self) -> type["AllowsMonitor"]:
        return AllowsMonitor

    def tool_names(self) -> Iterator[Names]:
        yield self.tools


class AllowsMonitor(Monitor[Allows]):
    def on_call(self, call: Call) -> None:
        if not self.rule.tools.has_either(call.tool, call.alias):
            self.fail(call, f"not among the allowed tools: {self.show(call)}")

    before_call = on_call
