"""Which commands run tests, or may. runners.toml lists them."""

import re
from functools import cache, lru_cache
from typing import Literal

from msgspec import Struct, convert

from tracecheck._util.regex import Regex
from tracecheck.actions.argv import program_name
from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.syntax import Word
from tracecheck.actions.tables import load_table

_OPTIONS = r"(?: -\S*(?: [^- ]\S*)?)*"
_MOST_LAUNCHERS = 4
_LONGEST_NAME = 200
_STARTS_TESTS = re.compile(r"unittest|pytest|doctest|runtests|\.test\(|TestRunner|get_runner|node:test").search
_SOUNDS_LIKE_TESTS = re.compile(r"test|check|verify|validate|\b(?:ci|all|e2e)\b").search
_IS_INSTALLED = re.compile(r"(?:/usr(?:/local)?|/opt/homebrew)?/s?bin/").match
_STARTS_LIKE_TESTS = re.compile(r"tests?(?:[:_-]|$)").match


class Runner(Struct, frozen=True, forbid_unknown_fields=True):
    """Names and options are separated by spaces."""

    programs: str = ""
    # In place of `programs`: a regex for all of the program's name.
    named: str = ""
    # A regex for the first arguments, and one that none of them may match.
    arguments: str = ""
    unless: str = ""
    # With one of these options it runs no test.
    idle: str = ""
    # Its entries in summaries.toml. One with none may start any runners, and several.
    prints: str = ""
    # A regex for the arguments with which it may report on more than one package.
    several_parts: str = "^"
    # The status of a script may ignore its tests, and that of a hook's command has other causes too.
    kind: Literal["program", "script", "hook"] = "program"
    needs_summary: bool = False
    # It needs a summary too, unless the call printed nothing.
    may_only_lint: bool = False
    # It goes on to other suites after one has failed, and does not say so at the end.
    keeps_going: bool = False


class Launcher(Struct, frozen=True, forbid_unknown_fields=True):
    named: str
    # Skipped, if it is given.
    subcommand: str = ""
    with_value: str = ""
    # The option that names a module, those that give the code itself, and those that only check it.
    module: str = ""
    code: str = ""
    runs_nothing: str = ""
    # What it starts is a script only if the table knows it.
    only_runners: bool = False


class _RunnerTable(Struct, frozen=True, forbid_unknown_fields=True):
    idle: str
    suffixes: str
    runners: list[Runner]
    launchers: list[Launcher]


class PossibleTestRun(Struct, frozen=True, eq=False):
    invocation: Invocation
    runner: Runner
    has_one_part: bool = False

    @property
    def sounds_like_tests(self) -> bool:
        return self.runner.kind == "hook" or _SOUNDS_LIKE_TESTS(self.invocation.text) is not None


USERS_RUNNER = Runner()
ANY_TASK = Runner(needs_summary=True)
_ANY_SCRIPT = Runner(kind="script", needs_summary=True)


def possible_run_of(invocation: Invocation) -> PossibleTestRun | None:
    """None if it runs no tests, whatever its output holds."""
    if not invocation.words:
        return None
    name, path = program_name(invocation), invocation.words[0].text.replace("\\", "/")
    if len(name) > _LONGEST_NAME or not ("/" in path or _runners_named(name) or _launcher_of(name)):
        return None
    arguments = [word.text for word in invocation.words[1:]]
    fallback = _ANY_SCRIPT if "/" in path and not _IS_INSTALLED(path) else None
    for _ in range(_MOST_LAUNCHERS):
        if len(name) > _LONGEST_NAME:
            return None
        runner = _runner_of(name, path, arguments)
        if runner is not None:
            if _is_idle(runner, arguments):
                return None
            if not runner.needs_summary:
                return PossibleTestRun(invocation, runner, not _regex(runner.several_parts).search(_joined(arguments)))
            fallback = runner
        launcher = _launcher_of(name)
        if launcher is None:
            break
        path, arguments, is_module = _launched(launcher, arguments)
        if not path:
            code = " ".join([*arguments, invocation.stdin.text if isinstance(invocation.stdin, Word) else ""])
            fallback = fallback if launcher.only_runners else _ANY_SCRIPT if _STARTS_TESTS(code) else None
            break
        name = path.removesuffix(".__main__") if is_module else _program_in(path)
        if not launcher.only_runners:
            fallback = _ANY_SCRIPT if not is_module or "test" in name else None
    return None if fallback is None or _is_idle(fallback, arguments) else PossibleTestRun(invocation, fallback)


