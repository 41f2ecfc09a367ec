"""A suite's report as JUnit XML: a case for each item."""

from dataclasses import replace

from tracecheck._util.text import counted
from tracecheck.output.common.junit_xml import Case, Outcome, document, fits, problem_suites
from tracecheck.output.suite.wording import failure_title, judge_summary, problems
from tracecheck.report.diagnostics import Problem
from tracecheck.suites.report import ItemReport, SuiteReport


def render(report: SuiteReport) -> str:
    errors, notes = problems(report.errors), problems(report.warnings)
    if not errors and (report.verdict == "error" or not report.items):
        errors = [Problem("nothing was checked")]
    cases = [_case(item, report) for item in report.items]
    xml = _document(report, cases, errors, notes)
    if fits(xml):
        return xml
    notes.append(Problem("the items' findings would make this report too large, so they are not listed"))
    return _document(report, [replace(case, lines=()) for case in cases], errors, notes)


def _document(report: SuiteReport, cases: list[Case], errors: list[Problem], notes: list[Problem]) -> str:
    return document([*problem_suites(errors, notes), *([(report.suite or "suite", cases)] if cases else [])])


def _case(item: ItemReport, report: SuiteReport) -> Case:
    below = item.is_below(report.min_pass_rate)
    parts = [f"{item.passed:,} of {counted(item.samples, 'sample')} passed" if item.samples else "no sample to check"]
    if below:
        parts.append(f"below a pass rate of {report.min_pass_rate * 100:g}%")
    if item.flaky:
        parts.append("flaky")
    if item.crashed:
        parts.append(f"{item.crashed:,} crashed")
    message = "; ".join(parts)
    lines = [f"{item.name}: {message}" if item.name and item.name != item.id else message]
    for failure in item.failures:
        lines += [failure_title(failure), f"  {failure.place}: {failure.message}"]
    if item.judge:
        lines.append(f"judge, from 1 to 5: {judge_summary(item)}")
    outcome: Outcome = "failure" if below else "error" if item.crashed or not item.samples else "passed"
    return Case(item.id, outcome, message, lines)
