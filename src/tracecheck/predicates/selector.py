"""The selector: which calls a rule is about."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from msgspec import Struct
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo

from tracecheck._util.text import shorten
from tracecheck._util.truth import Truth, all_of, any_of, is_as_wanted, negate
from tracecheck.actions.action import KINDS, Action, Kind
from tracecheck.predicates.keys import (
    CommandKey,
    ConditionKey,
    LoadContext,
    NamesKey,
    RegexKey,
    Table,
    TestExpressionKey,
)
from tracecheck.predicates.on_actions import (
    VERBS,
    ActionTest,
    ArgvKeys,
    argv_test,
    command_test,
    lines_test,
    path_test,
    url_test,
)
from tracecheck.predicates.on_calls import args_fit, args_match, made_by, names_file, runs
from tracecheck.predicates.pick import Pick
from tracecheck.predicates.scope import Scope
from tracecheck.predicates.sieve import WantedCommands, command_sieve, commands_wanted
from tracecheck.predicates.where import PathTestKey, TestKey, ValueTest, WhereKey
from tracecheck.trace.events import Call, Result

CallTest = Callable[[Call, Scope], Truth]


def _on_paths(test: ValueTest) -> ValueTest:
    return ValueTest(test.keys, on_paths=True)


def _listed(value: Any) -> Any:
    if value == []:
        raise ValueError("must not be empty")
    return value if isinstance(value, list) else [value]


class Named(Struct, frozen=True):
    """A name's definitions, one for each file that has it. Any of them may hold."""

    name: str
    selectors: "list[Selector]"
    written: list[Any]


def _named(name: Any, info: ValidationInfo) -> Named:
    if not isinstance(name, str):
        raise ValueError("must be the name of a selector; for several, use any")
    assert isinstance(info.context, LoadContext)
    named: Named = info.context.selector_named(name)
    return named


class SelectorKeys(Table):
    """Which calls a rule is about. All the keys that are given must hold."""

    tool: NamesKey | None = Field(
        default=None, description="The tool's name, a `*` glob, or a list of them. Case matters. Absent: any tool."
    )
    agent: NamesKey | None = Field(
        default=None,
        description='The name of the agent that made the call, a glob, or a list. The main agent is `"main"`.',
    )
    args_match: RegexKey | None = Field(
        default=None, description="A regex on the arguments as compact JSON, with sorted keys and unescaped non-ASCII."
    )
    where: WhereKey | None = Field(
        default=None, description="`{ field = TEST }` holds for every field. A list of such tables means any of them."
    )
    command: CommandKey | None = Field(
        default=None,
        description="A regex that matches at the start of a simple command or a pipeline that a shell tool runs. "
        "For an unknown tool, that is its `command` or `cmd` argument.",
    )
    path: Annotated[PathTestKey, AfterValidator(_on_paths)] | None = Field(
        default=None,
        description="A TEST that some file named by the call passes. For an unknown tool, those are `file_path`, "
        "`path`, `changes[].path`, and the headers of a patch.",
    )
    action: Annotated[list[Kind], BeforeValidator(_listed, json_schema_input_type=Kind | list[Kind])] | None = Field(
        default=None, description="The call has an action of this kind, or of one in a list."
    )
    argv: ArgvKeys | None = Field(
        default=None, description="A table of `program`, `subcommand`, `flags` and `word`, which one command fits."
    )
    added: RegexKey | None = Field(default=None, description="A regex that matches a line that a write adds.")
    removed: RegexKey | None = Field(default=None, description="A regex that matches a line that a write removes.")
    url: TestKey | None = Field(default=None, description="A TEST that the URL of a fetch passes.")
    broad: Literal[True] | None = Field(
        default=None,
        description="Read the call's actions broadly: a pattern such as `build/*` stands for itself, "
        "and `grep`, `source` and the like read their files.",
    )
    any_: "SelectorsKey | None" = Field(
        default=None, alias="any", description="This selector, or one of a list of selectors, holds."
    )
    except_: "SelectorsKey | None" = Field(
        default=None, alias="except", description="This selector, or each of a list of selectors, does not hold."
    )
    is_: Annotated[Named, PlainValidator(_named, json_schema_input_type=str)] | None = Field(
        default=None, alias="is", description="The selector of this name in `[selectors.NAME]` holds."
    )
    if_: TestExpressionKey | None = Field(
        default=None, alias="if", description="An expression that is true of the call."
    )
    call_when: ConditionKey | None = Field(default=None, description="A condition that holds just before the call.")

    @property
    def choices(self) -> "list[list[Selector]]":
        """One selector of each list must hold."""
        return [some for some in (self.any_, self.is_.selectors if self.is_ else None) if some]

    @property
    def selects_everything(self) -> bool:
        return all(getattr(self, key) is None for key in SelectorKeys.model_fields if key != "broad")


