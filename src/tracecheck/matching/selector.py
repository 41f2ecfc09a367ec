"""The selector: which calls a rule is about."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from tracecheck.matching.keys import NamesKey, RegexKey, Table
from tracecheck.matching.truth import Truth, Unknown
from tracecheck.model.events import Call
from tracecheck.model.values import RawText

NOT_RECORDED = Unknown("its arguments were not recorded")
NOT_PARSED = Unknown("its arguments are not valid JSON")


def unreadable(args: Any) -> Unknown | None:
    """Why no field can be read from these arguments, if so."""
    if args is None:
        return NOT_RECORDED
    return NOT_PARSED if type(args) is RawText else None


class Selector(Table):
    tool: NamesKey | None = Field(
        default=None, description="The tool's name, a `*` glob, or a list of them. Absent: any tool."
    )
    args_match: RegexKey | None = Field(
        default=None, description="A regex on the arguments as compact JSON with sorted keys."
    )

    @property
    def selects_everything(self) -> bool:
        return all(getattr(self, key) is None for key in Selector.model_fields)

    def names(self, tool: str) -> bool:
        return self.tool is None or tool in self.tool

    def selects(self, call: Call) -> Truth:
        return self.names(call.tool) and self.accepts(call)

    @cached_property
    def accepts(self) -> Callable[[Call], Truth]:
        """The tests other than the name, for a caller that has seen to the name."""
        return _accept if self.args_match is None else self._args_match

    def _args_match(self, call: Call) -> Truth:
        assert self.args_match is not None
        text = call.args_text
        return NOT_RECORDED if text is None else self.args_match.search(text)

    @cached_property
    def description(self) -> str:
        """A noun phrase for messages, such as `Bash call matching /rm/`."""
        subject = "call" if self.tool is None else f"{self.tool} call"
        return subject if self.args_match is None else f"{subject} matching {self.args_match}"


def _accept(call: Call) -> Truth:
    return True


def _as_table(value: Any) -> Any:
    if isinstance(value, str | list):
        return {"tool": value}
    if not isinstance(value, dict):
        raise ValueError("must be a tool name, a list of names, or a table of selector keys")
    return value


def _not_empty(selector: Selector) -> Selector:
    if selector.selects_everything:
        raise ValueError('selects nothing in particular; write "*" to mean any tool')
    return selector


SelectorKey = Annotated[
    Selector, BeforeValidator(_as_table, json_schema_input_type=str | list[str] | Selector), AfterValidator(_not_empty)
]
