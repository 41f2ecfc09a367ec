from typing import Annotated

import typer

from tracecheck.cli import flags
from tracecheck.cli.overwriting import refuse_to_overwrite
from tracecheck.cli.terminal import emit, layout_for


def _significance_level(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("must be above 0 and below 1, such as 0.05")
    return value


def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The baseline's JSON report; - is standard input.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The JSON report of the change.")],
    controls: Annotated[
        list[str] | None,
        typer.Option("--control", metavar="FILE", help="A report of unchanged code. Two or more measure the noise."),
    ] = None,
    alpha: Annotated[
        float | None,
        typer.Option(metavar="P", help="Block only on a drop significant at this level.", callback=_significance_level),
    ] = None,
    allow_removed: Annotated[bool, typer.Option("--allow-removed", help="Do not block on a removed item.")] = False,
    output_format: Annotated[str, flags.format_option(("table", "json", "markdown"))] = "table",
    output: flags.Output = None,
    show_all: flags.ShowAll = False,
) -> None:
    """Say whether a change made the agent worse, from two reports of `suite run`.

    Example: tracecheck suite compare baseline.json new.json --alpha 0.05
    """
    from tracecheck.output.comparison import json_format, markdown, table
    from tracecheck.suites.compare import compare_files

    controls = controls or []
    refuse_to_overwrite([output], files=[old, new, *controls])
    comparison = compare_files(old, new, controls, alpha=alpha, allow_removed=allow_removed)
    if output_format == "json":
        emit(json_format.render(comparison), output, machine_readable=True)
    elif output_format == "markdown":
        emit(markdown.render(comparison, show_all=show_all), output, machine_readable=True)
    else:
        emit(table.render(comparison, layout_for(output, show_all=show_all)), output)
    raise typer.Exit(comparison.exit_code)
