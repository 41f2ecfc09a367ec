"""What the commands that check traces have in common: printing a report, and exiting by it."""

from typing import NoReturn

import typer

from tracecheck.cli.terminal import emit, look_for
from tracecheck.model.report import Report
from tracecheck.output import json_format, table

FORMATS = ("table", "json")


def finish(report: Report, output_format: str, output: str | None, *, show_all: bool) -> NoReturn:
    if output_format == "json":
        emit(json_format.render(report), output, machine_readable=True)
    else:
        emit(table.render(report, look_for(output, show_all=show_all)), output)
    raise typer.Exit(report.exit_code)
