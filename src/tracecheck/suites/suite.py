"""A suite, loaded and validated."""

from dataclasses import dataclass
from typing import Any

from tracecheck.rules.ruleset import RuleSet
from tracecheck.suites.report import Fingerprint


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
class Agent:
    cmd: tuple[str, ...]
    timeout: float


@dataclass(frozen=True, slots=True)
class Judging:
    model: str
    votes_per_sample: int
    judge_every_sample: bool
    max_tokens: int
    timeout: float


@dataclass(frozen=True, slots=True)
class Suite:
    name: str
    items: tuple[Item, ...]
    # The manifest alone: how traces are read, and the gates.
    settings: RuleSet
    agent: Agent | None
    judging: Judging | None
