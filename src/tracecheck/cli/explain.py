from typing import Annotated

import typer

from tracecheck._util.text import did_you_mean
from tracecheck.cli import flags
from tracecheck.cli.terminal import emit, layout_for, stop
from tracecheck.report.diagnostics import Problem
from tracecheck.rules.kinds import KINDS


def explain(
    kind: Annotated[
        str | None,
        typer.Argument(
            metavar="KIND",
            help="A kind of rule, or a topic such as expressions. Absent: list them.",
            show_default=False,
        ),
    ] = None,
    output_format: Annotated[
        str,
        flags.format_option(
            ("text", "markdown", "schema"),
            "text; markdown for the whole reference; schema for the rule file's JSON Schema.",
        ),
    ] = "text",
    output: flags.Output = None,
) -> None:
    """Print a rule's meaning, its keys, and a trace that fails it and one that passes.

    Example: tracecheck explain order
    """
    from tracecheck.reference import markdown, schema, terminal

    if kind is not None and kind not in KINDS and kind not in terminal.TOPICS:
        hint = did_you_mean(kind, [*KINDS, *terminal.TOPICS]) or f"; the kinds are {', '.join(KINDS)}"
        stop([Problem(f'unknown kind of rule "{kind}"{hint}')])
    if output_format == "text":
        layout = layout_for(output)
        render = terminal.render_kind if kind in KINDS else terminal.render_topic
        emit(terminal.render_list(layout) if kind is None else render(kind, layout), output)
    elif kind is None:
        emit(markdown.render() if output_format == "markdown" else schema.render(), output, machine_readable=True)
    else:
        stop([Problem(f'--format {output_format} covers every kind; leave out "{kind}"')])
