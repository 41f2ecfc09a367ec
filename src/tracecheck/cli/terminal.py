"""Where output goes, and how it should look there."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import typer

from tracecheck._util.files import write_atomically
from tracecheck.output.common.page import Layout, Page
from tracecheck.report.diagnostics import Diagnostics, Problem

EXIT_CLOSED_PIPE = 141
SECONDS_BEFORE_PROGRESS = 0.5


def layout_for(output: str | None = None, *, show_all: bool = False) -> Layout:
    if output not in (None, "-"):
        return Layout(show_all=show_all)
    on_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    colour = not os.environ.get("NO_COLOR") and (on_terminal or bool(os.environ.get("FORCE_COLOR")))
    draws_boxes = (sys.stdout.encoding or "").lower().startswith("utf")
    return Layout(shutil.get_terminal_size((100, 24)).columns, colour, show_all, borders=on_terminal and draws_boxes)


def emit(text: str, output: str | None = None, *, machine_readable: bool = False) -> None:
    """Write to a file, or to standard output. Formats for machines are UTF-8 whatever the locale."""
    try:
        if output is not None and output != "-":
            write_atomically(output, text)
            return
        data = memoryview(text.encode("utf-8" if machine_readable else sys.stdout.encoding, "backslashreplace"))
        while data:  # a pipe that closes part-way shows only as a short write
            data = data[sys.stdout.buffer.write(data) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        _discard_stdout()
        raise typer.Exit(EXIT_CLOSED_PIPE) from None
    except OSError as error:
        if output is None:
            _discard_stdout()
        stop([Problem(f"cannot write the report: {error.strerror}", output or "<stdout>")])


def _discard_stdout() -> None:
    """Otherwise Python tries the failed flush again at exit, and prints about it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(problems: Iterable[Problem], kind: str = "error") -> None:
    page = Page(Layout(layout_for().width, colour=layout_for().colour and sys.stderr.isatty()))
    page.problems(list(problems), kind, cap=False)
    sys.stderr.write(page.text())


def stop(problems: Iterable[Problem]) -> NoReturn:
    complain(problems)
    raise typer.Exit(2)


def stop_at_errors(diagnostics: Diagnostics) -> None:
    if errors := diagnostics.all_errors():
        complain(diagnostics.all_warnings(), "warning")
        stop(errors)


@contextmanager
def progress_bar(total: int, *, label: str = "Reading") -> Iterator[Callable[[int], None] | None]:
    """A callback for work done. The bar shows on a terminal only, and only once the work proves long."""
    if not sys.stderr.isatty():
        yield None
        return
    due = time.monotonic() + SECONDS_BEFORE_PROGRESS
    done = 0
    show: Callable[[int], None] | None = None
    with ExitStack() as stack:

        def advance(amount: int) -> None:
            nonlocal done, show
            done += amount
            if show is None and time.monotonic() >= due:
                show = _start_bar(stack, total, label)
            if show is not None:
                show(done)

        yield advance


def _start_bar(stack: ExitStack, total: int, label: str) -> Callable[[int], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    task = bar.add_task(label, total=total or None)
    return lambda done: bar.update(task, completed=done)
