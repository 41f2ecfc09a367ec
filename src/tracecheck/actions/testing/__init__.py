"""Which commands of a call are test runs, and how each ended."""

from collections.abc import Callable

from tracecheck._util.regex import Regex
from tracecheck._util.truth import Truth, Unknown
from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.testing.runners import candidate_of

NOT_ITS_STATUS = Unknown("the status of the call is not the test run's own")


def find_test_runs(
    invocations: list[Invocation], more_runners: tuple[Regex, ...], ok: Truth | None, output: Callable[[], str | None]
) -> dict[Invocation, Truth]:
    found: dict[Invocation, Truth] = {}
    for one in invocations:
        if not one.inner and (candidate := candidate_of(one)) and not candidate.runner.needs_summary:
            is_own = (ok is True and one.succeeds_with_call) or (ok is False and one.fails_with_call)
            found[one] = ok is True if is_own else NOT_ITS_STATUS
    return found
