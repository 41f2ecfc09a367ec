"""A suite's report as the JSON that people commit."""

from tracecheck.output.common.json_text import dump
from tracecheck.suites.report import SuiteReport


def render(report: SuiteReport) -> str:
    return dump(report.model_dump())
