"""Which commands of a call are test runs, and how each ended.

`runners` tells the commands. Where the call's status is not a run's own, `outcomes` gives it its share of the signs
that `summaries` finds in the output, and `verdicts` weighs those against what `views` says may have been cut.
"""

from collections.abc import Sequence

from tracecheck._util.regex import Regex
from tracecheck._util.truth import Truth, Unknown
from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.reading import find_among
from tracecheck.actions.testing.outcomes import Outcomes
from tracecheck.actions.testing.runners import ANY_TASK, USERS_RUNNER, PossibleTestRun, possible_run_of, task_of
from tracecheck.trace.outcome import NO_RESULT_YET

TOO_MANY = Unknown("its call has too many commands to tell their outputs apart")
# Each run is compared with the call's other commands.
_MOST_PAIRS = 20_000


def outcomes_of(
    candidates: Sequence[PossibleTestRun], invocations: list[Invocation], ok: Truth | None, output: str
) -> dict[Invocation, Truth]:
    """Of those candidates that are test runs. `ok` is the status of the call, or None while it has no result."""
    runs = [one for one in candidates if not one.runner.needs_summary]
    if ok is None or not candidates:
        return {run.invocation: NO_RESULT_YET for run in runs}
    if len(candidates) * len(invocations) > _MOST_PAIRS:
        return {run.invocation: TOO_MANY for run in runs}
    outcomes = Outcomes(invocations, ok, output)
    candidates = [
        PossibleTestRun(one.invocation, ANY_TASK) if one.runner.may_only_lint and not outcomes.is_silent(one) else one
        for one in candidates
    ]
    runs = [one for one in candidates if not one.runner.needs_summary]
    if not runs:
        return outcomes.of_starters(candidates)
    tasks = [one for one in candidates if one.runner.needs_summary and one.runner.kind == "program"]
    return outcomes.of_runners(runs) | outcomes.of_tasks_beside(runs, tasks)


def possible_test_runs(invocations: list[Invocation], more_runners: tuple[Regex, ...]) -> list[PossibleTestRun]:
    """Inner commands are looked at first, so that a wrapper counts only if none of them does."""
    found: dict[Invocation, PossibleTestRun] = {}
    for one in reversed(invocations):
        if any(inner in found and not found[inner].runner.needs_summary for inner in one.inner):
            continue
        candidate = task_of(one) if one.inner else possible_run_of(one)
        is_named = more_runners and any(find_among(one.forms, regex.search) for regex in more_runners)
        if is_named and (candidate is None or candidate.runner.needs_summary or candidate.runner.may_only_lint):
            candidate = PossibleTestRun(one, USERS_RUNNER)
        if candidate is not None:
            found[one] = candidate
    return list(reversed(found.values()))
