"""A suite's report for a pull request or a job summary: the verdict, the rates, then the worst items first."""

from collections.abc import Sequence

from tracecheck.output.common.markdown_blocks import (
    FINDING_BYTES,
    capped_table,
    fitting,
    more,
    name,
    place,
    problem_blocks,
    prose,
)
from tracecheck.output.common.markdown_text import table
from tracecheck.output.suite.wording import (
    ITEMS_EXPLAINED,
    KS_SHOWN,
    failure_title,
    item_rate,
    judge_summary,
    problems,
    rate_sentence,
    verdict_sentence,
)
from tracecheck.suites.report import Failure, ItemReport, SuiteReport

FAILURES_PER_ITEM = 5


def render(report: SuiteReport) -> str:
    rate = "" if report.pass_rate is None else f": {rate_sentence(report)}"
    blocks = [f"### {report.verdict.upper()}: {verdict_sentence(report)}", f"Suite {name(report.suite)}{rate}"]
    blocks += _by_k(report)
    blocks += problem_blocks(problems(report.errors), problems(report.warnings))
    items = sorted(
        report.items, key=lambda item: (not item.is_below(report.min_pass_rate), not item.crashed, item.rate)
    )
    if items:
        blocks += ["#### Items", *_item_table(items, report)]
    with_findings = [item for item in items if item.failures]
    explained = fitting(map(_explanation, with_findings[:ITEMS_EXPLAINED]), FINDING_BYTES)
    blocks += [*explained, *more(len(with_findings) - len(explained), "item", " with findings")]
    return "\n\n".join(blocks) + "\n"


def _by_k(report: SuiteReport) -> list[str]:
    ks = list(report.pass_hat_k)[:KS_SHOWN]
    if len(ks) < 2:
        return []
    figures = (("`pass@k` (any of k)", report.pass_at_k), ("`pass^k` (all of k)", report.pass_hat_k))
    rows = ([title, *(f"{by_k[k]:.3f}" for k in ks)] for title, by_k in figures)
    return [table(("k", *ks), rows), *more(len(report.pass_hat_k) - len(ks), "column")]


def _item_table(items: Sequence[ItemReport], report: SuiteReport) -> list[str]:
    judged = any(item.judge for item in items)
    rows = [
        [
            name(item.id),
            _state(item, report),
            f"{item.passed:,}/{item.samples:,}",
            item_rate(item),
            f"{len(item.behaviours):,}",
            *([prose(judge_summary(item))] if judged else []),
        ]
        for item in items
    ]
    header = ("Item", "", "Passed", "Rate", "Behaviours", *(["Judge, from 1 to 5"] if judged else []))
    return capped_table(header, rows, "item")


def _state(item: ItemReport, report: SuiteReport) -> str:
    states = (
        ("**blocks**", item.is_below(report.min_pass_rate)),
        ("**no sample**", not item.samples),
        (f"**{item.crashed:,} crashed**", item.crashed),
        ("flaky", item.flaky),
    )
    return ", ".join(state for state, holds in states if holds)


def _explanation(item: ItemReport) -> str:
    failures = sorted(item.failures, key=lambda failure: not failure.blocking)[:FAILURES_PER_ITEM]
    shown = fitting(map(_failure, failures), FINDING_BYTES // ITEMS_EXPLAINED)
    return "\n\n".join(
        [
            f"#### {name(item.id)}: {item.passed:,} of {item.samples:,} passed",
            *([prose(item.name)] if item.name.strip() and item.name != item.id else []),
            "\n".join(shown),
            *more(len(item.failures) - len(shown), "rule"),
        ]
    )


def _failure(failure: Failure) -> str:
    # The title starts with the rule's id, which is not Markdown.
    outcome = failure_title(failure).removeprefix(failure.id)
    where = place(failure.file, failure.exact_line or failure.line, failure.pointer)
    return f"- {name(failure.id)}{outcome}, first at {where}: {prose(failure.message)}"
