"""A rule file, compiled."""

from dataclasses import dataclass, field

from tracecheck.model.trace import ReadOptions
from tracecheck.rules.base import Rule


@dataclass(frozen=True, slots=True)
class RuleSet:
    rules: tuple[Rule, ...]
    read_options: ReadOptions = field(default_factory=ReadOptions)