class Selector:
    """Selector keys, compiled. A plain class, since reading a pydantic model's attributes is slow."""

    def __init__(self, keys: SelectorKeys) -> None:
        self.keys = keys
        self.tool = keys.tool
        self._names = None if keys.tool is None else keys.tool.as_container()
        self._parts = parts = list(_compile_tests(keys))
        self.tests = [part.on_call for part in parts if part.on_call is not None]
        self.subject = "call" if keys.tool is None else f"{keys.tool} call"
        self.description = f"{self.subject} {', '.join(part.text for part in parts)}".rstrip()
        self.inner: list[Selector] = [*chain.from_iterable(keys.choices), *(keys.except_ or ())]
        self.looks_at_actions: bool = any(part.on_call is None for part in parts) or any(
            one.looks_at_actions for one in self.inner
        )
        self.is_broad: bool = bool(keys.broad) or any(one.is_broad for one in self.inner)
        self.looks_at_actions |= self.is_broad or (keys.path is not None and keys.path.uses("holds_workspace"))
        # Whether a script was a test run is known only from its output.
        self.needs_result: bool = "test" in (keys.action or ()) or any(one.needs_result for one in self.inner)
        self.reads_result: bool = bool(keys.if_ and keys.if_.needs_result) or any(
            one.reads_result for one in self.inner
        )
        self.needs_result |= self.reads_result
        self.kinds = _possible_kinds(keys)
        if self.looks_at_actions and not self.kinds:
            raise ValueError("no one action has all of these keys; for a choice between them, use any")
        # A command's reads and writes match its `argv` too, but are picked only if they are asked for.
        is_open = len(self.kinds) == len(KINDS)
        self._picked = frozenset({"run"}) if is_open and _is_about_commands(keys) else self.kinds
        self._needs_an_action: bool = (
            bool(keys.path or keys.command)
            or not all(part.on_call for part in parts)
            or any(all(one._needs_an_action for one in some) for some in keys.choices)
        )
        self._commands: WantedCommands | None = commands_wanted(
            (keys.argv and keys.argv.program) or keys.command,
            ([one._commands for one in some] for some in keys.choices),
        )
        if keys.action == ["test"] and len(parts) == 1 and keys.tool is None:
            self.description = "test run"

    @property
    def goes_by_name(self) -> bool:
        return not self._parts

    def with_inner(self) -> "list[Selector]":
        """Itself, and once each the selectors that it holds at any depth."""
        found = [self]
        for one in found:
            found += [inner for inner in dict.fromkeys(one.inner) if inner not in found]
        return found

    def join_actions(self) -> None:
        """Beside a selector that looks at actions, `command` stands for the `run` that it matches."""
        self.looks_at_actions |= _is_about_commands(self.keys) and bool(self.kinds)

    def names(self, tool: str, alias: str | None = None) -> bool:
        return self.tool is None or self.tool.has_either(tool, alias)

    def selects(self, call: Call, scope: Scope) -> Truth:
        names = self._names
        if names is not None and call.tool not in names and (call.alias is None or call.alias not in names):
            return False
        if self.looks_at_actions:
            picks = self.picks(call, True, scope)
            return any_of([pick.selected for pick in picks]) if picks else False
        result: Truth = True
        for test in self.tests:
            passed = test(call, scope)
            if passed is False:
                return False
            if result is True:
                result = passed
        return result

    def may_select(self, call: Call, scope: Scope) -> bool:
        """Of a call that has no result yet."""
        may_be_test = self.needs_result and self.looks_at_actions and self.names(call.tool, call.alias)
        if may_be_test and scope.workspace.actions_of(call):
            return True
        return self.selects(call, scope) is not False

    def picks(self, call: Call, ok: Truth, scope: Scope) -> Sequence[Pick]:
        """In the order in which they were written. `ok` is the outcome of the whole call."""
        if not self.looks_at_actions:
            selected = self.selects(call, scope)
            return () if selected is False else (Pick(call, selected, ok),)
        picks, actions = [], self._broad_actions(call, scope) if self.is_broad else scope.workspace.actions_of(call)
        if not actions:
            selected = not self._needs_an_action and self._fits_without_action(call, scope)
            return () if selected is False else (Pick(call, selected, ok),)
        for action in actions:
            if action.kind is None or (action.kind in self._picked and (self._sieve is None or self._sieve(action))):
                selected = self.fits(action, call, scope)
                if selected is not False:
                    selected = selected if action.doubt is None else action.doubt
                    picks.append(Pick(call, selected, action.ok, action))
        return picks

    def selects_with(self, result: Result, ok: bool, scope: Scope) -> Truth:
        """Whether it selects something that has this outcome."""
        picks = self.picks(result.call, result.ok, scope)
        return any_of([all_of((pick.selected, is_as_wanted(pick.ok, ok))) for pick in picks])

    def fits(self, action: Action, call: Call, scope: Scope) -> Truth:
        if action.kind is None:
            return self._may_fit(action, call, scope)
        # A test's log is part of the test run, so that `except = { action = "test" }` lets it off.
        if action.kind not in self.kinds and not (action.is_test_log and "test" in self.kinds):
            return False
        if self.tool is not None and not self.names(call.tool, call.alias):
            return False
        result: Truth = True
        for test in self._on_actions:
            passed = test(action, call, scope)
            if passed is False:
                return False
            if result is True:
                result = passed
        return result

    @cached_property
    def _on_actions(self) -> list[ActionTest]:
        whole_call = [
            partial(_of_its_call, part.on_call) for part in self._parts if part.on_call and not part.on_action
        ]
        return [*whole_call, *(part.on_action() for part in self._parts if part.on_action)]

    @cached_property
    def _sieve(self) -> Callable[[Action], bool] | None:
        return command_sieve(self._commands) if self._commands and self.keys.choices else None

    def _broad_actions(self, call: Call, scope: Scope) -> list[Action]:
        actions = scope.workspace.broad_actions_of(call)
        if self.kinds != {"delete"} or all(action.kind for action in actions):
            return actions
        from tracecheck.actions.broad import may_hide_a_delete

        return actions if may_hide_a_delete(call.args_text) else [action for action in actions if action.kind]

    def _fits_without_action(self, call: Call, scope: Scope) -> Truth:
        """So that `any` may name a tool beside an action, and `except` leave the other tools selected."""
        keys = self.keys
        if self._needs_an_action or not self.names(call.tool, call.alias):
            return False
        tests = [part.on_call(call, scope) for part in self._parts if part.on_call and not part.on_action]
        tests += (any_of(one._fits_without_action(call, scope) for one in some) for some in keys.choices)
        tests += (negate(one._fits_without_action(call, scope)) for one in keys.except_ or ())
        return all_of(tests)

    def _may_fit(self, unseen: Action, call: Call, scope: Scope) -> Truth:
        """Only the keys on the whole call can rule out what was not read."""
        assert unseen.doubt is not None
        tests = (part.on_call(call, scope) for part in self._parts if part.on_call and not part.on_action)
        if not self.names(call.tool, call.alias) or all_of(tests) is False:
            return False
        return unseen.doubt


