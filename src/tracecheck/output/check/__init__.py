"""The report of a check, a module a format."""

from typing import TYPE_CHECKING

from tracecheck.output.common.by_name import render_in
from tracecheck.output.common.page import Layout

if TYPE_CHECKING:
    from tracecheck.report.report import CheckReport

FORMAT_NAMES = ("table", "json", "junit", "sarif", "github", "gitlab", "markdown", "html")


def render(name: str, report: "CheckReport", layout: Layout) -> str:
    return render_in(__name__, name, report, layout)
