"""The `tracecheck` command."""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

from tracecheck._version import __version__
from tracecheck.cli import suite_compare, suite_run
from tracecheck.cli.assert_ import assert_
from tracecheck.cli.explain import explain
from tracecheck.cli.init import init
from tracecheck.cli.run import run
from tracecheck.cli.show import show
from tracecheck.cli.stats import stats
from tracecheck.cli.terminal import EXIT_CLOSED_PIPE, complain, emit, internal_error
from tracecheck.cli.validate import validate

EXIT_INTERRUPTED = 130

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
suite = typer.Typer(no_args_is_help=True, help="Run and compare scenario suites.\n\nExample: tracecheck suite run DIR")
suite.command()(suite_run.run)
suite.command()(suite_compare.compare)
app.add_typer(suite, name="suite")
app.command()(run)
app.command()(init)
app.command()(validate)
app.command()(stats)
app.command()(show)
app.command("assert")(assert_)
app.command()(explain)


def _print_version(wanted: bool) -> None:
    if wanted:
        emit(f"tracecheck {__version__}\n")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """A linter for the recorded traces of AI agents.

    Example: tracecheck run rules.toml trace.jsonl
    """


def main() -> None:
    if sys.stdout is None or sys.stderr is None:
        sys.exit(EXIT_CLOSED_PIPE)
    atexit.register(gc.freeze)  # spares a last collection of everything that was imported
    for name in ("SIGTERM", "SIGHUP"):  # unwind as for Ctrl-C, so that no child is left running
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    # Parsing makes many containers and almost no cycles, so frequent collections would only cost time.
    gc.set_threshold(50_000, 20, 100)
    try:
        app(prog_name="tracecheck")
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except Exception as error:
        complain([internal_error(error)])
        sys.exit(2)
