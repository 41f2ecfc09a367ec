"""Finds the secrets that a report must hide. It gives no verdict, and has no place in a rule file or a report."""

from typing import Any

from msgspec.structs import replace

from tracecheck.rules.base import Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.content import content_of
from tracecheck.trace.events import Aside, Call, RunStep
from tracecheck.trace.gaps import NOTHING


class SecretSearch(Rule):
    """It searches all text for every secret pattern, so that a secret stays hidden when its own rule is left out."""

    def traits(self) -> Traits:
        return Traits(pass_needs=NOTHING, judges_calls=False, sliceable=True)

    def monitor(self) -> type["SecretSearchMonitor"]:
        return SecretSearchMonitor


class SecretSearchMonitor(Monitor[Any]):
    def __init__(self, rule: SecretSearch, context: Context) -> None:
        super().__init__(rule, context)
        self.secrets: set[str] = set()
        self._tools: set[str] = set()

    def on_step(self, step: RunStep) -> None:
        self._search(content_of(step))
        if type(step) is Call and step.tool not in self._tools:
            self._tools.add(step.tool)
            self._search(step.tool)

    def on_aside(self, aside: Aside) -> None:
        self._search(aside.value)

    def on_end(self) -> None:
        self._search([content_of(self.run.start), self.run.meta])

    def _search(self, value: Any) -> None:
        if texts := self.context.texts_with_secrets(value):
            self.hits = []  # only a monitor with a list of hits is handed to the tally
            self.secrets.update(self.context.quote.secrets_of(texts))


def with_secret_search(rule_set: RuleSet) -> RuleSet:
    if not rule_set.read_options.quote.seeks_secrets:
        return rule_set
    return replace(rule_set, rules=(*rule_set.rules, SecretSearch(rule="secret search")))
