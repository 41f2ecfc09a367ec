import os
import sys
from typing import Annotated

import typer

from tracecheck.cli.flags import AllowExec
from tracecheck.cli.terminal import stop
from tracecheck.report.diagnostics import Problem


def proxy(
    rules: Annotated[str, typer.Argument(metavar="RULES", help="The rule file, or a pack.", show_default=False)],
    server: Annotated[
        list[str], typer.Argument(metavar="SERVER", help="The server's command, after --.", show_default=False)
    ],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Call its tools mcp__NAME__TOOL, as agents do.")
    ] = None,
    allow_exec: AllowExec = False,
) -> None:
    """Run an MCP server over stdio, and refuse the calls to it that break a rule.

    Give this command to the MCP client in place of the server's own.

    Example: tracecheck guard proxy rules.toml --name git -- mcp-server-git
    """
    from tracecheck.guard.proxy.relay import run_proxy
    from tracecheck.guard.proxy.server import ServerStartError

    if name == "" or not server[0]:
        stop([Problem("--name is empty" if name == "" else "the server's command is empty")])
    try:
        os.getcwd()
    except OSError as error:
        stop([Problem(f"the working directory cannot be used: {error.strerror}")])
    if sys.stdin is None:
        stop([Problem("standard input is closed, so no client can speak to the proxy")])
    try:
        exit_code = run_proxy(rules, server, name, allow_exec=allow_exec)
    except ServerStartError as error:
        stop([Problem(str(error), server[0])])
    raise typer.Exit(exit_code)
