"""The selector keys that look at one action."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from tracecheck._util.regex import Regex
from tracecheck._util.truth import Truth, Unknown, all_of, any_of
from tracecheck.actions.action import Action, Kind, Lines
from tracecheck.actions.paths import Folder, Removed, RemovedFolder
from tracecheck.predicates.keys import Table, from_texts
from tracecheck.predicates.names import Names
from tracecheck.predicates.scope import Scope
from tracecheck.predicates.where import TestKey, ValueTest
from tracecheck.trace.events import Call

if TYPE_CHECKING:
    from tracecheck.actions.shell.invocation import Invocation
    from tracecheck.actions.shell.syntax import Word

ActionTest = Callable[[Action, Call, Scope], Truth]
VERBS: dict[Kind, str] = {
    "run": "runs a command",
    "read": "reads",
    "write": "writes",
    "delete": "deletes",
    "fetch": "fetches",
    "test": "runs tests",
}
SUBCOMMAND_NOT_LITERAL = Unknown("its command has a subcommand that is not literal")


def _programs(names: list[str]) -> Names:
    if not names or not all(names) or any(" " in name or "/" in name for name in names):
        raise ValueError('must be a name with no folder and no arguments, such as "git"')
    return Names(names)


def _subcommands(names: list[str]) -> list[list[str]]:
    if not names or not all(0 < len(name.split()) <= 4 and not name.startswith("-") for name in names):
        raise ValueError('must be one to four words that are no options, such as "push" or "pr merge"')
    return [name.split() for name in names]


def _flags(flags: list[str]) -> list[str]:
    if not flags or not all(flag.startswith("-") and flag.strip("-") and " " not in flag for flag in flags):
        raise ValueError('each must be one option with its dashes, such as "-f" or "--force"')
    return flags


class ArgvKeys(Table):
    """A command's words, kept apart. All the keys that are given must hold."""

    program: Annotated[Names, from_texts(_programs)] | None = Field(
        default=None, description="The program's name with no folder or `.exe`, a `*` glob, or a list of them."
    )
    subcommand: Annotated[list[list[str]], from_texts(_subcommands)] | None = Field(
        default=None,
        description="The first words that are not options, such as `push` or `pr merge`, or a list of them.",
    )
    flags: Annotated[list[str], from_texts(_flags)] | None = Field(
        default=None,
        description="Any of these is given as an option, also in `-uf` or `--x=y`. "
        "Not as a value, after `--`, or in a word that is not literal.",
    )
    word: TestKey | None = Field(default=None, description="A TEST that some argument passes, as it was written.")

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError(f"needs at least one of {', '.join(ArgvKeys.model_fields)}")
        return self

    @property
    def description(self) -> str:
        subcommand = " or ".join(map(" ".join, self.subcommand or ()))
        flags = f"with {' or '.join(self.flags)}" if self.flags else ""
        word = f"with an argument {self.word.description}" if self.word else ""
        return " ".join(filter(None, ["that runs", str(self.program or "a command"), subcommand, flags, word]))


def argv_test(keys: ArgvKeys) -> ActionTest:
    from tracecheck.actions.argv import argv_of, program_name

    programs = None if keys.program is None else keys.program.as_container()
    subcommands, flags, word = keys.subcommand, keys.flags, keys.word
    openers = {name[0] for name in subcommands or ()}

    def parts(invocation: "Invocation", scope: Scope) -> Iterator[Truth]:
        if subcommands is not None or flags is not None:
            argv = argv_of(invocation)
            yield flags is None or argv.has(*flags)
            if subcommands is not None:
                yield any_of(_starts(words, name) for words in argv.from_subcommand() for name in subcommands)
        if word is not None:
            yield any_of(word.holds(one.text, scope.run.cwd) for one in invocation.words[1:])

    def test(action: Action, call: Call, scope: Scope) -> Truth:
        invocation = action.by
        if invocation is None or not invocation.words:
            return False
        if programs is not None and program_name(invocation) not in programs:
            return False
        return (not openers or _may_have_one_of(openers, invocation.words)) and all_of(parts(invocation, scope))

    return test


def _may_have_one_of(texts: set[str], words: "list[Word]") -> bool:
    """It is far quicker than sorting the words into options and operands."""
    for word in words:  # noqa: SIM110 - a generator would double the cost
        if word.text in texts or not word.literal:
            return True
    return False


def _starts(words: "list[Word]", name: list[str]) -> Truth:
    for word, wanted in zip(words, name, strict=False):
        if not word.literal:
            return SUBCOMMAND_NOT_LITERAL
        if word.text != wanted:
            return False
    return len(words) >= len(name)


def command_test(regex: Regex) -> ActionTest:
    from tracecheck.actions.shell.reading import find_among

    return lambda action, call, scope: action.by is not None and find_among(action.by.forms, regex.search) is not None


def path_test(test: ValueTest) -> ActionTest:
    def passes(action: Action, call: Call, scope: Scope) -> Truth:
        path, workspace = action.path, scope.workspace
        if not isinstance(path, str):
            return False if path is None else path
        if action.kind == "delete":
            path = RemovedFolder(path) if action.may_be_folder else Removed(path)
        elif action.may_be_folder:
            path = Folder(path)
        return test.holds(path, workspace.root_above(path), workspace)

    return passes


def url_test(test: ValueTest) -> ActionTest:
    def passes(action: Action, call: Call, scope: Scope) -> Truth:
        url = action.url
        return False if url is None else test.holds(url) if isinstance(url, str) else url

    return passes


def lines_test(regex: Regex, side: str) -> ActionTest:
    return partial(_has_line, regex, side)


def _has_line(regex: Regex, side: str, action: Action, call: Call, scope: Scope) -> Truth:
    lines: Lines = getattr(action, side)
    return any(map(regex.search, lines.known)) or (False if lines.doubt is None else lines.doubt)
