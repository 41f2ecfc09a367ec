"""What every format says of a suite's report."""

from tracecheck._util.text import counted
from tracecheck.report.diagnostics import Problem
from tracecheck.suites.report import Failure, ItemReport, Note, SuiteReport

ITEMS_EXPLAINED = 8
KS_SHOWN = 6


def rate_sentence(report: SuiteReport) -> str:
    low, high = report.pass_rate_interval or (0, 1)
    samples = counted(sum(item.samples for item in report.items), "sample")
    return f"pass rate {report.pass_rate:.1%} over {samples} (95% interval {low:.1%} to {high:.1%})"


def verdict_sentence(report: SuiteReport) -> str:
    items, bar = counted(len(report.items), "item"), f"a pass rate of {report.min_pass_rate * 100:g}%"
    below = sum(item.is_below(report.min_pass_rate) for item in report.items)
    parts = [f"could not check everything ({counted(len(report.errors), 'error')})"] if report.errors else []
    if below or not report.errors:
        parts.append(f"{below:,} of {items} below {bar}" if below else f"{items} at or above {bar}")
    if flaky := sum(item.flaky for item in report.items):
        parts.append(f"{flaky:,} flaky")
    failures = (failure for item in report.items for failure in item.failures)
    if abstains := sum(
        failure.samples for failure in failures if failure.verdict == "abstain" and not failure.blocking
    ):
        parts.append(f"{counted(abstains, 'abstain')} let through")
    return "; ".join(parts)


def item_rate(item: ItemReport) -> str:
    return "?" if item.pass_rate is None else f"{item.pass_rate:.0%}"


def failure_title(failure: Failure) -> str:
    word = "abstained" if failure.verdict == "abstain" else "failed" if failure.blocking else "warned"
    return f"{failure.id} {word} in {counted(failure.samples, 'sample')}"


def judge_summary(item: ItemReport) -> str:
    return ", ".join(f"{c.criterion} {'?' if c.score is None else f'{c.score:.1f}'}" for c in item.judge)


def problems(notes: list[Note]) -> list[Problem]:
    return [Problem(note.message, note.file, note.line) for note in notes]
