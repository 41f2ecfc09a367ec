import typer

from tracecheck.cli import flags, trace_choice
from tracecheck.cli.overwriting import refuse_to_overwrite
from tracecheck.cli.terminal import emit, layout_for, progress_bar, stop_at_errors
from tracecheck.engine.stats import collect_stats
from tracecheck.output.stats import json_format
from tracecheck.output.stats import table as stats_table


def stats(
    traces: flags.Traces = None,
    output_format: flags.TableOrJson = "table",
    output: flags.Output = None,
    input_format: flags.InputFormat = None,
    rules: flags.RulesForInput = None,
    show_all: flags.ShowAll = False,
    sessions: trace_choice.Sessions = False,
    since: trace_choice.Since = None,
    branch: trace_choice.Branch = None,
    commits: trace_choice.Commits = None,
) -> None:
    """Count each run's model turns, calls, failures, tokens, time and cost.

    Example: tracecheck stats traces/
    """
    traces, diagnostics = trace_choice.chosen_traces(traces, commits, sessions, since, branch)
    stop_at_errors(diagnostics)
    refuse_to_overwrite([output], traces=traces, rules=rules)
    settings = flags.settings_or_stop(rules, input_format)
    with (
        trace_choice.sources_of(traces, commits, settings.read_options, diagnostics) as (sources, in_range),
        progress_bar(sum(source.size for source in sources)) as progress,
    ):
        runs = collect_stats(sources, settings, diagnostics, progress)
    if output_format == "json":
        emit(json_format.render(runs, diagnostics, in_range), output, machine_readable=True)
    else:
        emit(stats_table.render(runs, diagnostics, layout_for(output, show_all=show_all), in_range), output)
    raise typer.Exit(2 if diagnostics.all_errors() else 0)
