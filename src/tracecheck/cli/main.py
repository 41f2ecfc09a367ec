"""The `tracecheck` process: how it starts, and how it ends whatever happens."""

import atexit
import gc
import os
import sys

EXIT_INTERRUPTED = 130
_NO_PLUGINS = "PYDANTIC_DISABLE_PLUGINS"


def main() -> None:
    if sys.argv[1:3] == ["guard", "hook"] and not _wants_help(sys.argv[3:]):
        from tracecheck.guard.hooks.client import run_hook

        return run_hook(sys.argv[3:])
    import signal

    # Imports and parsing make many containers and almost no cycles, so frequent collections would only cost time.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    if _NO_PLUGINS not in os.environ:
        # Pydantic would search every installed package for plugins, and import them. Children do not inherit this.
        os.environ[_NO_PLUGINS] = "__all__"
        os.unsetenv(_NO_PLUGINS)
    for name in ("SIGTERM", "SIGHUP"):  # unwind as for Ctrl-C, so that no child is left running
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)


def _wants_help(arguments: list[str]) -> bool:
    return "-h" in arguments or "--help" in arguments or (not arguments and os.isatty(0))


def _run() -> None:
    from tracecheck._util.faults import cause_of
    from tracecheck.cli.app import build_app
    from tracecheck.cli.terminal import EXIT_CLOSED_PIPE, complain
    from tracecheck.report.diagnostics import Problem

    if sys.stdout is None or sys.stderr is None:
        sys.exit(EXIT_CLOSED_PIPE)
    try:
        build_app(sys.argv[1:])(prog_name="tracecheck")
    except Exception as error:
        complain([Problem(cause_of(error))])
        sys.exit(2)
