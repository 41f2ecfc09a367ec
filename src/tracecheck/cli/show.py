from typing import Annotated

import typer

from tracecheck.cli import flags
from tracecheck.cli.terminal import complain, emit, look_for, refuse_to_overwrite
from tracecheck.inputs.sources import find_sources
from tracecheck.report.diagnostics import Log, Problem
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Event


def show(
    traces: flags.Traces,
    output_format: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="NAME",
            help="table, or jsonl for the native format.",
            **flags.one_of(("table", "jsonl")),
        ),
    ] = "table",
    only_run: Annotated[str | None, typer.Option("--run", metavar="NAME", help="Show only this run.")] = None,
    output: flags.Output = None,
    input_format: flags.InputFormat = None,
    rules: flags.RulesForInput = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show each text whole.")] = False,
) -> None:
    """Print each run as a timeline, or convert it to the native format.

    Example: tracecheck show session.jsonl
    """
    from tracecheck.engine.replay import replay_runs
    from tracecheck.output.trace import native as native_format
    from tracecheck.output.trace import timeline

    refuse_to_overwrite([output], traces)
    look = look_for(output, show_all=show_all)
    for_file: list[str] = []
    shown = 0

    def take(run: Run, events: list[Event]) -> None:
        nonlocal shown
        if only_run not in (None, run.label):
            return
        as_native = output_format == "jsonl"
        text = (
            native_format.render(run, events) if as_native else "\n" * bool(shown) + timeline.render(run, events, look)
        )
        shown += 1
        if output is None:
            emit(text, machine_readable=as_native)
        else:
            for_file.append(text)

    log = Log()
    replay_runs(find_sources(traces, log), flags.read_options(rules, input_format), log, take)
    if for_file:
        emit("".join(for_file), output, machine_readable=True)
    errors = log.all_errors() or [Problem(f'there is no run named "{only_run}"')] * (not shown)
    complain(log.all_warnings(), "warning")
    complain(errors)
    raise typer.Exit(2 if errors else 0)
