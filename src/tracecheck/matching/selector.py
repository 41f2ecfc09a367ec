"""The selector: which calls a rule is about."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from tracecheck.matching.keys import NamesKey, RegexKey, Table
from tracecheck.matching.regex import Regex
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


CallTest = Callable[[Call], Truth]


class Selector:
    """Selector keys, compiled. A plain class, since reading a pydantic model's attributes is slow."""

    __slots__ = ("description", "highlight", "tests", "tool")

    def __init__(self, keys: "SelectorKeys") -> None:
        self.tool = keys.tool
        self.highlight = keys.args_match.search if keys.args_match else None
        self.tests: list[CallTest] = []
        self.description = "call" if keys.tool is None else f"{keys.tool} call"
        if keys.args_match is not None:
            self.tests.append(partial(_args_match, keys.args_match))
            self.description += f" matching {keys.args_match}"

    def names(self, tool: str) -> bool:
        return self.tool is None or tool in self.tool

    def selects(self, call: Call) -> Truth:
        if self.tool is not None and call.tool not in self.tool:
            return False
        return self.accepts(call) if self.tests else True

    def accepts(self, call: Call) -> Truth:
        """The tests other than the name, for a caller that has seen to the name."""
        result: Truth = True
        for test in self.tests:
            passed = test(call)
            if passed is False:
                return False
            if result is True:
                result = passed
        return result


def _args_match(regex: Regex, call: Call) -> Truth:
    text = call.args_text
    return NOT_RECORDED if text is None else regex.search(text)


class SelectorKeys(Table):
    tool: NamesKey | None = Field(
        default=None, description="The tool's name, a `*` glob, or a list of them. Absent: any tool."
    )
    args_match: RegexKey | None = Field(
        default=None, description="A regex on the arguments as compact JSON with sorted keys."
    )

    @property
    def selects_everything(self) -> bool:
        return all(getattr(self, key) is None for key in SelectorKeys.model_fields)


def _as_table(value: Any) -> Any:
    if isinstance(value, str | list):
        return {"tool": value}
    if not isinstance(value, dict):
        raise ValueError("must be a tool name, a list of names, or a table of selector keys")
    return value


def _compile(keys: SelectorKeys) -> Selector:
    if keys.selects_everything:
        raise ValueError('selects nothing in particular; write "*" to mean any tool')
    return Selector(keys)


if TYPE_CHECKING:
    SelectorKey = Selector
else:
    SelectorKey = Annotated[
        SelectorKeys,
        BeforeValidator(_as_table, json_schema_input_type=str | list[str] | SelectorKeys),
        AfterValidator(_compile),
    ]
