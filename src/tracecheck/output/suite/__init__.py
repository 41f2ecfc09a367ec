"""A suite's report, a module a format."""

from typing import TYPE_CHECKING

from tracecheck.output.common.page import Layout

if TYPE_CHECKING:
    from tracecheck.suites.report import SuiteReport

FORMAT_NAMES = ("table", "json", "junit", "markdown")


def render(name: str, report: "SuiteReport", layout: Layout) -> str:
    """A module is imported only when its format is asked for."""
    match name:
        case "table":
            from tracecheck.output.suite import table

            return table.render(report, layout)
        case "json":
            from tracecheck.output.suite import json_format

            return json_format.render(report)
        case "junit":
            from tracecheck.output.suite import junit

            return junit.render(report)
        case "markdown":
            from tracecheck.output.suite import markdown

            return markdown.render(report)
    raise ValueError(f"no format is named {name}")
