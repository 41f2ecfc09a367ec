from typing import Annotated

import typer

from tracecheck.cli import flags
from tracecheck.cli.terminal import emit, layout_for
from tracecheck.config.load import LoadOptions
from tracecheck.config.toml_file import RuleFileError
from tracecheck.engine.options import CheckOptions
from tracecheck.llm.settings import ModelSettings
from tracecheck.report.diagnostics import Problem


def run_rule_tests(
    rules: Annotated[list[str], typer.Argument(metavar="RULES", help="Rule files, or packs.", show_default=False)],
    output_format: flags.TableOrJson = "table",
    allow_exec: flags.AllowExec = False,
    offline: flags.Offline = False,
) -> None:
    """Run the tests that are written in rule files, and name the rules that no test makes fail.

    Exit 0: every test holds. Exit 1: one got another verdict. Exit 2: a file has a mistake, or no test.

    Example: tracecheck test rules.toml
    """
    from tracecheck.output import rule_tests
    from tracecheck.rule_tests.load import load_with_tests
    from tracecheck.rule_tests.run import exit_code, run_tests

    files, errors = [], []
    for path in rules:
        try:
            rule_set, tests = load_with_tests(path, LoadOptions(allow_exec, offline=offline))
        except RuleFileError as error:
            errors += error.problems
            continue
        files.append(run_tests(rule_set, tests, CheckOptions(models=ModelSettings(offline))))
        if not tests:
            errors.append(Problem("this file has no tests; add a [[test]] table", path))
    if output_format == "json":
        emit(rule_tests.render_json(files, errors), machine_readable=True)
    else:
        emit(rule_tests.render_table(files, errors, layout_for()))
    raise typer.Exit(exit_code(files, errors))
