"""The `tracecheck` process: how it starts, and how it ends whatever happens."""

import atexit
import gc
import signal
import sys

EXIT_INTERRUPTED = 130


def main() -> None:
    # Imports and parsing make many containers and almost no cycles, so frequent collections would only cost time.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    for name in ("SIGTERM", "SIGHUP"):  # unwind as for Ctrl-C, so that no child is left running
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)


def _run() -> None:
    from tracecheck.cli.app import build_app
    from tracecheck.cli.terminal import EXIT_CLOSED_PIPE, complain, internal_error

    if sys.stdout is None or sys.stderr is None:
        sys.exit(EXIT_CLOSED_PIPE)
    try:
        build_app(only=sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="tracecheck")
    except Exception as error:
        complain([internal_error(error)])
        sys.exit(2)
