"""Chooses among the saved sessions, by repository, time and branch."""

import os
import re
import time
from collections import Counter
from datetime import datetime
from math import inf
from typing import NamedTuple

from tracecheck._util.text import counted
from tracecheck.formats.files.neighbours import matches_in
from tracecheck.local.agents import LOCAL_AGENTS, LocalAgent
from tracecheck.local.checkouts import Checkouts, was_on
from tracecheck.report.diagnostics import Problem
from tracecheck.trace.times import seconds_of

_TIME = re.compile(rb'"(?:timestamp|startTime|lastUpdated)": ?"(\d{4}-[^"\\]{6,40})"')
_AGO = re.compile(r"(\d{1,9})[ .]?(m|mins?|minutes?|h|hours?|d|days?|w|weeks?)(?:[ .]ago)?").fullmatch
_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_DAYS_BACK = {"today": 0, "yesterday": 1}


class FoundSessions(NamedTuple):
    paths: list[str]
    by_agent: Counter[str]
    errors: list[Problem]
    warnings: list[Problem]

    def __str__(self) -> str:
        agents = ", ".join(f"{title} {count:,}" for title, count in self.by_agent.items())
        return f"{counted(len(self.paths), 'session')} ({agents})"


def moment_of(text: str) -> float:
    """Seconds since 1970. A date with no zone is local. Raises ValueError."""
    if ago := _AGO(text):
        return time.time() - int(ago[1]) * _UNITS[ago[2][0]]
    if text in _DAYS_BACK:
        return datetime.now().replace(hour=0, minute=0, second=0).timestamp() - _DAYS_BACK[text] * _UNITS["d"]
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError("write a date or a time, such as 2026-03-01, or how long ago: 30m, 12h, 7d or 2w") from None


def find_sessions(since: float | None = None, branch: str | None = None) -> FoundSessions:
    """Those that began in the repository of the working directory. To find none is an error."""
    found, left_out = FoundSessions([], Counter(), [], []), 0
    checkouts = Checkouts(os.getcwd())
    if checkouts.may_lack_worktrees:
        cause = "git did not answer in this repository, so its other worktrees and past branches are not known"
        (found.warnings if branch is None else found.errors).append(Problem(cause))
    for agent in LOCAL_AGENTS:
        try:
            for path, folder in agent.sessions(agent.home(), checkouts):
                if folder is None:
                    found.warnings.append(Problem("left out, since it does not say where its session began", path))
                elif (root := checkouts.holding(folder)) is None:
                    continue
                elif _is_wanted(agent, path, root, since, branch):
                    found.paths.append(path)
                    found.by_agent[agent.title] += 1
                else:
                    left_out += 1
        except OSError as error:
            found.errors.append(Problem(f"cannot look for {agent.title}'s sessions: {error.strerror}", error.filename))
    if not found.paths and not found.errors:
        found.errors.append(Problem(_why_none(checkouts.root, left_out, since, branch)))
    return found


def _is_wanted(agent: LocalAgent, path: str, root: str, since: float | None, branch: str | None) -> bool:
    if since is None and branch is None:
        return True
    start, end = _times_of(path)
    if since is not None and end < since:
        return False
    if branch is None or branch in (named := agent.branches(path) - {"", "HEAD"}):
        return True
    return not (named and agent.names_every_branch) and was_on(root, branch, start, end)


def _times_of(path: str) -> tuple[float, float]:
    """A file's own time changes when it is copied, so it serves only if the records have none."""
    start, end = inf, -inf
    for written in matches_in(path, _TIME):
        if (moment := seconds_of(written.decode(errors="replace"))) is not None:
            start, end = min(start, moment), max(end, moment)
    return (start, end) if start <= end else (-inf, os.path.getmtime(path))


def _why_none(root: str, left_out: int, since: float | None, branch: str | None) -> str:
    if left_out:
        flags = " and ".join(flag for flag, value in (("--since", since), ("--branch", branch)) if value is not None)
        return f"{root} has {counted(left_out, 'session')}, but none that fits {flags}"
    homes = ", ".join(f"{agent.title} in {agent.home()}" for agent in LOCAL_AGENTS)
    return f"found no session that began in {root}; looked for those of {homes}"
