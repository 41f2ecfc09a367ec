"""The flags that choose the sessions behind a range of commits, in place of naming traces."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from tracecheck.cli import local_sessions
from tracecheck.formats.finding.folders import find_traces
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.sources import Source
from tracecheck.report.commits import CommitRange
from tracecheck.report.diagnostics import Diagnostics, Problem

Commits = Annotated[
    str | None,
    typer.Option(
        metavar="RANGE",
        help="The sessions that Entire recorded for these commits, such as origin/main..HEAD.",
        rich_help_panel=local_sessions.PANEL,
    ),
]
RequireSessions = Annotated[
    bool,
    typer.Option(
        "--require-sessions",
        help="With --commits, a commit with no session blocks.",
        rich_help_panel=local_sessions.PANEL,
    ),
]


def named_traces(
    traces: list[str] | None, commits: str | None, sessions: bool, since: str | None, branch: str | None
) -> tuple[list[str], list[Problem]]:
    """As `with_sessions`, and none for a range of commits."""
    if commits is None:
        return local_sessions.with_sessions(traces, sessions, since, branch)
    if traces or sessions or since is not None or branch is not None:
        raise typer.BadParameter("--commits goes with no TRACE, --sessions, --since or --branch")
    return [], []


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
