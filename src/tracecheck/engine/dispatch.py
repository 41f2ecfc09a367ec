"""Routes each event to the monitors that it concerns, and to no others."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from tracecheck.engine.sightings import MAX_TOOLS, Sightings
from tracecheck.predicates.field_use import FieldUse
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.events import Aside, Call, Compaction, Event, Message, Result, Todos, Turn
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.engine.remembering import Remembering

# With the position of its rule.
Hook = tuple[int, Callable[[Any, Any], None]]
Hooks = tuple[Hook, ...]
IdleTest = Callable[[RunState], bool] | None


class Route(Struct, frozen=True):
    """The hooks that one tool's calls go to, and the fields that they have yet to show."""

    started: Hooks
    succeeded: Hooks
    failed: Hooks
    unseen: list[FieldUse]


class Closing(Struct, frozen=True):
    """For a run with certain gaps: the rules that may need a monitor if idle, and whether verdicts are in doubt."""

    needed: tuple[tuple[int, IdleTest], ...]
    has_doubts: bool


class Dispatch:
    def __init__(self, rule_set: RuleSet) -> None:
        self.rules = rules = rule_set.rules
        self.traits = [rule.traits() for rule in rules]
        self.idle_tests = [traits.passes_idle if callable(traits.passes_idle) else None for traits in self.traits]
        self.monitors = [rule.monitor() for rule in rules]
        every_step = self._overriding("on_step")
        self.hooks: dict[type[Event], Hooks] = {
            Message: self._overriding("on_message") + every_step,
            Turn: self._overriding("on_turn") + every_step,
            Aside: self._overriding("on_aside"),
            Todos: self._overriding("on_todos") + every_step,
            Compaction: self._overriding("on_compaction") + every_step,
        }
        self.wanted: frozenset[type[Event]] = frozenset(
            {Call, Result, *(kind for kind, hooks in self.hooks.items() if hooks)}
        )
        self.on_secrets = frozenset(slot for slot, traits in enumerate(self.traits) if traits.only_secrets)
        self.progress_hooks = self._overriding("on_progress")
        self.conditional = [(slot, rule.when) for slot, rule in enumerate(rules) if rule.when is not None]
        self.expressions = {slot: found for slot, rule in enumerate(rules) if (found := list(rule.expressions()))}
        selectors = [selector for rule in rules for selector in rule.all_selectors()]
        selectors += (inner for keys, _ in rule_set.waivers if keys.selector for inner in keys.selector.with_inner())
        expressions = [one for found in self.expressions.values() for one in found]
        expressions += filter(None, (selector.keys.if_ for selector in selectors))
        tables = rule_set.tables_named_in(expressions)
        selectors += (inner for table in tables.values() for inner in table.selector.with_inner())
        self.remembering: Remembering | None = None
        if expressions:
            from tracecheck.engine import remembering

            self.remembering = remembering.Remembering(expressions, list(dict.fromkeys(selectors)), tables)
        self.needs_state_before_calls = any(one.keys.call_when for one in selectors)
        paths = [one.keys.path for one in selectors if one.keys.path is not None]
        self.tracks_ownership = any(path.uses("own") for path in paths)
        self.follows_actions = (
            self.tracks_ownership
            or any(path.uses("in_workspace") for path in paths)
            or any(one.looks_at_actions for one in selectors)
        )
        self.names_agents = any(one.keys.agent is not None for one in selectors)
        self.takes_notes = (
            self.needs_state_before_calls or self.follows_actions or self.names_agents or self.remembering is not None
        )
        self.routes: dict[str | tuple[str, str], Route] = {}
        self._asked_before: dict[tuple[str, str | None], list[int]] = {}
        self.sightings = Sightings()
        self._field_uses = list({use.id: use for rule in rules for use in rule.field_uses()}.values())
        self._of_tools = (
            self._overriding("on_call") + every_step,
            self._overriding("on_result") + every_step,
            self._overriding("on_failure"),
        )
        self._closings: dict[tuple[Aspect, ...], Closing] = {}
        self._refuse_deaf_monitors()

    def sees(self, slot: int, call: Call) -> bool:
        sees = self.traits[slot].sees
        return sees is None or sees(call.tool) or (call.alias is not None and sees(call.alias))

    def asked_before(self, call: Call) -> list[int]:
        """The rules that may object to a call of this tool."""
        key = call.tool, call.alias
        if (slots := self._asked_before.get(key)) is None:
            slots = [
                slot
                for slot, (rule, traits) in enumerate(zip(self.rules, self.traits, strict=True))
                if traits.judges_calls and rule.when is None and self.sees(slot, call)
            ]
            if len(self._asked_before) < MAX_TOOLS:
                self._asked_before[key] = slots
        return slots

    def route(self, call: Call) -> Route:
        """`routes` holds it under the tool's name if the call has no alias, where it is quicker to look first."""
        tool, alias = call.tool, call.alias
        key = tool if alias is None else (tool, alias)
        if key in self.routes:
            return self.routes[key]
        started, answered, failed = (
            tuple(hook for hook in hooks if self.sees(hook[0], call)) for hooks in self._of_tools
        )
        unseen = [use for use in self._field_uses if use.selector.names(tool, alias)]
        route = Route(started, answered, answered + failed, unseen)
        if len(self.routes) < MAX_TOOLS:
            self.routes[key] = route
            self.sightings.tools.add(tool)
            if alias is not None:
                self.sightings.tools.add(alias)
                self.sightings.aliases[tool] = alias
        return route

    def closing(self, gaps: tuple[Aspect, ...]) -> Closing:
        if gaps not in self._closings:
            needed = (
                (slot, self.idle_tests[slot] if traits.pass_needs.isdisjoint(gaps) else None)
                for slot, traits in enumerate(self.traits)
                if traits.passes_idle is not True or not traits.pass_needs.isdisjoint(gaps)
            )
            has_doubts = any(not (traits.pass_needs | traits.fail_needs).isdisjoint(gaps) for traits in self.traits)
            self._closings[gaps] = Closing(tuple(needed), has_doubts)
        return self._closings[gaps]

    def _overriding(self, name: str) -> Hooks:
        hooks = ((slot, getattr(monitor, name)) for slot, monitor in enumerate(self.monitors))
        return tuple(hook for hook in hooks if hook[1] is not getattr(Monitor, name))

    def _refuse_deaf_monitors(self) -> None:
        listening = {
            slot for hooks in (*self.hooks.values(), *self._of_tools, self.progress_hooks) for slot, _ in hooks
        }
        listening.update(slot for slot, _ in self._overriding("on_end") if self.traits[slot].passes_idle is not True)
        for slot, monitor in enumerate(self.monitors):
            if slot not in listening:
                raise TypeError(f"no hook of {monitor.__name__} would ever be called, so its rule could not fail")
