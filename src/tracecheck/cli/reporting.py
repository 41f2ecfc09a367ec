"""Printing a report in the formats asked for. The exit code is the report's, whatever they are."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn, TypeVar

import typer

from tracecheck._util.faults import cause_of
from tracecheck.cli.flags import hint_among
from tracecheck.cli.terminal import emit, layout_for
from tracecheck.config.toml_file import RuleFileError
from tracecheck.output.common.page import Layout
from tracecheck.report.diagnostics import Problem

R = TypeVar("R")


class Outputs(NamedTuple):
    """Each target is a format and a file, where None is standard output."""

    targets: tuple[tuple[str, str | None], ...]
    show_all: bool

    @classmethod
    def of(
        cls, formats: Sequence[str], main: str, output: str | None, reports: Sequence[str] | None, show_all: bool
    ) -> "Outputs":
        # Files come first, so that a closed pipe cannot lose them.
        targets = (*(_target(report, formats) for report in reports or ()), (main, output))
        files = [os.path.realpath(file) for _, file in targets if file is not None]
        if len(set(files)) < len(files):
            raise typer.BadParameter("two reports would go to one file", param_hint="--report")
        return cls(targets, show_all)

    @property
    def files(self) -> list[str | None]:
        return [file for _, file in self.targets]

    def refuse_to_share(self, file: str | None, flag: str) -> None:
        if file and os.path.realpath(file) in map(os.path.realpath, filter(None, self.files)):
            raise typer.BadParameter("a report would go to this file too", param_hint=flag)

    def include(self, *names: str) -> bool:
        return any(name in names for name, _ in self.targets)

    def finish(self, render: Callable[[str, R, Layout], str], report: R, exit_code: int) -> NoReturn:
        for name, file in self.targets:
            text = render(name, report, layout_for(file, show_all=self.show_all))
            try:
                emit(text, file, machine_readable=name != "table")
            except typer.Exit as failure:  # it has said why; the other reports are still worth having
                exit_code = failure.exit_code
        raise typer.Exit(exit_code)


def problems_of(error: Exception) -> list[Problem]:
    """Even an internal error gets a report, so that one left from an earlier check cannot stand for this one."""
    return error.problems if isinstance(error, RuleFileError) else [Problem(cause_of(error))]


def _target(report: str, formats: Sequence[str]) -> tuple[str, str]:
    name, _, file = report.partition("=")
    if not file or file == "-":
        raise typer.BadParameter("must have the form FORMAT=FILE, such as junit=out.xml", param_hint="--report")
    if name not in formats:
        raise typer.BadParameter(f'"{name}" is not a format{hint_among(name, formats)}', param_hint="--report")
    return name, file
