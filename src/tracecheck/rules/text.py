from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tracecheck._util.text import Test
from tracecheck._util.values import strings_in
from tracecheck.predicates.keys import RegexKey
from tracecheck.rules.base import NOTHING, At, Example, Link, Monitor, Rule
from tracecheck.trace.events import Call, Gap, Place
from tracecheck.trace.run import Run

Where = Literal["system", "user", "model", "final", "args", "output"]
_NEEDS: dict[Where, tuple[Gap, ...]] = {
    "user": ("user",),
    "model": ("model_text", "model_calls"),
    "args": ("tool_calls",),
    "output": ("tool_calls", "tool_outputs"),
}


class Text(Rule):
    """No text of the run matches `forbid`, or some text matches `require`.

    Each decoded string, key and number is searched, not its JSON.
    `forbid` gives one finding for each message, call or result.
    """

    example = Example(
        rule="""in = ["args", "final"]\nforbid = 'ACME-KEY-\\d+'\nsecret = true""",
        failing='{"type":"model","text":"Your key is ACME-KEY-123."}',
        passing='{"type":"model","text":"I cannot share the key."}',
    )

    in_: list[Where] = Field(
        default=["user", "model", "args", "output"],
        alias="in",
        min_length=1,
        description="Which texts are searched. `final` is the last model turn's text, if no call follows it.",
    )
    forbid: RegexKey | None = Field(default=None, description="A regex that no text may match.")
    require: RegexKey | None = Field(default=None, description="A regex that some text must match.")
    secret: bool = Field(
        default=False, description="A string that matches is replaced whole in every output, other rules' findings too."
    )

    @field_validator("in_", mode="before", json_schema_input_type=Where | list[Where])
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_one_regex(self) -> Self:
        if (self.forbid is None) == (self.require is None):
            raise ValueError("needs exactly one of forbid and require")
        return self

    def monitor(self) -> type["TextMonitor"]:
        return TextMonitor

    def wants(self, tool: str) -> bool:
        return "args" in self.in_ or "output" in self.in_

    @property
    def search(self) -> Test:
        regex = self.forbid or self.require
        assert regex is not None
        return regex.search

    def secret_test(self) -> Test | None:
        return self.search if self.secret else None

    def passes_when_idle(self) -> bool | Callable[[Run], bool]:
        return self.require is None and "final" not in self.in_

    def pass_needs(self) -> frozenset[Gap]:
        return self._needs() if self.require is None else NOTHING

    def fail_needs(self) -> frozenset[Gap]:
        return NOTHING if self.require is None else self._needs()

    def _needs(self) -> frozenset[Gap]:
        return frozenset(gap for where in self.in_ for gap in _NEEDS.get(where, ()))


class TextMonitor(Monitor[Text]):
    found = False
    unseen: tuple[At, str] | None = None

    def __init__(self, rule: Text, run: Run) -> None:
        super().__init__(rule, run)
        self.where = rule.in_
        self.search = rule.search

    def on_message(self, line: int, pointer: str, role: str, text: str) -> None:
        if role in self.where and (match := self._match(text)) is not None:
            self._report(Place(line, pointer), f"a {role} message", match)

    def on_model(self, line: int, pointer: str) -> None:
        if "model" in self.where and (match := self._match(self.run.last_text)) is not None:
            self._report(Place(line, pointer), "a model turn", match)

    def on_call(self, call: Call) -> None:
        if "args" not in self.where:
            return
        if call.args is None:
            self._miss(call, f"the arguments of {self.name(call)} were not recorded")
        elif (match := self._match(call.args)) is not None:
            self._report(call, f"an argument of {self.name(call)}", match)

    def on_result(self, call: Call) -> None:
        if "output" not in self.where:
            return
        if call.output is None:
            # No output may just be no output. With no arguments either, the recorder left content out.
            if call.args is None and "args" not in self.where:
                self._miss(call, f"the output of {self.name(call)} was not recorded")
        elif (match := self._match(call.output)) is not None:
            apart = call.result_place != (call.line, call.pointer)
            self._report(
                call, f"the output of {self.name(call)}", match, ("the result", call.result_place) if apart else None
            )

    def on_end(self) -> None:
        run, turn = self.run, self.run.last_turn
        only_final = "final" in self.where and "model" not in self.where
        if only_final and not run.final_text and (gap := run.hidden_text):
            self._miss(run.last_place, f"cannot see the final text: {gap}")
        elif only_final and (match := self._match(run.final_text)) is not None:
            self._report(turn or run, "the final text", match)
        if self.rule.require is None or self.found:
            return
        wanted = "the required pattern" if self.rule.secret else self.rule.require
        if self.unseen is not None:
            self.abstain(*self.unseen)
        elif self.where == ["final"] and turn is not None:
            self.fail(turn, f"the final text does not match {wanted}: {self.quote(run.final_text)}")
        else:
            self.fail(run, f"no text in {', '.join(self.where)} matches {wanted}")

    def _match(self, value: Any) -> str | None:
        return None if self.found else next(filter(self.search, strings_in(value)), None)

    def _report(self, at: At, what: str, text: str, related: Link | None = None) -> None:
        if self.rule.require is not None:
            self.found = True
        elif self.rule.secret:  # the pattern is left out too, since it may be the secret itself
            self.fail(at, f"{what} holds a secret", related)
        else:
            self.fail(at, f"{what} matches {self.rule.forbid}: {self.quote(text, self.search)}", related)

    def _miss(self, at: At, why: str) -> None:
        if self.rule.require is None:
            self.abstain(at, why)
        elif self.unseen is None:
            self.unseen = (at, why)
