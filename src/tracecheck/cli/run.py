from typing import Annotated, cast

import typer

from tracecheck.cli import flags
from tracecheck.cli.terminal import emit, look_for, progress_bar, refuse_to_overwrite
from tracecheck.config.load import load_file
from tracecheck.config.toml_file import ConfigError
from tracecheck.engine.checker import Checker, CheckOptions
from tracecheck.model.log import Log
from tracecheck.model.report import Report, Severity
from tracecheck.output import json_format, table
from tracecheck.readers.sources import find_sources


def run(
    rules: Annotated[str, typer.Argument(metavar="RULES", help="The TOML rule file.", show_default=False)],
    traces: flags.Traces,
    output_format: Annotated[
        str, typer.Option("--format", metavar="NAME", help="table or json.", **flags.one_of(("table", "json")))
    ] = "table",
    output: flags.Output = None,
    input_format: flags.InputFormat = None,
    fail_on: Annotated[
        str,
        typer.Option(metavar="LEVEL", help="What blocks: error, or warning too.", **flags.one_of(("error", "warning"))),
    ] = "error",
    golden: Annotated[
        str | None, typer.Option(metavar="TRACE", help="A known good run to compare tool order with.")
    ] = None,
    max_drift: Annotated[
        float, typer.Option(help="The drift from --golden that is allowed.", callback=flags.fraction)
    ] = 0.3,
    show_all: flags.ShowAll = False,
    max_findings: Annotated[int, typer.Option(min=1, help="How many findings to list. Counts stay exact.")] = 10_000,
) -> None:
    """Check traces against a rule file.

    Exit 0: all was read and nothing blocks. Exit 1: a finding blocks. Exit 2: it could not check.

    Example: tracecheck run rules.toml traces/
    """
    options = CheckOptions(input_format, cast(Severity, fail_on), max_findings)
    report = _check(rules, traces, options, golden, max_drift, output)
    if output_format == "json":
        emit(json_format.render(report), output, machine_readable=True)
    else:
        emit(table.render(report, look_for(output, show_all=show_all)), output)
    raise typer.Exit(report.exit_code)


def _check(
    rules: str, traces: list[str], options: CheckOptions, golden: str | None, max_drift: float, output: str | None
) -> Report:
    refuse_to_overwrite([output], [rules, *traces, *filter(None, [golden])])
    try:
        rule_set = load_file(rules)
    except ConfigError as error:
        return Report(errors=error.problems)
    if golden is not None:
        from tracecheck.engine.golden import with_golden

        log = Log()
        rule_set = with_golden(rule_set, golden, max_drift, log)
        if log.all_errors():
            return Report(errors=log.all_errors())
    checker = Checker(rule_set, options)
    sources = find_sources(traces, checker.log)
    with progress_bar(sum(source.size for source in sources)) as progress:
        for source in sources:
            checker.check_source(source, progress)
    return checker.report()
