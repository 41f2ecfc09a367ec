from typing import Annotated, cast

import typer

from tracecheck.api import checks as api
from tracecheck.cli import flags, trace_choice
from tracecheck.cli.overwriting import refuse_to_overwrite
from tracecheck.cli.reporting import Outputs, problems_of
from tracecheck.cli.terminal import progress_bar
from tracecheck.config.toml_file import RuleFileError
from tracecheck.engine.options import CheckOptions
from tracecheck.llm.settings import ModelSettings
from tracecheck.output import check
from tracecheck.report.findings import Severity
from tracecheck.report.report import CheckReport

_BLOCKING = "What blocks"
RuleIds = list[str] | None


def run(
    rules: Annotated[str, typer.Argument(metavar="RULES", help="The TOML rule file.", show_default=False)],
    traces: flags.Traces = None,
    output_format: flags.ReportFormat = "table",
    output: flags.Output = None,
    reports: flags.Reports = None,
    input_format: flags.InputFormat = None,
    allow_exec: flags.AllowExec = False,
    show_all: flags.ShowAll = False,
    group_by: Annotated[
        str | None,
        typer.Option(
            metavar="FIELD", help="Count runs and failures for each value of this metadata field.", callback=flags.field
        ),
    ] = None,
    max_findings: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many findings to list. Counts stay exact.")
    ] = 10_000,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Processes. Default: by the input's size.")
    ] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    fail_on: Annotated[
        str,
        typer.Option(
            metavar="LEVEL",
            help="error, or warning too.",
            rich_help_panel=_BLOCKING,
            **flags.one_of(("error", "warning")),
        ),
    ] = "error",
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="Every abstain blocks. A warning that the check may have missed something is exit 2.",
            rich_help_panel=_BLOCKING,
        ),
    ] = False,
    select: Annotated[
        RuleIds, typer.Option(metavar="ID,...", help="Only these rules.", rich_help_panel=_BLOCKING)
    ] = None,
    ignore: Annotated[
        RuleIds, typer.Option(metavar="ID,...", help="Not these rules.", rich_help_panel=_BLOCKING)
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="Known findings, which do not block.", rich_help_panel=_BLOCKING)
    ] = None,
    write_baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save every finding as known.", rich_help_panel=_BLOCKING)
    ] = None,
    golden: Annotated[
        str | None,
        typer.Option(metavar="TRACE", help="A good run to compare tool order with.", rich_help_panel=_BLOCKING),
    ] = None,
    max_drift: Annotated[
        float,
        typer.Option(
            metavar="0..1", help="The drift allowed from it.", callback=flags.fraction, rich_help_panel=_BLOCKING
        ),
    ] = 0.3,
    offline: flags.Offline = False,
    cache_dir: flags.CacheDir = flags.MODEL_DEFAULTS.cache_dir,
    max_model_calls: flags.MaxModelCalls = flags.MODEL_DEFAULTS.max_calls,
    gate_jobs: flags.GateJobs = flags.MODEL_DEFAULTS.concurrency,
    sessions: trace_choice.Sessions = False,
    since: trace_choice.Since = None,
    branch: trace_choice.Branch = None,
    commits: trace_choice.Commits = None,
    require_sessions: trace_choice.RequireSessions = False,
) -> None:
    """Check traces against a rule file.

    Exit 0: all was read and nothing blocks. Exit 1: a finding blocks. Exit 2: it could not check.

    Example: tracecheck run rules.toml traces/ --report junit=out.xml
    """
    outputs = Outputs.of(check.FORMAT_NAMES, output_format, output, reports, show_all)
    if require_sessions and commits is None:
        raise typer.BadParameter("it needs --commits", param_hint="--require-sessions")
    traces, search = trace_choice.chosen_traces(traces, commits, sessions, since, branch)
    refuse_to_overwrite([*outputs.files, write_baseline], traces=[*traces, golden], rules=rules)
    refuse_to_overwrite(outputs.files, files=[baseline])
    outputs.refuse_to_share(write_baseline, "--write-baseline")
    try:
        if search.errors:
            raise RuleFileError(search.all_errors())
        options = CheckOptions(
            input_format=input_format,
            fail_on=cast(Severity, fail_on),
            max_findings=max_findings,
            models=ModelSettings(offline, cache_dir, max_model_calls, gate_jobs),
            jobs=jobs,
            cluster=cluster,
            identities=outputs.include("sarif", "gitlab"),
            details=outputs.include("html"),
            strict=strict,
            group_by=group_by,
            commits=commits,
            require_sessions=require_sessions,
        )
        report = api.run_check(
            api.load_rules(rules, allow_exec=allow_exec, offline=offline),
            traces,
            options,
            select=select or (),
            ignore=ignore or (),
            baseline=baseline,
            write_baseline=write_baseline,
            golden=None if golden is None else (golden, max_drift),
            search=search,
            progress_bar=progress_bar,
        )
    except Exception as error:
        report = CheckReport(errors=problems_of(error), warnings=search.all_warnings())
    outputs.finish(check.render, report, report.exit_code)
