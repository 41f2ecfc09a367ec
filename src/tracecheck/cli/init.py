import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tracecheck._util.text import counted, printable
from tracecheck.cli import flags
from tracecheck.cli.terminal import complain, emit, progress_bar, stop
from tracecheck.report.diagnostics import Diagnostics, Problem

_EXISTS = "this already exists, and init never overwrites; name another file with --output, or print with --output -"


def init(
    traces: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TRACE",
            help="Good runs: files, folders or globs; - is standard input. With none, go by the repository.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The file to create; - prints it.")
    ] = "rules.toml",
    input_format: flags.InputFormat = None,
) -> None:
    """Write a rule file: packs for the agents that this repository uses, or rules learnt from good runs.

    Example: tracecheck init good-runs/
    """
    from tracecheck.learning.starter import Starter, starter_for
    from tracecheck.local.checkouts import root_around

    if output != "-" and os.path.lexists(output):  # said before a long read; creating the file checks again
        stop([Problem(_EXISTS, output)])
    name = printable(output)
    if traces:
        check = ("Check a saved run", f"tracecheck run {shlex.quote(name)} TRACE...")
        text, summary, seen, next_steps = Starter(*_learn(traces, input_format), [], [check])
    else:
        text, summary, seen, next_steps = starter_for(Path(root_around(os.curdir)), shlex.quote(name))
    if output == "-":
        emit(text, machine_readable=True)
        return
    try:
        _create(output, text)
    except OSError as error:
        stop([Problem(_EXISTS if os.path.lexists(output) else f"cannot create this file: {error.strerror}", output)])
    lines = [f"Found {', '.join(seen)}."] if seen else []
    lines += (f"Wrote {summary} to {name}.", "", "Review the file. Then:")
    lines += (f"  {purpose}:\n    {command}" for purpose, command in next_steps)
    emit("\n".join(lines) + "\n")


def _learn(traces: list[str], input_format: str | None) -> tuple[str, str]:
    """The rule file, and a few words on what it holds."""
    from tracecheck.formats.finding.folders import find_traces
    from tracecheck.learning.evidence import gather
    from tracecheck.learning.proposals import propose
    from tracecheck.learning.rule_file import render

    diagnostics = Diagnostics()
    options = flags.settings_or_stop(None, input_format).read_options
    sources = find_traces(traces, options, diagnostics)
    with progress_bar(sum(source.size for source in sources)) as progress:
        evidence = gather(sources, options, diagnostics, progress)
    complain(diagnostics.all_warnings(), "warning")
    if errors := diagnostics.all_errors():
        stop([*errors, Problem("no rules were written, since not every trace could be read")])
    if not evidence.active_runs:
        stop([Problem("no run has a model turn or a tool call, so there is nothing to learn from")])
    proposals, omissions = propose(evidence)
    if not proposals:
        stop([Problem(f"cannot learn {what}: {why}") for what, why in omissions])
    summary = f"{counted(len(proposals), 'rule')} learnt from {counted(evidence.runs, 'run')}"
    return render(proposals, omissions, evidence.runs), summary


def _create(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "xb") as stream:
        try:
            stream.write(text.encode())
            stream.flush()
        except BaseException:
            os.unlink(path)  # half a rule file could still be a valid one
            raise
