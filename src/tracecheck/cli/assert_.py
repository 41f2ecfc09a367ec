from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace
from pydantic import ValidationError

from tracecheck.api import checks as api
from tracecheck.cli import flags
from tracecheck.cli.overwriting import refuse_to_overwrite
from tracecheck.cli.reporting import Outputs, problems_of
from tracecheck.cli.terminal import progress_bar
from tracecheck.config.toml_file import RuleFileError
from tracecheck.engine.options import CheckOptions
from tracecheck.output import check
from tracecheck.predicates.keys import LoadContext
from tracecheck.report.diagnostics import Problem
from tracecheck.report.report import CheckReport
from tracecheck.rules.ruleset import RuleSet


def assert_(
    expression: Annotated[str, typer.Argument(metavar="EXPR", help="A condition.", show_default=False)],
    traces: Annotated[
        list[str],
        typer.Argument(metavar="TRACE", help="Files, folders or globs; - is standard input.", show_default=False),
    ],
    every_step: Annotated[bool, typer.Option("--every-step", help="Check at each step, not only at the end.")] = False,
    rules: Annotated[
        str | None, typer.Option(metavar="FILE", help="Take the input and models tables from this rule file.")
    ] = None,
    output_format: flags.ReportFormat = "table",
    output: flags.Output = None,
    input_format: flags.InputFormat = None,
    show_all: flags.ShowAll = False,
    allow_exec: flags.AllowExec = False,
) -> None:
    """Check one condition on each run, with no rule file.

    Example: tracecheck assert 'todo_done and tool_errors_lt:3' session.jsonl
    """
    refuse_to_overwrite([output], traces=traces, rules=rules)
    try:
        rule_set = _rule_set(expression, rules, every_step=every_step, allow_exec=allow_exec)
        options = CheckOptions(input_format, identities=True, details=output_format == "html")
        report = api.run_check(api.Rules(rule_set, allow_exec), traces, options, progress_bar=progress_bar)
    except Exception as error:
        report = CheckReport(errors=problems_of(error))
    Outputs.of(check.FORMAT_NAMES, output_format, output, None, show_all).finish(check.render, report, report.exit_code)


def _rule_set(expression: str, rules: str | None, *, every_step: bool, allow_exec: bool) -> RuleSet:
    from tracecheck.rules.kinds.assertion import Assert

    keys = {"rule": "assert", "id": "assert", "condition": expression, "at": "every_step" if every_step else "end"}
    try:
        rule = Assert.model_validate(keys, context=LoadContext(Path(), str, allow_exec))
    except ValidationError as failure:
        raise RuleFileError([Problem(str(error["ctx"]["error"])) for error in failure.errors()]) from None
    return replace(flags.load_settings(rules), rules=(rule,))
