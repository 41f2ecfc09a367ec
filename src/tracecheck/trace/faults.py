"""How one file is being read, and what of it could not be."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Mapping
from math import inf
from types import MappingProxyType
from typing import Any

from msgspec import Struct, field

from tracecheck._util.fields import FieldPath
from tracecheck._util.text import Quoter, Test
from tracecheck._util.values import kind_of
from tracecheck.report.diagnostics import FileDiagnostics
from tracecheck.trace.gaps import RECORDABLE, Aspect
from tracecheck.trace.malformed import TOO_DEEP, MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.subagents import Subagent

ERROR_LINES_KEPT = 100_000


class RecordingOptions(Struct, frozen=True):
    guess_failures: bool = True
    skip_denied: bool = False
    failure_match: Test | None = None
    ignore_types: frozenset[str] = frozenset()
    run_name: tuple[FieldPath, ...] = ()
    quote: Quoter = field(default_factory=Quoter)


class Conventions(Struct, frozen=True):
    """What holds for every run of a format. `lacks` gives the reason for each gap."""

    lacks: Mapping[Aspect, str] = MappingProxyType(dict.fromkeys(RECORDABLE, "its format is not known"))
    answers_closing_calls: bool = True
    has_todo_events: bool = False
    omits_empty_outputs: bool = False
    remedy: str = ""


class FileFaults(FileDiagnostics):
    def __init__(self, name: str, options: RecordingOptions) -> None:
        super().__init__(name)
        self.options = options
        self.quote = options.quote
        self.input_format = ""
        self.conventions = Conventions()
        self.line: float = 0  # of the record being read, and infinite after the last
        # Where it can be opened, if it is a file of this machine and so may have subagents' files beside it.
        self.path: str | None = None
        # Set if it is a subagent's file that is being read into its parent's run.
        self.started_by: Subagent | None = None
        self.has_subagent_files = False
        self._error_lines: list[float] = []

    def skip(self, name: Any) -> None:
        """Count what is known to hold no step. All else goes to `unread`."""
        if name not in self.options.ignore_types:
            self.diagnostics.skip(self.quote.text(str(name), 60))

    def reject(self, at: Origin, record: Any, error: Exception) -> None:
        """Report a record, or a part of one, that raised one of SHAPE_ERRORS."""
        if isinstance(error, AttributeError) and type(error.obj).__module__.startswith("tracecheck"):
            raise error  # a slip in the reader, for which the trace must not be blamed
        if isinstance(error, MalformedError):
            cause = str(error)
        elif isinstance(error, RecursionError):
            cause = TOO_DEEP
        elif not isinstance(record, dict):
            cause = f"expected a JSON object, but found {kind_of(record)}"
        elif isinstance(error, KeyError):
            cause = f"this {self.input_format} record lacks the key {self.quote.value(str(error.args[0]))}"
        else:
            cause = f"this {self.input_format} record has a value of the wrong type"
        self.error(at.line, f"{cause} (at {at.pointer})" if at.pointer else cause)

    def error(self, line: int | None, message: str) -> None:
        super().error(line, message)
        place = inf if line is None else line
        if not self._error_lines or self._error_lines[-1] != place:
            insort(self._error_lines, place)
            del self._error_lines[:-ERROR_LINES_KEPT]

    def has_error_since(self, line: int) -> bool:
        lines = self._error_lines
        return bool(lines) and bisect_left(lines, line) < bisect_right(lines, self.line)
