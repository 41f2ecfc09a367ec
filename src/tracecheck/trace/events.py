"""What happens in a run, whatever format recorded it. All that a reader knows of a run is in its events."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import force_setattr

from tracecheck._util.truth import Truth
from tracecheck._util.values import RawText, compact, parse_json
from tracecheck.trace.gaps import NOUNS, Aspect
from tracecheck.trace.origin import Origin, Place
from tracecheck.trace.times import is_unset

TodoStatus = Literal["pending", "in_progress", "completed"]
TODO_STATUSES: tuple[TodoStatus, ...] = ("pending", "in_progress", "completed")


class Event(Struct, frozen=True, eq=False, gc=False):
    at: Origin

    @property
    def place(self) -> Place:
        return self.at.place


class Start(Event, frozen=True):
    """`position` counts the runs of the file from 1. `label` is the name as a report shows it, or else the position."""

    position: int
    name: str | None
    label: str
    input_format: str
    meta: dict[str, Any]
    # The subagents' files that have been read into the run so far, each with the name that its run has alone.
    subagent_files: dict[str, str] = field(default_factory=dict)


class Message(Event, frozen=True):
    """A user message holds what the person said: not a tool's result, and not text that the harness injected."""

    role: Literal["system", "user"]
    text: str
    # A choice among the agent's own options, which opens no new turn of the conversation.
    by_button: bool = False


class Aside(Event, frozen=True):
    """Text that was thought, attached or injected. It is no step of the run, but may hold a secret."""

    what: str
    value: Any


class Offered(Event, frozen=True):
    """Tools that the trace declares, whether they were called or not."""

    tools: tuple[str, ...]


class Turn(Event, frozen=True):
    """One response of the model, before its calls. Input includes cached tokens, and output reasoning.

    `cost` is in dollars.
    """

    text: str
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    calls_before: int
    cached_tokens: int | None = None
    cost: float | None = None


class Call(Event, frozen=True, gc=True, weakref=True):
    """A tool call starts. `index` counts the calls before it in its run. Rules know the tool by its `alias` too."""

    index: int
    tool: str
    id: Any
    _args: Any
    alias: str | None = None

    @property
    def args(self) -> Any:
        """None if they were not recorded, and RawText if they are not JSON. JSON text is parsed at first use."""
        args = self._args
        if type(args) is str:
            args = _parse_arguments(args)
            force_setattr(self, "_args", args)
        return args

    @property
    def exact_args(self) -> Any:
        """As `args`, with integers beyond 64 bits restored. It is slower, so ask only where one may matter."""
        return self.at.exact(self.args)

    @property
    def args_text(self) -> str | None:
        """What `args_match` sees."""
        args = self.args
        if args is None or type(args) is RawText:
            return args
        text = compact(args)
        return compact(self.exact_args) if "e+" in text else text

    @property
    def args_key(self) -> str | None:
        """The same for calls whose arguments are equal as JSON."""
        args = self.args
        return None if args is None else self.at.key_of(args)


class Result(Event, frozen=True):
    """A call's outcome. One that was never `answered` gets a failure as its run closes, at the call's own place.

    `ok` is unknown if no record gives the outcome, as of a call that was only launched. A `denied` call has
    failed without running: a person, a permission rule, a hook or the agent's harness refused it.
    """

    call: Call
    ok: Truth
    output: Any
    answered: bool
    denied: bool = False

    @property
    def seconds(self) -> float | None:
        """How long the call took. A record with one time for both the call and its result does not tell."""
        at, began = self.at, self.call.at
        start, end = began.seconds, at.seconds
        if start is None or end is None or end < start or (start == end and at.line == began.line):
            return None
        return None if is_unset(start, beside=end) else round(end - start, 6)


class Todo(NamedTuple):
    text: str
    status: TodoStatus


class Todos(Event, frozen=True):
    """The whole to-do list, which replaces the last."""

    items: tuple[Todo, ...]

    @property
    def progress(self) -> str:
        return f"{sum(todo.status == 'completed' for todo in self.items)} of {len(self.items)} completed"


class Compaction(Event, frozen=True):
    """The history so far was replaced by a summary."""


class WorkingFolder(Event, frozen=True):
    """The calls that follow start in this folder.

    It `is_root` if the trace records it at its start, at a user message or as a worktree: not if only the shell moved.
    A `cwd` in the run's metadata is a root too, and needs no such event.
    """

    path: str
    is_root: bool


class Metadata(Event, frozen=True):
    """Keys to add to the run's metadata."""

    values: dict[str, Any]


class Gap(Event, frozen=True):
    """The run does not show this aspect in full. `remedy` says what to record or set, if anything helps."""

    aspect: Aspect
    reason: str
    remedy: str = ""
    # Whether `at` is the very thing that was not understood.
    is_located: bool = False

    def __str__(self) -> str:
        return f"the run does not show all its {NOUNS[self.aspect]} ({self.reason})"


class Totals(Event, frozen=True):
    """The whole run's tokens, which count where its turns do not give them, its cost in dollars, and its length."""

    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None


class End(Event, frozen=True):
    """The last event of every run. It has not `ended` if it was cut off, or stopped by an error."""

    ended: bool
    # One of its lines could not be read, so it has passed no rule.
    is_damaged: bool = False


# Some events in a row of the run with this start.
Stretch = tuple[Start, list[Event]]
# The events that a timeline shows. The others describe the run as a whole.
RunStep = Message | Turn | Call | Result | Todos | Compaction


def _parse_arguments(text: str) -> Any:
    try:
        value = parse_json(text)
        if type(value) is str:  # encoded twice, as some gateways do
            value = parse_json(value)
    except ValueError:
        return RawText(text) if text.strip() else {}
    return value if type(value) is dict or type(value) is list else RawText(text)