def _of_its_call(test: CallTest, action: Action, call: Call, scope: Scope) -> Truth:
    return test(call, scope)


class _Test(NamedTuple):
    """One key. With no `on_action` it is the same for all of a call's actions."""

    text: str
    on_call: CallTest | None
    on_action: Callable[[], ActionTest] | None = None


def _compile_tests(keys: SelectorKeys) -> Iterator[_Test]:
    """The cheapest first. A test on actions is made only if it is needed, since it imports the shell reader."""
    if keys.action is not None:
        yield _Test(f"that {' or '.join(VERBS[kind] for kind in keys.action)}", None)
    if keys.agent is not None:
        yield _Test(f"by the agent {keys.agent}", partial(made_by, keys.agent))
    if keys.where is not None:
        yield _Test(f"with {keys.where.description}", partial(args_fit, keys.where))
    if keys.args_match is not None:
        yield _Test(f"matching {keys.args_match}", partial(args_match, keys.args_match))
    if keys.argv is not None:
        yield _Test(keys.argv.description, None, partial(argv_test, keys.argv))
    if (path := keys.path) is not None:
        yield _Test(f"on a path {path.description}", partial(names_file, path), partial(path_test, path))
    if keys.url is not None:
        yield _Test(f"on a URL {keys.url.description}", None, partial(url_test, keys.url))
    if (command := keys.command) is not None:
        yield _Test(f"that runs {command}", partial(runs, command), partial(command_test, command))
    if keys.is_ is not None:
        yield _either(f"that is {keys.is_.name}", keys.is_.selectors)
    if keys.any_ is not None:
        yield _either(" or ".join(f"({one.description})" for one in keys.any_), keys.any_)
    if keys.added is not None:
        yield _Test(f"adding {keys.added}", None, partial(lines_test, keys.added, "added"))
    if keys.removed is not None:
        yield _Test(f"removing {keys.removed}", None, partial(lines_test, keys.removed, "removed"))
    if keys.except_ is not None:
        text = f"except {' or '.join(f'({one.description})' for one in keys.except_)}"
        yield _either(text, keys.except_, wanted=False)
    if (expression := keys.if_) is not None:
        text = f"for which {shorten(expression.text, 80)}"
        yield _Test(text, lambda call, scope: scope.memory.holds(expression, call))
    if (condition := keys.call_when) is not None:
        yield _Test(f"made when {condition.text}", lambda call, scope: condition.evaluate(scope.state_before(call)))