def task_of(wrapper: Invocation) -> PossibleTestRun | None:
    """`hatch run test` looks like a wrapper, but names a task and not the shell's `test`."""
    is_task_runner = wrapper.program in ("hatch", "pdm", "pixi", "rye", "pipenv")
    if not is_task_runner or len(wrapper.inner) != 1 or not _STARTS_LIKE_TESTS(task := wrapper.inner[0].program):
        return None
    return PossibleTestRun(wrapper, USERS_RUNNER if _regex("^TEST_TASK$").search(task) else ANY_TASK)


def _runner_of(name: str, path: str, arguments: list[str]) -> Runner | None:
    if f"/{path}".endswith(("/bin/test", "/bin/doctest")) and not _IS_INSTALLED(path):
        name = "test.py"  # sympy's
    text = _joined(arguments)
    for runner in _runners_named(name):
        if runner.arguments and not _regex(f"^(?:{runner.arguments})(?: |$)").search(text):
            continue
        if not (runner.unless and _regex(runner.unless).search(text)):
            return runner
    return None


def _is_idle(runner: Runner, arguments: list[str]) -> bool:
    idle = f"{_table().idle} {runner.idle}".split()
    return any(argument.partition("=")[0] in idle and not argument.endswith("=false") for argument in arguments)


def _launched(launcher: Launcher, arguments: list[str]) -> tuple[str, list[str], bool]:
    """The script or module, its arguments, and whether it is a module. For inline code, "" and that code."""
    rest = arguments[::-1]
    while rest:
        word = rest.pop()
        if word in launcher.runs_nothing.split():
            break
        if word == "-" or word in launcher.code.split():
            return "", rest[-1:], False
        if launcher.module and word.startswith(launcher.module) and (word != launcher.module or rest):
            return word.removeprefix(launcher.module) or rest.pop(), rest[::-1], True
        if word in launcher.with_value.split():
            del rest[-1:]
        elif not word.startswith("-") and word != launcher.subcommand:
            return word.replace("\\", "/"), rest[::-1], False
    return "", [], False


def _program_in(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.partition(".")[0] if "node_modules/" in path else name


def _joined(arguments: list[str]) -> str:
    return "".join([" " + ("_".join(argument.split()) or "_") for argument in arguments])


@lru_cache(maxsize=1024)
def _runners_named(name: str) -> list[Runner]:
    by_name, by_pattern = _index()
    return by_name.get(name) or [runner for runner in by_pattern if re.fullmatch(runner.named, name)]


@lru_cache(maxsize=1024)
def _launcher_of(name: str) -> Launcher | None:
    return next((launcher for launcher in _table().launchers if re.fullmatch(launcher.named, name)), None)


@cache
def _regex(pattern: str) -> Regex:
    test_task = f"tests?(?:[:_-](?:{'|'.join(_table().suffixes.split())}))*"
    return Regex(pattern.replace("TEST_TASK", test_task).replace("OPTIONS", _OPTIONS).replace(r"\S", "[^ ]"))


@cache
def _index() -> tuple[dict[str, list[Runner]], list[Runner]]:
    by_name: dict[str, list[Runner]] = {}
    for runner in _table().runners:
        for name in runner.programs.split():
            by_name.setdefault(name, []).append(runner)
    return by_name, [runner for runner in _table().runners if runner.named]


@cache
def _table() -> _RunnerTable:
    return convert(load_table("testing/runners.toml"), _RunnerTable)
