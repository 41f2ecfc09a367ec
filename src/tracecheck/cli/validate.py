import os
from typing import Annotated

import typer

from tracecheck._util.text import counted
from tracecheck.cli.terminal import emit, layout_for
from tracecheck.config.load import LoadOptions
from tracecheck.config.toml_file import RuleFileError
from tracecheck.output.common.page import Page
from tracecheck.report.diagnostics import Problem
from tracecheck.rules.ruleset import RuleSet
from tracecheck.rules.slips import slips


def validate(
    rules: Annotated[
        list[str], typer.Argument(metavar="RULES", help="Rule files, or suite folders.", show_default=False)
    ],
) -> None:
    """List every mistake in rule files, without reading a trace or running any of their code.

    Example: tracecheck validate rules.toml
    """
    page = Page(layout_for())
    valid = True
    for path in rules:
        try:
            contents, rule_sets = _load(path)
            page.line(("ok:", "bold green"), f" {path}: {contents}")
            messages = dict.fromkeys(slip.message for rule_set in rule_sets for slip in slips(rule_set))
            page.problems([Problem(message, path) for message in messages], "warning", cap=False)
        except RuleFileError as error:
            page.problems(error.problems, "error", cap=False)
            valid = False
    emit(page.text())
    raise typer.Exit(0 if valid else 2)


def _load(path: str) -> tuple[str, list[RuleSet]]:
    if not os.path.isdir(path):
        from tracecheck.rule_tests.load import load_with_tests

        rule_set, _ = load_with_tests(path, LoadOptions(dry=True))
        return counted(len(rule_set.rules), "rule"), [rule_set]
    from tracecheck.suites.load import load_suite

    items = load_suite(path, LoadOptions(dry=True), runs_agent=False).items
    return counted(len(items), "item"), [item.rule_set for item in items]
