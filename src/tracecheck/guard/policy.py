"""A rule set, sorted by when a guard can enforce each rule from where it stands."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from tracecheck.guard.sight import Sight
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.predicates.expressions.memory import NAME_NEEDS
from tracecheck.report.findings import Finding, Live
from tracecheck.rules.base import Rule
from tracecheck.rules.guard_keys import GuardTable
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.events import Call
from tracecheck.trace.gaps import Aspect

_WEAKEST_FIRST: tuple[Live, ...] = ("off", "warn", "ask", "deny")
_NO_MODE = "the approval mode is not seen here, so `auto` is always false"


class Limit(NamedTuple):
    """A rule that cannot be enforced, at all or in part."""

    rule: str
    is_off: bool
    why: str


class Policy:
    """`trouble` says why the rule file could not be loaded, if so. There are then no rules."""

    def __init__(self, rule_set: RuleSet, sight: Sight, trouble: str = "") -> None:
        self.rule_set = rule_set
        self.trouble = trouble
        self.settings = GuardTable.model_validate(rule_set.guard_keys)
        self.limits: list[Limit] = []
        self._sight = sight
        self._by_id = {rule.id: rule for rule in rule_set.rules}
        before_calls: list[Rule] = []
        at_stops: list[Rule] = []
        for rule in rule_set.rules:
            if rule.live != "off":
                on_calls, on_stops = self._place(rule)
                before_calls += [rule] * on_calls
                at_stops += [rule] * on_stops
        for number, injection in enumerate(rule_set.injections, 1):
            if why := self._hidden(injection.when.needs):
                self.limits.append(Limit(f"inject {number}", False, f"its condition may never turn true: {why}"))
            elif injection.when.reads_mode and not sight.sees_mode:
                self.limits.append(Limit(f"inject {number}", False, _NO_MODE))
        self.before_calls = replace(rule_set, rules=tuple(before_calls))
        self.at_stops = replace(rule_set, rules=tuple(at_stops))
        self.enforced = list(dict.fromkeys(rule.id for rule in (*before_calls, *at_stops)))
        self._on_files = [
            (selector, condition)
            for rule in (*before_calls, *at_stops)
            for selector in rule.all_selectors()
            if (condition := selector.keys.call_when) is not None and condition.reads_directory
        ]

    def on_files_before(self, call: Call) -> list[Condition]:
        """The conditions on files and commands that may decide whether a rule selects this call."""
        return [condition for selector, condition in self._on_files if selector.names(call.tool, call.alias)]

    def measure_for(self, finding: Finding) -> Live:
        rule = self._by_id[finding.id]
        live = rule.live or ("deny" if rule.severity == "error" else "warn")
        if finding.verdict == "fail":
            return live
        on_abstain = rule.live_on_abstain or ("off" if rule.on_abstain == "fail_open" else live)
        return min(live, on_abstain, key=_WEAKEST_FIRST.index)

    def _place(self, rule: Rule) -> tuple[bool, bool]:
        """Whether it is asked before a call, and at a stop."""
        traits = rule.traits()
        on_calls, on_stops = traits.judges_calls, traits.judges_stops
        reasons = []
        if why := self._hidden(self._needs(rule)):
            on_calls = on_stops = False
            reasons.append(why)
        elif not on_calls and not on_stops:
            reasons.append("it can be judged only after the call")
        if on_calls and rule.when is not None:
            on_calls = False
            reasons.append("`when` goes by the end of the run; use `call_when`")
        if on_stops and not self._sight.sees_stops:
            on_stops = False
            reasons.append("the agent's stop is not seen here")
        if traits.after_the_fact and (on_calls or on_stops):
            reasons.append(f"only `run` checks {traits.after_the_fact}")
        if (on_calls or on_stops) and not self._sight.sees_mode and any(one.reads_mode for one in rule.conditions()):
            reasons.append(_NO_MODE)
        if reasons:
            self.limits.append(Limit(rule.id, not (on_calls or on_stops), "; ".join(reasons)))
        return on_calls, on_stops

    def _needs(self, rule: Rule) -> set[Aspect]:
        traits, expressions = rule.traits(), list(rule.expressions())
        names = [one.names for one in expressions]
        names += (table.names for table in self.rule_set.tables_named_in(expressions).values())
        return {
            *traits.fail_needs,
            *traits.live_needs,
            *(aspect for condition in rule.conditions() for aspect in condition.needs),
            *(aspect for some in names for name in some for aspect in NAME_NEEDS.get(name, ())),
        }

    def _hidden(self, needs: Iterable[Aspect]) -> str | None:
        return next((why for aspect, why in self._sight.hides.items() if aspect in needs), None)
