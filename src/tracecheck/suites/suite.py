"""A suite, loaded and validated."""

from dataclasses import dataclass
from typing import Any

from tracecheck.rules.ruleset import RuleSet
from tracecheck.suites.report import Fingerprint
from tracecheck.suites.tables import AgentTable, JudgingTable


@dataclass(frozen=True, slots=True)
class Item:
    """`setup`, `before` and `turn` are plain JSON values, as the agent command gets them."""

    id: str
    name: str
    tags: tuple[str, ...]
    file: str
    setup: dict[str, Any]
    before: list[dict[str, Any]]
    turn: dict[str, Any]
    # The manifest's rules and gates, and the item's expectations.
    rule_set: RuleSet
    criteria: tuple[str, ...]
    fingerprint: Fingerprint


@dataclass(frozen=True, slots=True)
class Suite:
    name: str
    items: tuple[Item, ...]
    # The manifest alone: how traces are read, and the gates.
    settings: RuleSet
    agent: AgentTable | None
    judging: JudgingTable | None
