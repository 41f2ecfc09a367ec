"""The report of a check, a module a format."""

from typing import TYPE_CHECKING

from tracecheck.output.common.page import Layout

if TYPE_CHECKING:
    from tracecheck.report.report import CheckReport

FORMAT_NAMES = ("table", "json", "junit", "sarif", "github", "gitlab", "markdown", "html")


def render(name: str, report: "CheckReport", layout: Layout) -> str:
    """A module is imported only when its format is asked for."""
    match name:
        case "table":
            from tracecheck.output.check import table

            return table.render(report, layout)
        case "json":
            from tracecheck.output.check import json_format

            return json_format.render(report)
        case "junit":
            from tracecheck.output.check import junit

            return junit.render(report)
        case "sarif":
            from tracecheck.output.check import sarif

            return sarif.render(report)
        case "github":
            from tracecheck.output.check import github

            return github.render(report)
        case "gitlab":
            from tracecheck.output.check import gitlab

            return gitlab.render(report)
        case "markdown":
            from tracecheck.output.check import markdown

            return markdown.render(report)
        case "html":
            from tracecheck.output.check import html

            return html.render(report)
    raise ValueError(f"no format is named {name}")
