"""What happens in a run, whatever format recorded it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tracecheck._util.values import RawText, compact, parse_json, with_exact_integers

if TYPE_CHECKING:
    from tracecheck.trace.dispatch import Route
    from tracecheck.trace.run import Run

Gap = Literal["model_calls", "tool_calls", "user", "model_text", "tool_outputs"]
GAPS: tuple[Gap, ...] = ("model_calls", "tool_calls", "user", "model_text", "tool_outputs")
TodoStatus = Literal["pending", "in_progress", "completed"]
TODO_STATUSES: tuple[TodoStatus, ...] = ("pending", "in_progress", "completed")


class MalformedError(Exception):
    """A record cannot be understood. It is reported with its line, and reading goes on."""


class Place(NamedTuple):
    """The line where a record starts, and a JSON pointer into that record."""

    line: int
    pointer: str


class Turn(NamedTuple):
    """One response of the model."""

    line: int
    pointer: str
    text: str
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    calls_before: int


class Todo(NamedTuple):
    text: str
    status: TodoStatus


class Call:
    """A tool call. `ok`, `output` and the result's place are set once `on_result` is shown it."""

    __slots__ = (
        "_args",
        "answered",
        "id",
        "index",
        "line",
        "ok",
        "output",
        "pointer",
        "result_line",
        "result_pointer",
        "route",
        "run",
        "state",
        "tool",
    )

    run: Run
    index: int
    line: int
    pointer: str
    tool: str
    id: Any
    route: Route
    state: Any
    _args: Any
    ok: bool
    answered: bool
    output: Any
    result_line: int
    result_pointer: str

    @property
    def args(self) -> Any:
        """The arguments: None if they were not recorded, RawText if they are not JSON.

        Arguments that came as JSON text are parsed only when a rule looks at them.
        """
        args = self._args
        if type(args) is str:
            args = self._args = _parse_arguments(args)
        return args

    @property
    def args_text(self) -> str | None:
        """What `args_match` sees."""
        args = self.args
        if args is None or type(args) is RawText:
            return args
        text = compact(args)
        return compact(self.exact_args) if "e+" in text else text

    @property
    def exact_args(self) -> Any:
        """As `args`, with integers beyond 64 bits restored. It is slower, so ask only where one may matter."""
        self._args = with_exact_integers(self.args, self.run.trace.source_of(self.line))
        return self._args

    @property
    def result_place(self) -> Place:
        return Place(self.result_line, self.result_pointer)


def _parse_arguments(text: str) -> Any:
    try:
        value = parse_json(text)
        if type(value) is str:  # encoded twice, as some gateways do
            value = parse_json(value)
    except ValueError:
        return RawText(text) if text.strip() else {}
    return value if isinstance(value, dict | list) else RawText(text)
