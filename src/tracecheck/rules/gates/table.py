"""The `[[gate]]` table."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, ValidationInfo, field_validator, model_validator

from tracecheck.llm.settings import DEFAULT_MAX_TOKENS
from tracecheck.predicates.json_schema import SchemaKey
from tracecheck.predicates.keys import LoadContext, Table
from tracecheck.report.findings import OnAbstain
from tracecheck.rules.gates.builtin import BUILT_IN


def _usable_model(name: str, info: ValidationInfo) -> str:
    from tracecheck.llm.providers import check_model

    assert isinstance(info.context, LoadContext)
    check_model(name, needs_access=not (info.context.dry or info.context.offline))
    return name


def _in_unit_range(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{value} is outside [0, 1]")
    return value


def _runnable(argv: list[str], info: ValidationInfo) -> list[str]:
    assert isinstance(info.context, LoadContext)
    if argv:
        info.context.permit_exec()
    return argv


ModelKey = Annotated[str, AfterValidator(_usable_model)]
_ProgramKey = Annotated[list[str], AfterValidator(_runnable)]
Threshold = Annotated[float, AfterValidator(_in_unit_range)]
Milliseconds = Annotated[int, Field(gt=0, le=86_400_000)]


class JudgeTable(Table):
    """A model grades the text against a rubric, your description of a good answer."""

    model: ModelKey = Field(description="`openai/MODEL`, for any compatible server, or `anthropic/MODEL`.")
    rubric: str | None = Field(default=None, description="What to grade. Default: correct, complete and on topic.")
    threshold: Threshold = Field(default=0.7, description="The least score that passes, from 0 to 1.")
    max_tokens: PositiveInt = Field(default=DEFAULT_MAX_TOKENS, description="The longest reply, reasoning included.")


class ConsistencyTable(Table):
    """A model is sent the same request several times, and its answers (samples) must agree with the text."""

    model: ModelKey = Field(description="The model to sample. It may be the one that wrote the text.")
    k: int = Field(default=3, ge=2, le=8, description="How many samples to take.")
    threshold: Threshold = Field(description="The least mean agreement that passes, from 0 to 1.")
    max_tokens: PositiveInt = Field(default=DEFAULT_MAX_TOKENS, description="The longest sample, reasoning included.")


class GateTable(Table):
    """A check on each run's final text, or on what `gate` rules select. It sets one of the four kinds."""

    id: str = Field(description="A unique name, by which a `gate` rule may use it.")
    cmd: _ProgramKey = Field(default=[], description="A program and its arguments, run without a shell.")
    schema_: SchemaKey | None = Field(default=None, alias="schema", description="A JSON Schema: a table or a file.")
    judge: JudgeTable | None = Field(default=None, description="A model grades the text.")
    consistency: ConsistencyTable | None = Field(
        default=None, description="A model's fresh answers must agree with the text."
    )
    on_abstain: OnAbstain = Field(default="fail_open", description="Whether an abstain blocks.")
    timeout_ms: Milliseconds = Field(default=30_000, description="The limit for one command or one model call.")
    verdict_from: Literal["stdout", "exit_code"] = Field(
        default="stdout", description="For `cmd`: JSON on standard output, or pass on exit 0 and fail otherwise."
    )
    env: list[str] = Field(default=[], description="For `cmd`: more environment variables to pass on, by name.")

    @field_validator("id")
    @classmethod
    def _is_a_new_name(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("gate id must not be empty")
        if name in BUILT_IN:
            raise ValueError(f'"{name}" is a built-in gate; choose another id')
        return name

    @field_validator("env")
    @classmethod
    def _are_names(cls, names: list[str]) -> list[str]:
        if any("=" in name for name in names):
            raise ValueError("takes the names of variables, not NAME=value")
        return names

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(map(bool, (self.cmd, self.schema_, self.judge, self.consistency))) != 1:
            raise ValueError("must set exactly one of `cmd`, `judge`, `consistency`, or `schema`")
        if not self.cmd and (stray := sorted({"env", "verdict_from"} & self.model_fields_set)):
            raise ValueError(f"{stray[0]} applies only to a gate with cmd")
        return self

    @property
    def uses_model(self) -> bool:
        return self.judge is not None or self.consistency is not None
