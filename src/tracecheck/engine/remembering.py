"""Feeds a run's events to the memory that its expressions read."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracecheck._util.truth import all_of, any_of
from tracecheck.engine.sightings import MAX_TOOLS
from tracecheck.predicates.expressions.expression import Expression
from tracecheck.predicates.expressions.memory import Memory
from tracecheck.predicates.pick import pick_took_effect
from tracecheck.predicates.remember import RememberKeys
from tracecheck.predicates.selector import Selector
from tracecheck.rules.context import Context
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Event, Message, Result, Turn


class Remembering:
    """One for a whole check. `tables` are those that some expression names."""

    def __init__(
        self, expressions: Sequence[Expression], selectors: Sequence[Selector], tables: Mapping[str, RememberKeys]
    ) -> None:
        self._tables = tables
        self._conditional = [(one, one.keys.if_) for one in selectors if one.keys.if_ is not None]
        every = [*expressions, *(condition for _, condition in self._conditional)]
        self._names = frozenset[str]().union(*(one.names for one in every), *(one.names for one in tables.values()))
        self._read_late = {name for one in every if one.needs_result for name in one.names}
        self._by_tool: dict[tuple[str, str | None], tuple[list[Expression], list[str]]] = {}

    def start(self, context: Context) -> None:
        context.memory_if_kept = Memory(context.run, self._names, self._tables)

    def note(self, event: Event, context: Context) -> None:
        memory = context.memory
        if type(event) is Call:
            memory.begin(event, self._for(event)[0])
        elif type(event) is Result:
            conditions, tables = self._for(event.call)
            memory.end(event, conditions)
            for name in tables:
                picks = self._tables[name].selector.picks(event.call, event.ok, context)
                selected = any_of(all_of((pick.selected, pick_took_effect(pick, event))) for pick in picks)
                if selected is not False and event.answered:
                    memory.learn(name, event, selected, keeps_history=name in self._read_late)
        elif type(event) is Turn or type(event) is Message:
            memory.hear(event)

    def _for(self, call: Call) -> tuple[list[Expression], list[str]]:
        key = call.tool, call.alias
        found = self._by_tool.get(key)
        if found is None:
            conditions = [condition for selector, condition in self._conditional if selector.names(*key)]
            found = conditions, [name for name, table in self._tables.items() if table.selector.names(*key)]
            if len(self._by_tool) < MAX_TOOLS:
                self._by_tool[key] = found
        return found


def allow_for_late_news(monitor: Monitor[Any], expressions: Sequence[Expression]) -> None:
    """A gap, or a key of the metadata, may show only after the expressions that needed it were worked out."""
    aspects, late_key = monitor.context.memory.late_doubts(expressions)
    monitor.allow_for_gaps(aspects, aspects)
    if late_key is not None:
        monitor.abstain(monitor.run, f"meta.{late_key} was set only after a call that needed it")
