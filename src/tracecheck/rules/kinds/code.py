import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Annotated

from pydantic import Field

from tracecheck._util.secrets import REDACTED
from tracecheck._util.truth import Unknown
from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.keys import FieldKey, from_texts
from tracecheck.rules import programs
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.programs.options import Dialect, ProgramRule
from tracecheck.rules.programs.parse import ParseError, lines_of, parse, read_program
from tracecheck.rules.programs.restricted import restricted_errors
from tracecheck.rules.user_code import FunctionKey, UserFunction
from tracecheck.trace.events import Call

FunctionNames = Annotated[frozenset[str], from_texts(frozenset)]
_LINE_AT_END = re.compile(r"\(line ([0-9]{1,9})\)$")
_LINE = re.compile(r"\bline ([0-9]{1,9})\b", re.IGNORECASE)
_ERROR_LENGTH = 500


class Code(CallRule):
    """Every selected call has a Python program in `field` that passes the checks.

    The program is parsed, never run, and code in Markdown fences is unwrapped. Each error is a finding, with its source
    line. A missing field fails, and so does a program that does not parse, is nested too deeply or has over 100,000
    characters. A function in `checks` that raises abstains.
    """

    example = Example(
        rule='tool = "python"\nfield = "code"\nno_loops = true',
        failing='{"type":"tool_call","tool":"python","args":{"code":"while True: poll()"},"ok":true}',
        passing='{"type":"tool_call","tool":"python","args":{"code":"status = poll()"},"ok":true}',
    )

    field: FieldKey = Field(description="Where the program is: a top-level key of the arguments, or a `/json/pointer`.")
    dialect: Dialect = Field(
        default="python",
        description="`python` only has to parse. `restricted` refuses imports, definitions, `while`, `try`, dunder "
        "access, names such as `open` and `eval`, and calls outside `kit`.",
    )
    kit: FunctionNames | None = Field(
        default=None,
        description="Functions that a `restricted` program may call. With `python` it only gets a warning.",
    )
    no_loops: bool = Field(default=False, description="Refuse `for` and `while` statements.")
    max_depth: int | None = Field(
        default=None, ge=0, description="How deep `if`, `for`, `while`, `with` and `try` may nest. `elif` is flat."
    )
    max_calls: int | None = Field(
        default=None, ge=0, description="How many calls may be written, builtins and methods included."
    )
    no_nested_calls: bool = Field(default=False, description="Refuse a call that is an argument of another call.")
    only_tools: FunctionNames | None = Field(
        default=None,
        description="The only functions to be called by a bare name, besides plain builtins and the program's own.",
    )
    checks: list[FunctionKey] = Field(
        default=[],
        description="Your own `file.py:name` functions, each `(ast.Module) -> list[str]`. Needs `--allow-exec`.",
    )

    def traits(self) -> Traits:
        return self.each_call()._replace(counts_checked=True)

    def monitor(self) -> type["CodeMonitor"]:
        return CodeMonitor

    def ignored_keys(self) -> Iterator[tuple[str, str]]:
        if self.kit is not None and self.dialect != "restricted":
            yield "kit", 'set dialect = "restricted", or use only_tools'

    @cached_property
    def built_in_rules(self) -> list[ProgramRule]:
        rules: list[ProgramRule] = []
        if self.dialect == "restricted":
            rules.append(partial(restricted_errors, kit=self.kit or frozenset()))
        if self.no_loops:
            rules.append(programs.no_loops)
        if self.max_depth is not None:
            rules.append(programs.max_depth(self.max_depth))
        if self.max_calls is not None:
            rules.append(programs.max_calls(self.max_calls))
        if self.no_nested_calls:
            rules.append(programs.no_nested_calls)
        if self.only_tools is not None:
            rules.append(programs.only_tools(self.only_tools))
        return rules

    def errors(self, text: str) -> Iterator[str | Unknown]:
        """Each error, and the reason of each check that gave no answer. Neither is redacted yet."""
        try:
            source, tree = read_program(text)
        except ParseError as error:
            yield str(error)
            return
        for rule in self.built_in_rules:
            yield from rule(tree)
        for check in self.checks:
            yield from _users_errors(check, source)


def _users_errors(check: UserFunction, source: str) -> Iterator[str | Unknown]:
    try:
        messages = check.messages(parse(source))  # a tree of its own, since it may change it
    except ParseError as error:
        messages = Unknown(str(error))
    if isinstance(messages, Unknown):
        yield messages
        return
    yield from (message for message in messages if isinstance(message, str))
    if others := [message for message in messages if not isinstance(message, str)]:
        yield Unknown(f"{check.name} must return a list of strings, but gave {type(others[0]).__name__}")


class CodeMonitor(Monitor[Code]):
    def on_call(self, call: Call) -> None:
        rule = self.rule
        selected = self.takes_up(rule.selector, call)
        if selected is False:
            return
        value = rule.field.get(call.args)
        errors = list(rule.errors(value)) if type(value) is str else None
        if errors == []:
            return
        doubt = unreadable(call.args) if selected is True else selected
        if doubt is not None:
            self.cannot_tell(call, doubt)
        elif errors is not None:
            self._report(call, value, errors)
        else:
            self.fail(call, self.why_no_text(call, rule.field))

    before_call = on_call

    def _report(self, call: Call, source: str, errors: list[str | Unknown]) -> None:
        quote = self.context.quote
        hidden = quote.holds_secret(source)  # what `part_of=source` does, but not again for every error
        lines = lines_of(source)

        def safe(text: str) -> str:
            return REDACTED if hidden else quote.text(text, _ERROR_LENGTH)

        for error in errors:
            if isinstance(error, Unknown):
                self.cannot_tell(call, Unknown(safe(error.reason)))
                continue
            named = _LINE_AT_END.search(error) or _LINE.search(error)
            number = int(named[1]) if named else 0
            detail = (f"{number:>3} | {safe(lines[number - 1].expandtabs(4))}",) if 0 < number <= len(lines) else ()
            self.fail(call, f"{self.name(call)} program: {safe(error)}", detail=detail)
