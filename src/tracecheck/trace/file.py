"""One trace file being read: where a reader opens runs, and says what it could not read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tracecheck._util.text import Quoter, Test
from tracecheck._util.values import compact
from tracecheck.report.diagnostics import Log
from tracecheck.trace.dispatch import Dispatch
from tracecheck.trace.outcome import text_of_blocks
from tracecheck.trace.run import Run


@dataclass(frozen=True, slots=True)
class ReadOptions:
    input_format: str | None = None
    guess_failures: bool = True
    failure_match: Test | None = None
    ignore_types: frozenset[str] = frozenset()
    input_map: Any = None
    # What conditions know beyond the trace: a conditions.world.World, if any rule has a condition.
    world: Any = None
    # A gates.runner.GateRunner, if any rule is a gate.
    gates: Any = None
    quote: Quoter = field(default_factory=Quoter)
    max_hits: int = 10_000
    identities: bool = False


class Trace:
    __slots__ = (
        "arrays",
        "dispatch",
        "failure_match",
        "file",
        "find_line",
        "guess_failures",
        "input_format",
        "lines",
        "log",
        "options",
        "quote",
        "runs",
        "shows_compactions",
        "source_of",
    )

    def __init__(self, file: str, options: ReadOptions, dispatch: Dispatch, log: Log) -> None:
        self.file = file
        self.options = options
        self.guess_failures = options.guess_failures
        self.failure_match = options.failure_match
        self.quote = options.quote
        self.dispatch = dispatch
        self.log = log
        self.input_format = ""
        self.runs = 0
        self.shows_compactions = True
        # The rest is kept up to date by the code that cuts the file into records.
        self.arrays = 0
        self.lines: int | None = None  # known at the end, if every record was on a line of its own
        self.find_line: Callable[[int, str], int] = lambda line, pointer: line
        self.source_of: Callable[[int], bytes] = lambda line: b""

    def open_run(self, line: int, pointer: str, name: Any = None, meta: Mapping[str, Any] | None = None) -> Run:
        self.runs += 1
        label = None if name is None or name == "" else str(name)
        return Run(self, self.runs, line, pointer, label, meta if type(meta) is dict else {})

    def marks_failed(self, output: Any) -> bool:
        if self.failure_match is None or output is None:
            return False
        return self.failure_match(output if isinstance(output, str) else text_of_blocks(output) or compact(output))

    def error(self, line: int | None, message: str) -> None:
        """Something could not be read. The check goes on, and ends with exit 2."""
        self.log.error(self.file, line, message)

    def warn(self, line: int | None, message: str) -> None:
        """Equal messages become one warning, with their count and the first place."""
        self.log.warn(self.file, line, message)

    def skip(self, record_type: Any) -> None:
        """Count a record of a type that this reader does not know."""
        self.log.skip(self.quote.text(str(record_type), 60))