def _either(text: str, selectors: Sequence[Selector], *, wanted: bool = True) -> _Test:
    def on_call(call: Call, scope: Scope) -> Truth:
        return is_as_wanted(any_of(one.selects(call, scope) for one in selectors), wanted)

    def on_action(action: Action, call: Call, scope: Scope) -> Truth:
        doubt = None
        for one in selectors:
            if (fits := one.fits(action, call, scope)) is True:
                return wanted
            if doubt is None and fits is not False:
                doubt = fits
        return not wanted if doubt is None else doubt

    return _Test(text, on_call, lambda: on_action)


def _possible_kinds(keys: SelectorKeys) -> frozenset[Kind]:
    kinds = frozenset(keys.action or KINDS)
    if keys.path is not None:
        kinds &= {"read", "write", "delete"}
    if keys.added is not None or keys.removed is not None:
        kinds &= {"write"}
    if keys.url is not None:
        kinds &= {"fetch"}
    for choices in keys.choices:
        kinds &= {kind for one in choices for kind in one.kinds}
    return kinds


def _is_about_commands(keys: SelectorKeys) -> bool:
    is_each = (all(_is_about_commands(one.keys) for one in choices) for choices in keys.choices)
    return bool(keys.argv or keys.command) or any(is_each)


def _as_table(value: Any) -> Any:
    if isinstance(value, str | list):
        return {"tool": value}
    if not isinstance(value, dict):
        raise ValueError("must be a tool name, a list of names, or a table of selector keys")
    return value


def compiled(keys: SelectorKeys) -> Selector:
    if keys.selects_everything:
        raise ValueError('selects nothing in particular; write "*" to mean any tool')
    return Selector(keys)


if TYPE_CHECKING:
    SelectorKey = Selector
    SelectorsKey = list[Selector]
else:
    SelectorKey = Annotated[
        SelectorKeys,
        BeforeValidator(_as_table, json_schema_input_type=str | list[str] | SelectorKeys),
        AfterValidator(compiled),
    ]
    SelectorsKey = Annotated[
        list[SelectorKey],
        BeforeValidator(_listed, json_schema_input_type=SelectorKeys | str | list[SelectorKeys | str]),
    ]

# It holds itself, and its subclasses in other modules could not resolve that name.
SelectorKeys.model_rebuild()
