"""The commands, put together."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tracecheck._version import __version__
from tracecheck.cli.terminal import emit

# Each is "module:function" in this package.
COMMANDS = {
    "run": "run:run",
    "init": "init:init",
    "validate": "validate:validate",
    "test": "test:run_rule_tests",
    "stats": "stats:stats",
    "show": "show:show",
    "assert": "assert_:assert_",
    "explain": "explain:explain",
}
# Each has its help, and its commands.
GROUPS = {
    "suite": (
        "Run and compare scenario suites.\n\nExample: tracecheck suite run DIR",
        {"run": "suite_run:run", "compare": "suite_compare:compare"},
    ),
    "guard": (
        "Refuse an agent's calls before they run.\n\nExample: tracecheck guard install rules.toml --agent codex",
        {
            "install": "guard_install:install",
            "uninstall": "guard_install:uninstall",
            "status": "guard_status:status",
            "hook": "guard_hook:hook",
            "proxy": "guard_proxy:proxy",
        },
    ),
}


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _leave_flags_bare(self.get_params(ctx))
        super().format_help(ctx, formatter)


class _CommandGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _leave_flags_bare(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _leave_flags_bare(parameters: Sequence[Any]) -> None:
    """Typer would print `<bool>` beside a flag that has no metavar, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Importing and building a command takes time, so only the one that `arguments` name is there, if they do."""
    first, second = (*arguments, "", "")[:2]
    is_whole = first not in (*COMMANDS, *GROUPS, "--version")
    app = typer.Typer(
        cls=_CommandGroup,
        no_args_is_help=True,
        add_completion=is_whole,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name, (summary, commands) in GROUPS.items():
        if is_whole or name == first:
            group = typer.Typer(cls=_CommandGroup, no_args_is_help=True, help=summary)
            _add_commands(group, commands, second if name == first and second in commands else None)
            app.add_typer(group, name=name)
    _add_commands(app, COMMANDS, None if is_whole else first)
    return app


def _add_commands(app: typer.Typer, commands: dict[str, str], only: str | None) -> None:
    for name, reference in commands.items():
        if only in (None, name):
            module, _, function = reference.partition(":")
            app.command(name, cls=_Command)(getattr(import_module(f"tracecheck.cli.{module}"), function))


def _print_version(wanted: bool) -> None:
    if wanted:
        emit(f"tracecheck {__version__}\n")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """A linter for the recorded traces of AI agents.

    Example: tracecheck run rules.toml trace.jsonl
    """
