"""The tables of a rule file, other than the rules themselves."""

from pydantic import Field, PositiveInt

from tracecheck.config.map_table import MapTable
from tracecheck.predicates.conditions.world import ModelFacts
from tracecheck.predicates.keys import RegexKey, Table
from tracecheck.report.findings import OnAbstain, Severity


class InputTable(Table):
    """How traces are read."""

    guess_failures: bool = Field(default=True, description="Whether a result with no flag is judged by its text.")
    failure_match: RegexKey | None = Field(
        default=None, description="A result that matches has failed, flagged or not."
    )
    skip_denied: bool = Field(default=False, description="Whether to leave out calls that were refused and never ran.")
    ignore_types: list[str] = Field(
        default=[], description="Record types and keys to skip without a test, an error or a warning."
    )
    ignore_files: list[str] = Field(default=[], description="Globs of the files in a folder to leave out on purpose.")
    map: MapTable | None = Field(default=None, description="How to read a home-made log.")


class OverrideTable(Table):
    """Changes to one rule, usually an included one, by its id."""

    enabled: bool = Field(default=True, description="`false` switches the rule off.")
    severity: Severity | None = Field(default=None, description="Replaces the rule's severity.")
    on_abstain: OnAbstain | None = Field(default=None, description="Replaces the rule's `on_abstain`.")
    message: str | None = Field(default=None, description="Replaces the rule's advice.")


class ModelTable(Table):
    """What conditions may know of a model, by the name that traces give it."""

    params: float | None = Field(default=None, gt=0, allow_inf_nan=False, description="Parameters, in billions.")
    context: PositiveInt | None = Field(default=None, description="The context length, in tokens.")
    capabilities: list[str] | None = Field(default=None, description="The words for which `model_has` is true.")

    def facts(self) -> ModelFacts:
        return ModelFacts(
            self.params, self.context, None if self.capabilities is None else frozenset(self.capabilities)
        )
