from collections.abc import Iterator

from pydantic import Field

from tracecheck.predicates.keys import NamesKey
from tracecheck.predicates.names import Names
from tracecheck.rules.base import Example, Monitor, Rule
from tracecheck.trace.events import Call


class Allows(Rule):
    """Every call's name matches the list.

    One finding a call, whether it failed or not.
    """

    example = Example(
        rule='tools = ["search", "get_*"]',
        failing='{"type":"tool_call","tool":"delete_order","ok":true}',
        passing='{"type":"tool_call","tool":"get_order","ok":true}',
    )

    tools: NamesKey = Field(description="The names or `*` globs of the tools that may be called.")

    def monitor(self) -> type["AllowsMonitor"]:
        return AllowsMonitor

    def wants(self, tool: str) -> bool:
        return tool not in self.tools

    def tool_names(self) -> Iterator[Names]:
        yield self.tools


class AllowsMonitor(Monitor[Allows]):
    def on_call(self, call: Call) -> None:
        self.fail(call, f"not among the allowed tools: {self.show(call)}")
