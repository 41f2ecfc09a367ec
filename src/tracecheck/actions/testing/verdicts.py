"""What the signs in an output prove of one test run."""

from tracecheck._util.truth import Truth, Unknown
from tracecheck.actions.testing.runners import PossibleTestRun
from tracecheck.actions.testing.summaries import Sign, family_named
from tracecheck.actions.testing.views import View

NO_SUMMARY = Unknown("the status of the call is not the test run's own, and its output holds no summary")
MAY_BE_CUT = Unknown("the status of the call is not the test run's own, and a failure may be cut from its output")
DISAGREES = Unknown("the test run shows both a success and a failure")

FAILURES = ("failed", "part_failed")
SUCCESSES = ("passed", "part_passed", "test_passed")
ERRORS = ("broken", "crashed")


def having(signs: list[Sign], *meanings: str) -> list[Sign]:
    return [sign for sign in signs if sign.meaning in meanings]


def by_summary(run: PossibleTestRun, signs: list[Sign], view: View, *, is_alone: bool) -> Truth:
    """It `is_alone` if no other command of the call is likely to have printed an error."""
    totals = having(signs, "passed")
    if failures := having(signs, *FAILURES):
        return DISAGREES if all(_is_overruled(run, one, totals) for one in failures) else False
    if _ran_nothing(signs, view):
        return False
    successes = having(signs, *SUCCESSES) + (having(signs, "built") if run.runner.prints else [])
    errors = having(signs, *ERRORS)
    if not successes:
        is_its_own = is_alone or (run.runner.prints and any(error.family != "starters" for error in errors))
        return False if errors and is_its_own else NO_SUMMARY
    if errors and not (totals and (run.runner.prints or errors[-1] < totals[-1])):
        if run.runner.kind != "hook":
            return False if is_alone and run.runner.prints else DISAGREES
        if not totals:
            return DISAGREES
    return any(_is_proof(run, sign, signs, view) for sign in successes) or MAY_BE_CUT


def despite_success(run: PossibleTestRun, signs: list[Sign], view: View, *, trusts_status: bool) -> Truth:
    """The outcome of a run whose own status is 0."""
    if _ran_nothing(signs, view):
        return False
    totals = having(signs, "passed")
    return trusts_status or all(_is_overruled(run, one, totals) for one in having(signs, *FAILURES)) or DISAGREES


def _ran_nothing(signs: list[Sign], view: View) -> bool:
    if having(signs, *SUCCESSES, *FAILURES):
        return False
    return bool(having(signs, "empty") or (view.is_whole and having(signs, "part_empty")))


def _is_overruled(run: PossibleTestRun, failure: Sign, totals: list[Sign]) -> bool:
    """A test may print another run's failure, and a flaky one may pass at last."""
    is_followed = bool(totals) and totals[-1].family == failure.family and totals[-1] > failure
    return is_followed and (bool(run.runner.prints) or failure.meaning != "failed")


def _is_proof(run: PossibleTestRun, sign: Sign, signs: list[Sign], view: View) -> bool:
    if run.runner.keeps_going and not view.is_whole:
        return False
    if sign.meaning == "passed":
        return bool(run.runner.prints) or view.has_end
    if sign.meaning == "built":
        return bool(having(signs, *SUCCESSES) or not having(signs, "part_empty"))
    if sign.meaning == "part_passed" and run.has_one_part:
        return True
    if sign.meaning == "test_passed" and not view.greps:
        return view.has_end and bool(having(signs, "built", "part_empty"))
    family = family_named(sign.family)
    return view.would_show(family.failure_samples) and (view.has_start or not family.failure_comes_first)
