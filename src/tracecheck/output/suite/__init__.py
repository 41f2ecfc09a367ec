"""A suite's report, a module a format."""

from typing import TYPE_CHECKING

from tracecheck.output.common.by_name import render_in
from tracecheck.output.common.page import Layout

if TYPE_CHECKING:
    from tracecheck.suites.report import SuiteReport

FORMAT_NAMES = ("table", "json", "junit", "markdown")


def render(name: str, report: "SuiteReport", layout: Layout) -> str:
    return render_in(__name__, name, report, layout)
