"""The keys of a `[[test]]` table."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tracecheck.predicates.keys import Table
from tracecheck.predicates.where import as_json


class StepTable(Table):
    """One step of a test: a message, a model turn, or a call with its result."""

    user: str | None = Field(default=None, description="What the user said.")
    system: str | None = Field(default=None, description="A system message.")
    model: str | None = Field(default=None, description="A model turn's text. A run whose last step is one has ended.")
    tool: str | None = Field(default=None, description="The tool that was called.")
    args: dict[str, Any] = Field(default={}, description="The call's arguments.")
    output: Any = Field(default="", description="What it returned.")
    ok: bool = Field(default=True, description="Whether it succeeded.")

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        given = self.model_fields_set
        if len(given & {"user", "system", "model", "tool"}) != 1:
            raise ValueError("needs exactly one of user, system, model and tool")
        if self.tool is None and len(given) > 1:
            raise ValueError("args, output and ok go only with tool")
        return self

    def as_event(self) -> dict[str, Any]:
        if self.tool is None:
            (role,) = self.model_fields_set
            return {"type": role, "text": getattr(self, role)}
        args, output = as_json(self.args), as_json(self.output)
        return {"type": "tool_call", "tool": self.tool, "args": args, "ok": self.ok, "output": output}


class RuleTestTable(Table):
    """A trace, and the verdict that one rule must give on it. `tracecheck test` runs these, and `run` ignores them."""

    rule: str = Field(description="The id of the rule.")
    expect: Literal["pass", "fail", "abstain"] = Field(description="The verdict.")
    name: str | None = Field(default=None, description="What the test shows, for the report.")
    steps: list[StepTable] | None = Field(default=None, min_length=1, description="The steps of one run.")
    meta: dict[str, Any] = Field(default={}, description="That run's metadata, such as its `cwd`.")
    trace: str | None = Field(
        default=None, description="In place of `steps`: a trace in any format, relative to the rule file."
    )

    @model_validator(mode="after")
    def _has_one_trace(self) -> Self:
        if (self.steps is None) == (self.trace is None):
            raise ValueError("needs either steps or trace")
        if self.trace is not None and self.meta:
            raise ValueError("meta goes only with steps, since a trace has its own")
        return self

    def as_events(self) -> list[dict[str, Any]]:
        """Native events, of which the step with the number n is on line n + 1."""
        events = [{"type": "start", "meta": as_json(self.meta)}, *(step.as_event() for step in self.steps or ())]
        return [*events, {"type": "end"}] if events[-1]["type"] == "model" else events
