"""The selector: which calls a rule is about."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck._util.regex import Regex
from tracecheck._util.truth import Truth, any_of
from tracecheck.actions.arguments import NOT_RECORDED, commands_of, files_of
from tracecheck.actions.arguments import unreadable as unreadable
from tracecheck.predicates.keys import ConditionKey, NamesKey, RegexKey, Table, from_text
from tracecheck.predicates.scope import Scope
from tracecheck.predicates.where import Mismatch, TestKey, ValueTest, Where, WhereKey
from tracecheck.trace.events import Call

CallTest = Callable[[Call, Scope], Truth]


def _on_paths(test: ValueTest) -> ValueTest:
    return ValueTest(test.keys, on_paths=True)


class SelectorKeys(Table):
    """Which calls a rule is about. All the keys that are given must hold."""

    tool: NamesKey | None = Field(
        default=None, description="The tool's name, a `*` glob, or a list of them. Case matters. Absent: any tool."
    )
    args_match: RegexKey | None = Field(
        default=None, description="A regex on the arguments as compact JSON, with sorted keys and unescaped non-ASCII."
    )
    where: WhereKey | None = Field(
        default=None, description="`{ field = TEST }` holds for every field. A list of such tables means any of them."
    )
    command: Annotated[Regex, from_text(partial(Regex, at_start=True))] | None = Field(
        default=None,
        description="A regex that matches at the start of a simple command or a pipeline that a shell tool runs. "
        "For an unknown tool, that is its `command` or `cmd` argument.",
    )
    path: Annotated[TestKey, AfterValidator(_on_paths)] | None = Field(
        default=None,
        description="A TEST that some file named by the call passes. For an unknown tool, those are `file_path`, "
        "`path`, `changes[].path`, and the headers of a patch.",
    )
    call_when: ConditionKey | None = Field(default=None, description="A condition that holds just before the call.")

    @property
    def selects_everything(self) -> bool:
        return all(getattr(self, key) is None for key in SelectorKeys.model_fields)


class Selector:
    """Selector keys, compiled. A plain class, since reading a pydantic model's attributes is slow."""

    __slots__ = ("_names", "description", "keys", "subject", "tests", "tool")

    def __init__(self, keys: SelectorKeys) -> None:
        self.keys = keys
        self.tool = keys.tool
        self._names = None if keys.tool is None else keys.tool.as_container()
        parts = list(_compile_tests(keys))
        self.tests = [test for _, test in parts]
        self.subject = "call" if keys.tool is None else f"{keys.tool} call"
        self.description = f"{self.subject} {', '.join(text for text, _ in parts)}".rstrip()

    def names(self, tool: str, alias: str | None = None) -> bool:
        return self.tool is None or self.tool.has_either(tool, alias)

    def selects(self, call: Call, scope: Scope) -> Truth:
        names = self._names
        if names is not None and call.tool not in names and (call.alias is None or call.alias not in names):
            return False
        result: Truth = True
        for test in self.tests:
            passed = test(call, scope)
            if passed is False:
                return False
            if result is True:
                result = passed
        return result

    def evidence(self, call: Call, scope: Scope) -> str:
        """The tool, and the part of its arguments that made this selector pick it."""
        keys, args, quote = self.keys, call.args, scope.quote
        name = quote.text(call.tool)
        if keys.command is not None and isinstance(found := commands_of(call.tool, args).find(keys.command), str):
            return f"{name} `{quote.text(found, part_of=args)}`"
        if keys.path is not None:
            for file in files_of(call.tool, args).paths:
                if keys.path.holds(file, scope.run.cwd) is True:
                    return f"{name} on {quote.value(file, part_of=_patch_holding(file, args))}"
        if keys.where is not None and keys.args_match is None and unreadable(args) is None:
            values = keys.where.values(args).items()
            return f"{name} with {', '.join(f'{key} = {quote.value(v)}' for key, v in values if v is not MISSING)}"
        return f"{name} {quote.value(args, keys.args_match.search if keys.args_match else None)}" if args else name

    def circumstances(self, call: Call, scope: Scope) -> tuple[str, ...]:
        """The terms of `call_when`, with the values that they had."""
        condition = self.keys.call_when
        return () if condition is None else condition.explain(scope.state_before(call), scope.quote)

    def mismatches(self, call: Call, scope: Scope) -> list[Mismatch]:
        """Why a call with the right name is not selected. Quote each `actual` before showing it."""
        keys, args = self.keys, call.args
        misses = [] if keys.where is None else keys.where.mismatches(args, scope.run.cwd)
        if keys.args_match is not None and _args_match(keys.args_match, call, scope) is not True:
            misses.append(Mismatch("arguments", f"matching {keys.args_match}", args))
        if keys.command is not None and _runs(keys.command, call, scope) is not True:
            command = next(iter(commands_of(call.tool, args).given), MISSING)
            misses.append(Mismatch("command", f"matching {keys.command}", command))
        if keys.path is not None and _names_file(keys.path, call, scope) is not True:
            misses.append(Mismatch("path", keys.path.description, next(iter(files_of(call.tool, args).paths), MISSING)))
        if keys.call_when is not None and keys.call_when.evaluate(scope.state_before(call)) is not True:
            misses.append(Mismatch(keys.call_when.text, "= true", False))
        return misses


class FieldUse(NamedTuple):
    """A field that a rule reads in the calls that a selector picks, or, if it has `tables`, in order to pick them."""

    selector: Selector
    field: FieldPath
    # Those of the selector's `where`.
    tables: Sequence[Sequence[tuple[FieldPath, ValueTest]]] = ()

    @property
    def id(self) -> tuple[str, str]:
        """The same in every process, and for every rule that looks for this field in these calls."""
        return self.selector.subject if self.tables else self.selector.description, self.field.name


def _compile_tests(keys: SelectorKeys) -> Iterator[tuple[str, CallTest]]:
    """The cheapest first."""
    if keys.where is not None:
        yield f"with {keys.where.description}", partial(_where, keys.where)
    if keys.args_match is not None:
        yield f"matching {keys.args_match}", partial(_args_match, keys.args_match)
    if keys.path is not None:
        yield f"on a path {keys.path.description}", partial(_names_file, keys.path)
    if keys.command is not None:
        yield f"that runs {keys.command}", partial(_runs, keys.command)
    if (condition := keys.call_when) is not None:
        yield f"made when {condition.text}", lambda call, scope: condition.evaluate(scope.state_before(call))


def _args_match(regex: Regex, call: Call, scope: Scope) -> Truth:
    text = call.args_text
    return NOT_RECORDED if text is None else regex.search(text)


def _where(where: Where, call: Call, scope: Scope) -> Truth:
    doubt = unreadable(call.args)
    return (
        where.holds(call.exact_args if where.has_long_integer else call.args, scope.run.cwd) if doubt is None else doubt
    )


def _names_file(test: ValueTest, call: Call, scope: Scope) -> Truth:
    files, doubt = files_of(call.tool, call.args)
    found = any_of(test.holds(file, scope.run.cwd) for file in files)
    return doubt if found is False and doubt is not None else found


def _patch_holding(file: str, args: Any) -> Any:
    """The arguments, if the name was cut out of a patch in them."""
    return None if type(args) is dict and file in args.values() else args


def _runs(regex: Regex, call: Call, scope: Scope) -> Truth:
    found = commands_of(call.tool, call.args).find(regex)
    return False if found is None else True if isinstance(found, str) else found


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
