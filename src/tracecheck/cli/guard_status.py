"""`tracecheck guard status`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tracecheck._util.text import Quoter, counted
from tracecheck.cli.guard_policy import add_policy, shown
from tracecheck.cli.terminal import emit, layout_for
from tracecheck.config.load import LoadOptions, load_file
from tracecheck.config.toml_file import RuleFileError
from tracecheck.guard.hooks.client import resident_pid
from tracecheck.guard.install.survey import Installation, project_around, survey
from tracecheck.guard.install.targets import should_fail_closed
from tracecheck.guard.past_decisions import PastDecisions, journals_in
from tracecheck.guard.policy import Policy
from tracecheck.guard.sessions import JOURNALS, sessions_folder
from tracecheck.output.common.page import Page
from tracecheck.report.diagnostics import Problem

LATEST = 10
_STYLES = {"refused": "red", "would refuse": "red"}


def status(
    show_all: Annotated[bool, typer.Option("--all", help="Show every decision, not only the latest.")] = False,
) -> None:
    """Show where the guard is installed, whether it works, and its latest decisions.

    The exit code is 1 if it is installed nowhere, or if a hook cannot work.

    Example: tracecheck guard status
    """
    project = project_around(Path.cwd())
    installations, unreadable = survey(project)
    page, quoters = Page(layout_for(show_all=show_all)), list[Quoter]()
    working = [_add_installation(page, one, quoters) for one in installations]
    if not installations:
        page.line(("not installed:", "bold red"), " no agent has the guard's hooks, for this project or for you")
        page.line("Try: tracecheck guard install tracecheck:safety --agent NAME", indent=2)
    page.problems([problem._replace(file=shown(problem.file or "")) for problem in unreadable], "error", cap=False)
    folders = [Path.cwd() / JOURNALS, project / JOURNALS]
    folders += (sessions_folder(one.rules, str(project)) for one in installations)
    _add_history(page, list(dict.fromkeys(folder.resolve() for folder in folders)), quoters)
    emit(page.text())
    raise typer.Exit(0 if working and all(working) and not unreadable else 1)


def _add_installation(page: Page, found: Installation, quoters: list[Quoter]) -> bool:
    """Whether it works. The rule file's own code is not run."""
    from tracecheck.guard.hooks.agents import AGENTS

    agent, policy, faults, doubts = AGENTS[found.agent], None, list(found.faults), list(found.doubts)
    allow_exec = found.command.allow_exec
    try:
        policy = Policy(load_file(found.rules, LoadOptions(dry=allow_exec)), agent.sight)
    except RuleFileError as error:
        faults += error.problems
    page.gap()
    state = ("BROKEN:", "bold red") if faults else ("installed:", "bold green")
    scope = "all your projects" if found.is_the_users else "this project"
    page.line(state, f" {agent.title}, for {scope}, in {shown(found.path)}")
    page.line(f"rules: {shown(found.rules)}{' (with --allow-exec)' * allow_exec}", indent=2)
    pid = resident_pid(found.rules, allow_exec)
    page.line(f"resident process: {f'pid {pid}' if pid else 'none; the next hook starts one'}", indent=2)
    if policy is not None:
        quoters.append(policy.rule_set.read_options.quote)
        add_policy(page, policy)
        if found.fails_closed not in (None, should_fail_closed(policy.settings)):
            then = "is refused" if found.fails_closed else "runs"
            message = f"if the hook cannot start, the call {then}, against the rule file; run `guard install` again"
            doubts.append(Problem(message, str(found.path)))
    for kind, problems in (("error", faults), ("warning", doubts)):
        page.problems([problem._replace(file=shown(problem.file or "")) for problem in problems], kind)
    return not faults


def _add_history(page: Page, folders: list[Path], quoters: list[Quoter]) -> None:
    problems: list[Problem] = []
    by_folder = {folder: journals_in(folder, problems) for folder in folders}
    history = PastDecisions(journal for journals in by_folder.values() for journal in journals)
    page.gap()
    if history.sessions:
        places = ", ".join(shown(folder) for folder, journals in by_folder.items() if journals)
        totals = f"{counted(history.sessions, 'session')}, {counted(history.calls, 'call')}"
        page.line(("Journals:", "bold"), f" {totals} and {counted(len(history), 'objection')}, in {places}")
    else:
        page.line("No session has been recorded here yet.")
    if len(history):
        _add_decisions(page, history, quoters)
    page.problems([*problems, *history.problems], "warning")


def _add_decisions(page: Page, history: PastDecisions, quoters: list[Quoter]) -> None:
    counts = history.counts()
    page.gap()
    rows = ((rule, _styled(outcome), f"{count:,}") for (rule, outcome), count in counts.most_common())
    page.table(("Rule", "Decision", "Times"), rows, left=2)
    secrets = load_file("tracecheck:secrets", LoadOptions()).read_options.quote
    latest = history.latest(len(history) if page.layout.show_all else LATEST, [*quoters, secrets])
    page.gap()
    steps = ((_local(one.time), _styled(one.outcome), one.step, one.reason) for one in latest)
    page.table(("Time", "Decision", "Step", "Why"), steps, left=4)
    page.gap()
    if len(latest) < len(history):
        page.line((f"… and {len(history) - len(latest):,} earlier; --all shows them", "dim"))
    page.line(f"The latest is at {shown(latest[-1].journal)}:{latest[-1].line}; `tracecheck show` reads that file.")
    if any(outcome.startswith("would") for _, outcome in counts):
        page.paragraph('What says "would" went ahead in log mode. To enforce, set mode = "enforce" in [guard].')


def _styled(outcome: str) -> tuple[str, str]:
    return outcome, _STYLES.get(outcome, "yellow")


def _local(time: str) -> str:
    try:
        return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError):
        return ""
