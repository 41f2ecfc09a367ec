"""Printing a report in the formats asked for. The exit code is the report's, whatever they are."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

import typer

from tracecheck._util.text import did_you_mean
from tracecheck.cli.terminal import emit, look_for

# Each is "module:function" under output/, and is imported only when it is used.
RUN_FORMATS = {
    "table": "check.table:render",
    "json": "check.json_format:render",
    "junit": "check.junit:render",
    "sarif": "check.sarif:render",
    "github": "check.github:render",
    "gitlab": "check.gitlab:render",
    "markdown": "check.markdown:render",
    "html": "check.html:render",
}
SUITE_FORMATS = {
    "table": "suite.table:render_table",
    "json": "suite.table:render_json",
    "junit": "suite.junit:render",
    "markdown": "suite.markdown:render",
}


class Outputs(NamedTuple):
    """Each target is a format and a file, where None is standard output."""

    renderers: Mapping[str, str]
    targets: tuple[tuple[str, str | None], ...]
    show_all: bool

    @classmethod
    def of(
        cls, renderers: Mapping[str, str], main: str, output: str | None, reports: Sequence[str] | None, show_all: bool
    ) -> "Outputs":
        # Files come first, so that a closed pipe cannot lose them.
        targets = (*(_target(report, renderers) for report in reports or ()), (main, output))
        files = [os.path.realpath(file) for _, file in targets if file is not None]
        if len(set(files)) < len(files):
            raise typer.BadParameter("two reports would go to one file", param_hint="--report")
        return cls(renderers, targets, show_all)

    @property
    def files(self) -> list[str | None]:
        return [file for _, file in self.targets]

    def include(self, *names: str) -> bool:
        return any(name in names for name, _ in self.targets)

    def finish(self, report: Any, exit_code: int) -> NoReturn:
        for name, file in self.targets:
            module, _, function = self.renderers[name].partition(":")
            render = getattr(import_module(f"tracecheck.output.{module}"), function)
            text = render(report, look_for(file, show_all=self.show_all)) if name == "table" else render(report)
            try:
                emit(text, file, machine_readable=name != "table")
            except typer.Exit as failure:  # it has said why; the other reports are still worth having
                exit_code = failure.exit_code
        raise typer.Exit(exit_code)


def _target(report: str, renderers: Mapping[str, str]) -> tuple[str, str]:
    name, _, file = report.partition("=")
    if not file or file == "-":
        raise typer.BadParameter("must have the form FORMAT=FILE, such as junit=out.xml", param_hint="--report")
    if name not in renderers:
        hint = did_you_mean(name, renderers) or f"; choose from {', '.join(renderers)}"
        raise typer.BadParameter(f'"{name}" is not a format{hint}', param_hint="--report")
    return name, file
