from typing import Annotated, cast

import typer

from tracecheck.cli import flags, reporting
from tracecheck.cli.terminal import progress_bar, refuse_to_overwrite
from tracecheck.config.load import LoadOptions, load_file
from tracecheck.config.toml_file import RuleFileError
from tracecheck.engine.check import check
from tracecheck.engine.tally import CheckOptions
from tracecheck.llm.settings import ModelSettings
from tracecheck.model.log import Log
from tracecheck.model.report import Report, Severity
from tracecheck.rules.ruleset import RuleSet


def run(
    rules: Annotated[str, typer.Argument(metavar="RULES", help="The TOML rule file.", show_default=False)],
    traces: flags.Traces,
    output_format: flags.ReportFormat = "table",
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
    allow_exec: flags.AllowExec = False,
    show_all: flags.ShowAll = False,
    max_findings: Annotated[int, typer.Option(min=1, help="How many findings to list. Counts stay exact.")] = 10_000,
    offline: flags.Offline = False,
    cache_dir: flags.CacheDir = flags.MODEL_DEFAULTS.cache_dir,
    max_model_calls: flags.MaxModelCalls = flags.MODEL_DEFAULTS.max_calls,
    gate_jobs: flags.GateJobs = flags.MODEL_DEFAULTS.concurrency,
) -> None:
    """Check traces against a rule file.

    Exit 0: all was read and nothing blocks. Exit 1: a finding blocks. Exit 2: it could not check.

    Example: tracecheck run rules.toml traces/
    """
    refuse_to_overwrite([output], [rules, *traces, *filter(None, [golden])])
    try:
        rule_set = load_file(rules, LoadOptions(allow_exec, offline=offline))
        if golden is not None:
            rule_set = _with_golden(rule_set, golden, max_drift)
    except RuleFileError as error:
        report = Report(errors=error.problems)
    else:
        models = ModelSettings(offline, cache_dir, max_model_calls, gate_jobs)
        options = CheckOptions(input_format, cast(Severity, fail_on), max_findings, models)
        report = check(rule_set, traces, options, progress_bar)
    reporting.finish(report, output_format, output, show_all=show_all)


def _with_golden(rule_set: RuleSet, golden: str, max_drift: float) -> RuleSet:
    from tracecheck.engine.golden import with_golden

    log = Log()
    rule_set = with_golden(rule_set, golden, max_drift, log)
    if errors := log.all_errors():
        raise RuleFileError(errors)
    return rule_set
