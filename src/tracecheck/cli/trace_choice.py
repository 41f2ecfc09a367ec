"""The flags that choose traces without naming them: an agent's saved sessions, or those behind a range of commits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from tracecheck.formats.finding.folders import find_traces
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.sources import Source
from tracecheck.report.commits import CommitRange
from tracecheck.report.diagnostics import Diagnostics

_PANEL = "Traces without naming them"
Sessions = Annotated[
    bool,
    typer.Option(
        "--sessions",
        help="This repository's sessions of Claude Code, Codex and Gemini CLI, on this machine.",
        rich_help_panel=_PANEL,
    ),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="Only sessions active since then: 2026-03-01, 12h, 7d.", rich_help_panel=_PANEL),
]
Branch = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only sessions that worked on this branch.", rich_help_panel=_PANEL)
]
Commits = Annotated[
    str | None,
    typer.Option(
        metavar="RANGE",
        help="The sessions that Entire recorded for these commits, such as origin/main..HEAD.",
        rich_help_panel=_PANEL,
    ),
]
RequireSessions = Annotated[
    bool,
    typer.Option("--require-sessions", help="With --commits, a commit with no session blocks.", rich_help_panel=_PANEL),
]


def chosen_traces(
    traces: list[str] | None, commits: str | None, sessions: bool, since: str | None, branch: str | None
) -> tuple[list[str], Diagnostics]:
    """The traces to read, which are none for a range of commits, and what went wrong in looking for them."""
    search = Diagnostics()
    if commits is not None:
        if traces or sessions or since is not None or branch is not None:
            raise typer.BadParameter("--commits goes with no TRACE, --sessions, --since or --branch")
    elif sessions:
        return [*(traces or ()), *_local_sessions(since, branch, search)], search
    elif since is not None or branch is not None:
        raise typer.BadParameter("--since and --branch choose among sessions, so they need --sessions")
    elif not traces:
        raise typer.BadParameter("name a TRACE, or use --sessions or --commits")
    return traces or [], search


def _local_sessions(since: str | None, branch: str | None, search: Diagnostics) -> list[str]:
    from tracecheck.local.search import find_sessions, moment_of

    if branch == "":
        raise typer.BadParameter("it is empty", param_hint="--branch")
    try:
        moment = None if since is None else moment_of(since)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--since") from None
    found = find_sessions(moment, branch and branch.removeprefix("refs/heads/"))
    for problem in found.errors:
        search.error(problem.file, problem.line, problem.message)
    for problem in found.warnings:
        search.doubt(problem.file, problem.line, problem.message)
    if found.paths:
        typer.echo(f"Found {found}.", err=True)
    return found.paths


@contextmanager
def sources_of(
    traces: Sequence[str], commits: str | None, options: ReadOptions, diagnostics: Diagnostics
) -> Iterator[tuple[list[Source], CommitRange | None]]:
    if commits is None:
        yield find_traces(traces, options, diagnostics), None
        return
    from tracecheck.commits.sessions import sessions_behind

    with sessions_behind(commits, options.quote, diagnostics) as found:
        yield found
