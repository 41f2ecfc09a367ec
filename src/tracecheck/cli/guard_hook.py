"""`tracecheck guard hook`, for its help. `main` runs it before typer is imported."""

from typing import Annotated

import typer

from tracecheck.cli.flags import AllowExec
from tracecheck.guard.hooks.client import run_hook


def hook(
    rules: Annotated[str, typer.Argument(metavar="RULES", help="The rule file, or a pack.", show_default=False)],
    allow_exec: AllowExec = False,
) -> None:
    """Answer one hook of a coding agent: its payload on standard input, the reply on standard output.

    `tracecheck guard install` sets it up.

    Example: tracecheck guard hook rules.toml < payload.json
    """
    run_hook([rules, "--allow-exec"] if allow_exec else [rules])
