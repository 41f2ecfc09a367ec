import os
from typing import Annotated

import typer

from tracecheck._util.text import counted
from tracecheck.cli.terminal import emit, layout_for
from tracecheck.config.load import LoadOptions, load_file
from tracecheck.config.toml_file import RuleFileError
from tracecheck.output.common.page import Page


def validate(
    rules: Annotated[
        list[str], typer.Argument(metavar="RULES...", help="Rule files, or suite folders.", show_default=False)
    ],
) -> None:
    """List every mistake in rule files, without reading a trace or running any of their code.

    Example: tracecheck validate rules.toml
    """
    page = Page(layout_for())
    valid = True
    for path in rules:
        try:
            page.line(("ok:", "bold green"), f" {path}: {_contents(path)}")
        except RuleFileError as error:
            page.problems(error.problems, "error", cap=False)
            valid = False
    emit(page.text())
    raise typer.Exit(0 if valid else 2)


def _contents(path: str) -> str:
    if not os.path.isdir(path):
        return counted(len(load_file(path, LoadOptions(dry=True)).rules), "rule")
    from tracecheck.suites.load import load_suite

    return counted(len(load_suite(path, LoadOptions(dry=True), runs_agent=False).items), "item")
