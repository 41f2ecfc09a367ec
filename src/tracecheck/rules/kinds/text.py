from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tracecheck._util.regex import Regex
from tracecheck._util.secrets import secrets_in
from tracecheck._util.text import Test
from tracecheck._util.values import strings_in
from tracecheck.predicates.keys import RegexKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Link, Located
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Aside, Call, Message, Result, Turn
from tracecheck.trace.gaps import NOTHING, Aspect

Where = Literal["system", "user", "model", "final", "args", "output"]
_NEEDS: dict[Where, tuple[Aspect, ...]] = {
    "user": ("user",),
    "model": ("model_text", "model_calls"),
    "args": ("tool_calls",),
    "output": ("tool_calls", "tool_outputs"),
}


class Text(Rule):
    """No text of the run matches `forbid`, or some text matches `require`.

    Each decoded string, key and number is searched, not its JSON.
    `forbid` gives one finding for each message, call or result.

    With `secret`, colour codes and written escapes are taken out, and a key with its value is searched as `key=value`.
    `forbid` then also searches the model's reasoning, attachments and injected text, whatever `in` says.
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
        default=False,
        description="A string that matches is replaced whole in every output, other rules' findings too. "
        "The last word of the match is hidden wherever it recurs.",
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

    def traits(self) -> Traits:
        needs = frozenset(aspect for where in self.in_ for aspect in _NEEDS.get(where, ()))
        forbids = self.require is None
        unpreventable = [where for where in self.in_ if where not in ("args", "final")]
        return Traits(
            sees=lambda tool: "args" in self.in_ or "output" in self.in_,
            passes_idle=forbids and "final" not in self.in_,
            only_secrets=forbids and self.secret,
            pass_needs=needs if forbids else NOTHING,
            fail_needs=NOTHING if forbids else needs,
            judges_calls=forbids and "args" in self.in_,
            judges_stops=self.only_final if forbids else not {"system", "user"}.issuperset(self.in_),
            after_the_fact=f"text in {', '.join(unpreventable)}" if forbids and unpreventable else "",
            sliceable=True,
        )

    def monitor(self) -> type["TextMonitor"]:
        return TextMonitor

    @property
    def only_final(self) -> bool:
        """Whether the final text is searched by itself, and not as one of the model's texts."""
        return "final" in self.in_ and "model" not in self.in_

    @property
    def regex(self) -> Regex:
        regex = self.forbid or self.require
        assert regex is not None
        return regex

    def secret_test(self) -> Test | None:
        return self.regex.search if self.secret else None


class TextMonitor(Monitor[Text]):
    found = False
    unseen: tuple[Located, str] | None = None

    def __init__(self, rule: Text, context: Context) -> None:
        super().__init__(rule, context)
        self.judges_whole_run = rule.require is not None
        self.where = rule.in_
        self.search = rule.regex.search
        self.texts_of = context.texts_with_secrets if rule.secret else strings_in
        self.forbids_secret = rule.secret and rule.require is None

    def on_message(self, message: Message) -> None:
        searched = message.role in self.where or (self.forbids_secret and self._was_injected(message))
        if searched and (match := self._match(message.text)):
            self._report(message, f"a {message.role} message", match)

    def on_aside(self, aside: Aside) -> None:
        if self.forbids_secret and (match := self._match(aside.value)):
            self._report(aside, aside.what, match)

    def on_turn(self, turn: Turn) -> None:
        if "model" in self.where and (match := self._match(turn.text)):
            self._report(turn, "a model turn", match)

    def on_call(self, call: Call) -> None:
        if "args" not in self.where:
            return
        if call.args is None:
            self._miss(call, f"the arguments of {self.name(call)} were not recorded")
        elif match := self._match(call.args):
            self._report(call, f"an argument of {self.name(call)}", match)

    before_call = on_call

    def on_result(self, result: Result) -> None:
        if "output" not in self.where:
            return
        call = result.call
        output = "" if result.output is None and self._has_empty_output(result) else result.output
        if output is None:
            # No output may just be no output. With no arguments either, the recorder left content out.
            if call.args is None and "args" not in self.where:
                self._miss(call, f"the output of {self.name(call)} was not recorded")
        elif match := self._match(output):
            # A checkpoint may end between a call and its result.
            at = result if self.is_outside(call) else call
            link = ("the result", result) if result.place != at.place else None
            self._report(at, f"the output of {self.name(call)}", match, link)

    def on_end(self) -> None:
        run, turn = self.run, self.run.last_turn
        only_final = self.rule.only_final
        if only_final and not run.final_text and (gap := run.why_text_is_hidden):
            self._miss(run.last, f"cannot see the final text: {gap}")
        elif only_final and (match := self._match(run.final_text)):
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

    def _was_injected(self, message: Message) -> bool:
        """A system message that comes before all else is the run's own prompt."""
        return message.role == "system" and (self.run.user_messages > 0 or self.run.is_active)

    def _has_empty_output(self, result: Result) -> bool:
        """A native trace has to say so if it leaves outputs out."""
        return result.answered and self.run.start.input_format == "native" and "tool_outputs" not in self.run.gaps

    def _match(self, value: Any) -> list[str]:
        """The texts of the value that match."""
        texts = not self.found and self.texts_of(value)
        return list(filter(self.search, texts)) if texts else []

    def _report(self, at: Located, what: str, texts: list[str], related: Link | None = None) -> None:
        if self.rule.require is not None:
            self.found = True
        elif self.rule.secret:  # the pattern is left out too, since it may be the secret itself
            self.fail(at, f"{what} holds a secret", related, secrets=self._secrets_of(texts))
        else:
            self.fail(at, f"{what} matches {self.rule.forbid}: {self.quote(texts[0], self.search)}", related)

    def _secrets_of(self, texts: list[str]) -> list[str]:
        """For a baseline. Where a match is too short to hold a word, its whole text stands for it."""
        if not self.context.services.identities:
            return []
        return sorted({secret for text in texts for secret in secrets_in(text, self.rule.regex)} or texts)

    def _miss(self, at: Located, why: str) -> None:
        if self.rule.require is None:
            self.abstain(at, why)
        elif self.unseen is None:
            self.unseen = (at, why)
