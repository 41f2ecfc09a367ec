"""`tracecheck guard install` and `uninstall`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tracecheck.cli import flags
from tracecheck.cli.guard_policy import add_policy, shown
from tracecheck.cli.terminal import emit, layout_for, stop
from tracecheck.config.load import LoadOptions, load_file
from tracecheck.config.toml_file import RuleFileError
from tracecheck.guard.install.command import HookCommand, this_program
from tracecheck.guard.install.hook_file import Handler, HookFile
from tracecheck.guard.install.settings_file import SettingsError
from tracecheck.guard.install.survey import project_around
from tracecheck.guard.install.switches import still_to_do, switched_off
from tracecheck.guard.install.targets import TARGETS, should_fail_closed
from tracecheck.guard.policy import Policy
from tracecheck.guard.sessions import is_pack, why_no_journal
from tracecheck.output.common.page import Page
from tracecheck.report.diagnostics import Problem
from tracecheck.rules.slips import slips

AgentName = Annotated[
    str, typer.Option("--agent", metavar="NAME", help=f"{', '.join(TARGETS)}.", **flags.one_of(TARGETS))
]
ForUser = Annotated[bool, typer.Option("--user", help="In your own settings, for every project, not this folder's.")]


def install(
    rules: Annotated[
        str, typer.Argument(metavar="RULES", help="A rule file, or a pack: tracecheck:safety.", show_default=False)
    ],
    agent: AgentName,
    for_user: ForUser = False,
    allow_exec: flags.AllowExec = False,
) -> None:
    """Add the guard's hooks to a coding agent's settings, in place of any that it had there.

    Example: tracecheck guard install tracecheck:safety --agent codex
    """
    from tracecheck.guard.hooks.agents import AGENTS

    target, title = TARGETS[agent], AGENTS[agent].title
    try:
        policy = Policy(load_file(rules, LoadOptions(allow_exec)), AGENTS[agent].sight)
    except RuleFileError as error:
        stop(error.problems)
    if not is_pack(rules) and not os.path.isfile(rules):
        stop([Problem("each hook reads the rule file again, so it must be a plain file", rules)])
    command = HookCommand(this_program(), rules if is_pack(rules) else os.path.abspath(rules), allow_exec)
    handlers = target.handlers(command, fails_closed=should_fail_closed(policy.settings))
    path, *shared = _files(agent, for_user, Path.cwd())
    earlier, changed = _put(agent, [path], handlers)

    page = Page(layout_for())
    page.line(("installed:" if changed else "already installed:", "bold green"), f" {title}, in {shown(path)}")
    page.line(f"command: {command.line()}", indent=2)
    page.paragraph(", ".join(handlers), indent=2, label=("events:", ""))
    for other in dict.fromkeys(one.rules for _, one in earlier if one.rules != command.rules):
        page.line(f"no longer in use: {shown(other)}", indent=2)
    add_policy(page, policy)
    warnings = [Problem(slip.message, rules) for slip in slips(policy.rule_set)]
    warnings += switched_off(agent, Path.cwd(), path)
    warnings += filter(None, [why_no_journal(rules, os.getcwd())])
    for one in _with_hooks(agent, shared):
        warnings.append(Problem("the guard has hooks in here too, which were left as they are; both run", shown(one)))
    if {".cache", "Caches", "cache"} & set(Path(command.program[0]).parts):
        message = "the hooks will fail once this cache is cleared; install tracecheck for good, and repeat this"
        warnings.append(Problem(message, command.program[0]))
    page.problems(warnings, "warning", cap=False)
    page.gap()
    page.line(("Still to do", "bold"))
    is_the_users = _is_the_users(agent, path)
    steps = still_to_do(agent, title, for_user=is_the_users)
    if not is_the_users:
        steps.append(f"Keep {shown(path)} out of git: it names paths of this machine.")
    for step in steps:
        page.paragraph(step, indent=2, label=("-", ""))
    emit(page.text())


def uninstall(agent: AgentName, for_user: ForUser = False) -> None:
    """Remove the guard's hooks from a coding agent's settings. Other hooks, and the journals, stay.

    Example: tracecheck guard uninstall --agent codex
    """
    from tracecheck.guard.hooks.agents import AGENTS

    project = project_around(Path.cwd())
    files = _files(agent, for_user, project)
    earlier, _ = _put(agent, files, {})
    page = Page(layout_for())
    for path in dict.fromkeys(path for path, _ in earlier):
        page.line(("uninstalled:", "bold green"), f" {AGENTS[agent].title}, in {shown(path)}")
    if not earlier:
        page.line(f"The guard has no hooks in {' or '.join(map(shown, files))}.")
    for path in _with_hooks(agent, _files(agent, not for_user, project)):
        page.line(f"It has hooks in {shown(path)}; {'leave out' if for_user else 'add'} --user to remove them.")
    emit(page.text())


def _with_hooks(agent: str, paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        with suppress(SettingsError):
            if HookFile(TARGETS[agent], path).installed():
                yield path


def _files(agent: str, for_user: bool, project: Path) -> list[Path]:
    """In the home folder, the project's settings are the user's."""
    target = TARGETS[agent]
    of_user, of_project = target.files(None), target.files(project)
    return of_user if for_user or any(_is_the_users(agent, path) for path in of_project) else of_project


def _is_the_users(agent: str, path: Path) -> bool:
    return os.path.realpath(path) == os.path.realpath(TARGETS[agent].files(None)[0])


def _put(agent: str, paths: list[Path], handlers: dict[str, Handler]) -> tuple[list[tuple[Path, HookCommand]], bool]:
    """The commands that were there before, and whether anything changed. No file is written unless all can be read."""
    try:
        files = [HookFile(TARGETS[agent], path) for path in paths]
        earlier = [(file.settings.path, command) for file in files for command in file.installed()]
        for file in files:
            file.put(handlers)
        touched = [file for file in files if handlers or file.settings.path in dict(earlier)]
        return earlier, sum(file.settings.save() for file in touched) > 0
    except SettingsError as error:
        stop([error.problem])
