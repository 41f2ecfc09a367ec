from typing import Annotated

import typer

from tracecheck.cli import flags, trace_choice
from tracecheck.cli.overwriting import refuse_to_overwrite
from tracecheck.cli.terminal import complain, emit, layout_for, stop_at_errors
from tracecheck.report.diagnostics import Problem
from tracecheck.trace.timeline import Timeline


def show(
    traces: flags.Traces = None,
    output_format: Annotated[
        str, flags.format_option(("table", "jsonl"), "table, or jsonl for the native format.")
    ] = "table",
    only_run: Annotated[str | None, typer.Option("--run", metavar="NAME", help="Show only this run.")] = None,
    output: flags.Output = None,
    input_format: flags.InputFormat = None,
    rules: flags.RulesForInput = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show each text whole.")] = False,
    with_actions: Annotated[
        bool, typer.Option("--actions", help="Show what each call ran, read, wrote, deleted, fetched and tested.")
    ] = False,
    sessions: trace_choice.Sessions = False,
    since: trace_choice.Since = None,
    branch: trace_choice.Branch = None,
    commits: trace_choice.Commits = None,
) -> None:
    """Print each run as a timeline, or convert it to the native format.

    Example: tracecheck show session.jsonl
    """
    from tracecheck.actions.listing import actions_by_call
    from tracecheck.engine.timelines import read_timelines
    from tracecheck.output.trace import native, timeline

    traces, diagnostics = trace_choice.chosen_traces(traces, commits, sessions, since, branch)
    stop_at_errors(diagnostics)
    refuse_to_overwrite([output], traces=traces, rules=rules)
    layout, settings = layout_for(output, show_all=show_all), flags.settings_or_stop(rules, input_format)
    options = settings.read_options
    as_native = output_format == "jsonl"
    for_file: list[str] = []
    shown = 0

    def take(steps: Timeline) -> None:
        nonlocal shown
        if only_run not in (None, steps.run.label):
            return
        actions = actions_by_call(steps, settings.vocabulary) if with_actions else None
        if as_native:
            text = native.render(steps, options.quote, actions)
        else:
            text = ("\n" if shown else "") + timeline.render(steps, options.quote, layout, actions, in_range)
        shown += 1
        if output is None:
            emit(text, machine_readable=as_native)
        else:
            for_file.append(text)

    with trace_choice.sources_of(traces, commits, options, diagnostics) as (sources, in_range):
        read_timelines(sources, options, diagnostics, take)
    if for_file:
        emit("".join(for_file), output, machine_readable=True)
    errors = diagnostics.all_errors()
    if not errors and not shown:
        errors = [Problem(f'there is no run named "{only_run}"')]
    complain(diagnostics.all_warnings(), "warning")
    complain(errors)
    raise typer.Exit(2 if errors else 0)
