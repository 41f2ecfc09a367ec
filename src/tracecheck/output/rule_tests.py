"""What `tracecheck test` prints: each test that does not hold, then one row a rule."""

from collections import Counter
from collections.abc import Sequence

from tracecheck._util.text import counted
from tracecheck.output.common.json_text import dump, problem_documents
from tracecheck.output.common.page import Layout, Page, Span
from tracecheck.report.diagnostics import Problem
from tracecheck.rule_tests.run import RuleTestResult, Tested, exit_code

FINDINGS_SHOWN = 3
_VERDICTS = ("pass", "fail", "error")


def render_table(files: Sequence[Tested], errors: list[Problem], layout: Layout) -> str:
    page = Page(layout)
    outcomes = [one for file in files for one in file.outcomes]
    for outcome in outcomes:
        if not outcome.holds:
            _add_miss(page, outcome)
    if outcomes:
        page.gap()
        page.table(("rule", "tests", "hold", "do not"), [row for file in files for row in _rows(file)])
    if never_failed := [rule for file in files if file.outcomes for rule in file.never_failed]:
        page.problems([Problem(f"no test makes these rules fail: {', '.join(never_failed)}")], "warning")
    page.problems(errors, "error", cap=False)
    code, held = exit_code(files, errors), sum(one.holds for one in outcomes)
    summary = f"{held:,} of {counted(len(outcomes), 'test')} held" if outcomes else "no test was run"
    page.verdict(_VERDICTS[code], summary)
    return page.text()


def render_json(files: Sequence[Tested], errors: list[Problem]) -> str:
    tests = [
        {
            "rule": one.test.table.rule,
            "name": one.test.table.name,
            "file": one.test.place.file,
            "line": one.test.place.line,
            "expect": one.test.table.expect,
            "verdict": one.verdict,
        }
        for file in files
        for one in file.outcomes
    ]
    unreadable = [error for file in files for one in file.outcomes for error in one.errors]
    return dump(
        {
            "version": 1,
            "verdict": _VERDICTS[exit_code(files, errors)],
            "tests": tests,
            "never_failed": [rule for file in files for rule in file.never_failed],
            "errors": problem_documents([*errors, *unreadable]),
        }
    )


def _add_miss(page: Page, outcome: RuleTestResult) -> None:
    table = outcome.test.table
    page.gap()
    page.line((f"test[{table.rule}]", "bold red"), f" expected {table.expect}, got {outcome.verdict or 'an error'}")
    page.line((outcome.test.place.place, "cyan"), (f"  {table.name}" if table.name else "", "dim"), indent=2)
    for error in outcome.errors:
        page.paragraph(str(error), 4, has_location=True)
    for finding in outcome.findings[:FINDINGS_SHOWN]:
        is_step = 1 < finding.line <= len(table.steps or ()) + 1
        where = (
            f"{finding.file}:{finding.exact_line}" if table.trace else f"step {finding.line - 1}" if is_step else "run"
        )
        page.paragraph(f"{where}: {finding.message}", 4, has_location=True)
        for line in finding.detail:
            page.paragraph(line, 6, style="dim")
    if outcome.verdict == "pass":
        page.paragraph("the rule gave no finding", 4)


def _rows(file: Tested) -> list[list[Span]]:
    tests = Counter(one.test.table.rule for one in file.outcomes)
    misses = Counter(one.test.table.rule for one in file.outcomes if not one.holds)
    return [
        [
            rule,
            f"{tests[rule]:,}",
            f"{tests[rule] - misses[rule]:,}",
            (f"{misses[rule]:,}", "bold red" if misses[rule] else "dim"),
        ]
        for rule in (file.rules if tests else ())
    ]
