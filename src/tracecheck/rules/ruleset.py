"""A rule file, compiled."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct, field

from tracecheck.actions.vocabulary import BUILT_IN, Vocabulary
from tracecheck.formats.options import ReadOptions
from tracecheck.rules.base import Rule

if TYPE_CHECKING:
    from tracecheck.predicates.conditions.world import ModelFacts
    from tracecheck.rules.gates.table import GateTable


class RuleSet(Struct, frozen=True):
    rules: tuple[Rule, ...]
    read_options: ReadOptions = field(default_factory=ReadOptions)
    models: Mapping[str, "ModelFacts"] = field(default_factory=dict)
    gates: Mapping[str, "GateTable"] = field(default_factory=dict)
    vocabulary: Vocabulary = BUILT_IN
    # The keys of [input], as they were loaded.
    input_keys: Mapping[str, object] = field(default_factory=dict)
    # The ids of rules that were loaded, but not chosen for this check.
    left_out: frozenset[str] = frozenset()
