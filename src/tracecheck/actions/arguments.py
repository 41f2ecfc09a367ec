"""The commands and the files in a call's arguments: by the table for a known tool, else under the usual keys."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.regex import Regex
from tracecheck._util.truth import Unknown
from tracecheck._util.values import RawText
from tracecheck.actions.named_files import files_named
from tracecheck.actions.tools import is_glob, paths_at, values_at
from tracecheck.actions.vocabulary import BUILT_IN, Vocabulary

if TYPE_CHECKING:
    from tracecheck.actions.shell import Reading
    from tracecheck.actions.shell.syntax import Dialect

NOT_RECORDED = Unknown("its arguments were not recorded")
NOT_PARSED = Unknown("its arguments are not valid JSON")
NO_COMMAND = Unknown("it is a shell tool, but its command is not where that tool keeps it")
NO_PATH = Unknown("it is a file tool, but its arguments do not show which file")
BY_PATTERN = Unknown("it names its files by a pattern")
ODD_COMMAND = Unknown("its command is neither text nor a list of words")
MAY_BE_NO_SHELL = Unknown("the text was typed into a running program, which may not be a shell")
_POWERSHELLS = frozenset({"PowerShell", "powershell", "write_powershell"})
# On Windows, these run PowerShell.
_NATIVE_SHELLS = frozenset({"shell_command", "exec_command", "run_shell_command", "execute_command"})
# An editor's terminal may be cmd instead, whose switches would be paths to PowerShell.
_CMD_SWITCH = lazy_pattern(r"(?i)\b(?:cd|copy|del|dir|erase|move|rd|rmdir) /[a-z]\s")
# Several words, and not an absolute path with a space in it.
_COMMAND_LINE = lazy_pattern(r"(?![/\\]|[A-Za-z]:)\S+\s")
_SHELL_CELL = lazy_pattern(r"\s*%%(?:bash|sh)\b.*\n")
_MAGIC = lazy_pattern(r"(?m)^([ \t]*)(?:!(?!=)(.*)|%((?:pip|conda) .*)|%%?[a-z].*)$")


def unreadable(args: Any) -> Unknown | None:
    """Why no field can be read from these arguments, if so."""
    if args is None:
        return NOT_RECORDED
    return NOT_PARSED if type(args) is RawText else None


def why_absent(args: Any, otherwise: Unknown) -> Unknown:
    doubt = unreadable(args)
    return otherwise if doubt is None else doubt


class Commands(Struct, frozen=True):
    """Each of `given` should be shell text or an argv list. `doubt` says why there may be others."""

    given: list[Any]
    doubt: Unknown | None = None
    may_not_run: Unknown | None = None
    dialect: "Dialect" = "posix"
    wrappers: tuple[str, ...] = ()

    def find(self, regex: Regex) -> str | Unknown | None:
        """The first command or pipeline that the regex matches, or else why one might."""
        doubt = self.doubt
        for command in self.given:
            reading = self.read(command)
            if reading is None:
                doubt = ODD_COMMAND
            elif (found := reading.find(regex.search)) is not None:
                return found if self.may_not_run is None else self.may_not_run
            elif reading.doubt is not None and doubt is None:
                doubt = Unknown(reading.doubt)
        return doubt

    def read(self, command: Any) -> "Reading | None":
        """None if it is neither text nor a list of words."""
        if type(command) is list and all(type(word) in (str, int, float) for word in command):
            command = str(command[0]) if len(command) == 1 else tuple(map(str, command))  # one word may be a script
        elif type(command) is not str:
            return None
        return _shell_reader()(command, self.dialect, self.wrappers)


@cache
def _shell_reader() -> "Callable[[str | tuple[str, ...], Dialect, tuple[str, ...]], Reading]":
    from tracecheck.actions.shell import read_command

    return read_command


class Files(NamedTuple):
    """`doubt` says why there may be others."""

    paths: list[str]
    doubt: Unknown | None = None


def commands_of(name: str, args: Any, vocabulary: Vocabulary = BUILT_IN, cwd: Any = None) -> Commands:
    tool, wrappers = vocabulary.tool(name, args), vocabulary.wrappers
    if tool is None:
        command = args.get("command") or args.get("cmd") if type(args) is dict else None
        return Commands([], unreadable(args)) if command is None else Commands([command], wrappers=wrappers)
    if not tool.command:
        return Commands([])
    given: list[Any] = []
    for value in values_at(tool.command, args):
        if tool.is_python and type(value) is str:
            given += _commands_of_cell(value)
            continue
        is_several = type(value) is list and value and type(value[0]) is str and _COMMAND_LINE.match(value[0])
        given += value if is_several else [value]
    if not given:
        return Commands([], unreadable(args) if tool.optional else why_absent(args, NO_COMMAND))
    is_powershell = name in _POWERSHELLS or (name in _NATIVE_SHELLS and type(cwd) is str and cwd[1:2] == ":")
    may_not_run = MAY_BE_NO_SHELL if tool.to_any_program else None
    dialect: Dialect = "powershell" if is_powershell else "posix"
    if is_powershell and name == "execute_command" and type(given[0]) is str and _CMD_SWITCH.search(given[0]):
        dialect = "cmd"
    return Commands(given, None, may_not_run, dialect, wrappers)


def _commands_of_cell(code: str) -> list[Any]:
    """Its lines for the shell, and then the rest as `python -c` would run it."""
    if opening := _SHELL_CELL.match(code):
        return [code[opening.end() :]]
    lines = [found[2] or found[3] for found in _MAGIC.finditer(code) if found[2] or found[3]]
    return [*lines, ["python", "-c", _MAGIC.sub(r"\1pass", code)]]


def files_of(name: str, args: Any, vocabulary: Vocabulary) -> Files:
    tool = vocabulary.tool(name, args)
    if tool is not None and not (tool.path or tool.command or tool.acts_on_a_file):
        return Files([])
    paths = list(files_named(args))
    if tool is None:
        return Files(paths, None if paths else unreadable(args))
    for command in values_at(tool.command, args):  # a shell may be given a patch
        paths += files_named({"command": command})
    doubt = None
    for path in paths_at(tool.path + tool.moved_from, args):
        if type(path) is str:
            paths.append(path)
        else:
            doubt = NO_PATH
    if tool.takes_globs and any(map(is_glob, paths)):
        doubt = BY_PATTERN
    if not paths and doubt is None:
        doubt = why_absent(args, NO_PATH) if tool.acts_on_a_file else unreadable(args)
    return Files(list(dict.fromkeys(paths)), doubt)
