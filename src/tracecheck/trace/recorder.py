"""What a reader writes to. Pairing, outcomes and to-do lists are settled here, once for every format.

Events only gather in lists. No rule runs until the reader has returned.
"""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Mapping
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from msgspec import Struct, field

from tracecheck._util.text import Quoter, Test
from tracecheck._util.truth import Unknown
from tracecheck._util.values import kind_of
from tracecheck.report.diagnostics import FileDiagnostics
from tracecheck.trace.events import (
    Aside,
    Call,
    Compaction,
    End,
    Event,
    Gap,
    Message,
    Metadata,
    Offered,
    Result,
    Start,
    Stretch,
    Todo,
    Todos,
    Totals,
    Turn,
)
from tracecheck.trace.gaps import CONTENT, NOTHING, RECORDABLE, Aspect
from tracecheck.trace.malformed import TOO_DEEP, MalformedError, expect, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.outcome import CLOSING_TOOLS, as_text, looks_failed
from tracecheck.trace.pairing import OpenCalls
from tracecheck.trace.todos import TODO_TOOLS, TodoList
from tracecheck.trace.unread import HIDES, KnownKeys, ends_on_markup, holds_markup, sightings

OPEN_RUNS_A_TURN = 100
ERROR_LINES_KEPT = 100_000
MOST_UNSHOWN_TURNS = 100_000
_ACTS = frozenset({Turn, Call, Result})
_PLACED = _ACTS | {Message, Totals}
# Where applications and providers put what they like. It is tested, but passing it over is not worth a warning.
_IS_FREE_FORM = re.compile(
    r"(?i)meta(data)?$|^extras?(_|$)|^additional_|^provider_?(options|data|specific|details)"
).search
UNREAD_REMEDY = "Keep one format in a file. If it is only bookkeeping, list it under [input] ignore_types."
SUBAGENT_REMEDY = "Record the subagents' steps in the same file, or check their own files too and set on_abstain."
MARKUP = "the model wrote calls as text, and the run has no others"
STILL_RUNNING = Unknown("it was only launched, and the trace does not show how it ended")
GUESSED = (
    "failure was guessed from the text of results that carry no flag "
    "(see guess_failures and failure_match under [input])"
)


class RecordingOptions(Struct, frozen=True):
    guess_failures: bool = True
    failure_match: Test | None = None
    ignore_types: frozenset[str] = frozenset()
    quote: Quoter = field(default_factory=Quoter)


class Conventions(NamedTuple):
    """What holds for every run of a format. `lacks` gives the reason for each gap."""

    lacks: Mapping[Aspect, str] = dict.fromkeys(RECORDABLE, "its format is not known")
    answers_closing_calls: bool = True
    has_todo_events: bool = False
    omits_empty_outputs: bool = False
    remedy: str = ""


class _NoMoreEvents(list[Event]):
    def append(self, event: Event) -> None:
        raise RuntimeError("a reader added to a run that it had closed")


_CLOSED = _NoMoreEvents()


class TraceFile(FileDiagnostics):
    """One file being read: its runs, the events that wait to be followed, and what could not be read."""

    def __init__(self, name: str, options: RecordingOptions) -> None:
        super().__init__(name)
        self.options = options
        self.quote = options.quote
        self.input_format = ""
        self.conventions = Conventions()
        self.runs = 0
        self.line: float = 0  # of the record being read, and infinite after the last
        self._error_lines: list[float] = []
        self._open_runs: dict[Recorder, None] = {}
        self._closed: list[Stretch] = []
        self._times_put_off = 0

    def open_run(self, at: Origin, name: Any = None, meta: Any = None) -> "Recorder":
        self.runs = position = self.runs + 1
        name = None if name is None or name == "" else str(name)
        label = str(position) if name is None else self.quote.text(name)
        start = Start(
            at.without_line_text(), position, name, label, self.input_format, meta if type(meta) is dict else {}
        )
        run = Recorder(self, start)
        self._open_runs[run] = None
        for aspect, reason in self.conventions.lacks.items():
            run.lacks(aspect, reason, self.conventions.remedy)
        return run

    def skip(self, name: Any) -> None:
        """Count what is known to hold no step. All else goes to `unread`."""
        if name not in self.options.ignore_types:
            self.diagnostics.skip(self.quote.text(str(name), 60))

    def unread(self, at: Origin, name: Any, record: Any) -> None:
        """A record of an unknown type, which may belong to any open run. With none open, a step in it is an error."""
        if name in self.options.ignore_types:
            return
        found = sightings(record)
        if found and not self._open_runs:
            cause = f"a record of the type {self.quote.value(str(name), length=60)} holds what looks like {found[0]}"
            self.error(at.line, f"{cause}, and belongs to no {self.input_format} run. {UNREAD_REMEDY}")
        elif not self._open_runs:
            self.skip(name)
        for run in self._open_runs if found else islice(reversed(self._open_runs), 1):
            run.unread(at, name, record)

    def account(self, at: Origin, record: Any, known: KnownKeys) -> None:
        """For a record that may come before any run."""
        if not known.covers(record):
            for pointer, key, value in known.others(record):
                if self._open_runs:
                    next(reversed(self._open_runs)).unread_key(at.inside(pointer), key, value, known.part_of(record))
                elif sightings({key: value}):
                    self.unread(at, key, {key: value})

    def lacks_end_marker(self, run: "Recorder", marker: str) -> None:
        """For an agent's stream, which always has one unless it was cut off."""
        self.doubt(run.last.line, f"this stream lacks its closing {marker}, so it may have been cut off")

    def events_so_far(self) -> list[Event]:
        """All that have not been taken yet."""
        return [
            event
            for events in (*(part[1] for part in self._closed), *(run.events for run in self._open_runs))
            for event in events
        ]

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

    def note_closed(self, run: "Recorder") -> None:
        del self._open_runs[run]
        self._closed.append((run.start, run.events))
        run.events = _CLOSED

    def take_events(self, *, at_once: bool = False) -> list[Stretch]:
        """What was recorded since last time, the runs that closed first.

        Where very many runs are open, their events are taken less often, so that looking for them stays cheap.
        """
        stretches, self._closed = self._closed, []
        self._times_put_off += 1
        if at_once or self._times_put_off * OPEN_RUNS_A_TURN >= len(self._open_runs):
            for run in self._open_runs:
                if run.events:
                    stretches.append(run.take_events())
            self._times_put_off = 0
        return stretches

    def close_open_runs(self) -> None:
        """A run that its reader left open may lack events that were still held back."""
        for run in list(self._open_runs):
            for aspect in CONTENT:
                run.lacks(aspect, "its reader did not finish it")
            run.close(ended=False)


class Recorder:
    """Turns what a reader finds of one run into events. None stands for whatever was not recorded."""

    __slots__ = (
        "_lacking",
        "_last",
        "_last_text",
        "_markup",
        "_open",
        "_running",
        "_stops_on_tool",
        "_todo_list",
        "calls",
        "events",
        "file",
        "meta",
        "name",
        "start",
        "turns",
    )

    def __init__(self, file: TraceFile, start: Start) -> None:
        self.file = file
        self.name = start.name
        self.meta = start.meta
        self._last, self._stops_on_tool = start.at, False
        self.turns = self.calls = 0
        self.start = start
        self.events: list[Event] = []
        self._open = OpenCalls()
        self._running: dict[Call, tuple[Origin, Any]] = {}
        self._lacking = NOTHING
        self._markup: Origin | None = None
        self._last_text = ""
        self._todo_list: TodoList | None = None

    @property
    def last(self) -> Origin:
        """Where the latest message, turn, call, result or total was."""
        self._find_last_step()
        return self._last

    def take_events(self) -> Stretch:
        self._find_last_step()
        events, self.events = self.events, []
        return self.start, events

    def system(self, at: Origin, text: str | None) -> None:
        self.events.append(Message(at, "system", text if type(text) is str else self._no_text(text, "user")))

    def user(self, at: Origin, text: str | None, by_button: bool = False) -> None:
        if type(text) is not str:
            text = self._no_text(text, "user")
        self.events.append(Message(at, "user", text, by_button))

    def turn(
        self, at: Origin, text: str | None, model: Any = None, input_tokens: Any = None, output_tokens: Any = None
    ) -> None:
        if input_tokens is not None and (type(input_tokens) is not int or input_tokens < 0):
            input_tokens = token_count(input_tokens)
        if output_tokens is not None and (type(output_tokens) is not int or output_tokens < 0):
            output_tokens = token_count(output_tokens)
        if type(text) is not str:
            text = self._no_text(text, "model_text")
        elif not self.calls and text and self._markup is None and holds_markup(text):
            self._markup = at
        name = model if type(model) is str else None
        self.events.append(Turn(at, text, name, input_tokens, output_tokens, self.calls))
        self.turns += 1

    def call(self, at: Origin, tool: Any, args: Any, call_id: Any = None, alias: str | None = None) -> Call:
        """A string in `args` is taken as JSON text."""
        if type(tool) is not str or not tool:
            raise MalformedError(f"a call needs a tool name, but has {'an empty one' if tool == '' else kind_of(tool)}")
        call = Call(at, self.calls, tool, call_id, args, alias if type(alias) is str else None)
        self.calls += 1
        self._open.add(call)
        self.events.append(call)
        return call

    def result(self, at: Origin, call_id: Any, output: Any, ok: bool | None = None, detail: Any = None) -> None:
        """Answer the oldest open call with this id; with None, the oldest of all; with a Call, that one.

        `ok` is None if nothing flags the result. `detail` is the agent's own record of it, which the model never saw.
        """
        call, file = self._open.take(call_id), self.file
        if call is None and type(call_id) is Call and call_id in self._running:
            call, output = call_id, self._with_launch_output(call_id, output)
        if call is None:
            named = f" with the id {file.quote.value(call_id)}" if isinstance(call_id, str | int) else ""
            raise MalformedError(f"this result answers no open call{named}")
        options = file.options
        if options.failure_match is not None and output is not None and options.failure_match(as_text(output)):
            ok = False
        elif ok is None:
            ok = not (options.guess_failures and looks_failed(output))
            if not ok:
                file.warn(at.line, GUESSED)
        elif type(ok) is not bool:
            ok = False
            file.error(at.line, "the flag of this result is neither true nor false")
        if output is None and ok and not file.conventions.omits_empty_outputs:
            self.lacks("tool_outputs", "a tool's output was not recorded")
        self.events.append(Result(at, call, ok, output, True))
        if call.tool in TODO_TOOLS and ok and not file.conventions.has_todo_events:
            self._update_todos(call, output, detail)

    def launched(self, at: Origin, call_id: Any, output: Any) -> Call | None:
        """The open call with this id was only started, or is still running. Give `result` the call once it is over."""
        call = self._open.take(call_id)
        if call is None:
            self.result(at, call_id, output)
        else:
            self._running[call] = (at, output)
        return call

    def aside(self, at: Origin, what: str, value: Any) -> None:
        if value:
            self.events.append(Aside(at, what, value))

    def offers(self, at: Origin, tools: Iterable[Any]) -> None:
        self.events.append(Offered(at, tuple(tool for tool in tools if type(tool) is str)))

    def is_open(self, call_id: Any) -> bool:
        return call_id in self._open

    def todos(self, at: Origin, items: tuple[Todo, ...]) -> None:
        self.events.append(Todos(at, items))

    def compaction(self, at: Origin) -> None:
        self.events.append(Compaction(at))

    def add_meta(self, values: dict[str, Any]) -> None:
        self.meta = self.meta | values
        self.events.append(Metadata(self.last, values))

    def lacks(self, aspect: Aspect, reason: str, remedy: str = "", at: Origin | None = None) -> None:
        """Say that this run does not show something in full, so that the rules that need it abstain."""
        if aspect not in self._lacking:
            self._lacking |= {aspect}
            self.events.append(Gap(at or self.last, aspect, reason, remedy, at is not None))

    def unshown_turns(self, at: Origin, count: int, tokens: int | None) -> None:
        """Model calls of which only the number is recorded. `tokens` is 0 if another turn holds their usage."""
        if count > MOST_UNSHOWN_TURNS:
            raise MalformedError("the stated number of model calls is too large to be true")
        for _ in range(count):
            self.turn(at, "", None, tokens, tokens)

    def unread(self, at: Origin, name: Any, value: Any, read: Any = None) -> None:
        """A record or a block of a type that the reader does not know. `read` is what it may only repeat."""
        if name not in self.file.options.ignore_types and not self._hides(
            at, "a record or block of the type", name, value, read
        ):
            self.file.skip(name)

    def unread_key(self, at: Origin, key: str, value: Any, read: Any = None) -> None:
        """A key that the reader does not know, of the object at `at`."""
        if type(value) in (str, list, dict) and key not in self.file.options.ignore_types:
            inner = at.inside("/" + key.replace("~", "~0").replace("/", "~1"))
            if (
                not self._hides(inner, "the key", key, {key: value}, read)
                and type(value) is not str
                and not _IS_FREE_FORM(key)
            ):
                self.file.skip(key)

    def account(self, at: Origin, value: Any, known: KnownKeys) -> None:
        """Put each key of this value that is not known to the test."""
        if not known.covers(value):
            read = known.part_of(value)
            for pointer, key, item in known.others(value):
                self.unread_key(at.inside(pointer), key, item, read)

    def unknown_role(self, at: Origin, role: str, message: Any) -> None:
        if role not in self.file.options.ignore_types:
            raise MalformedError(f"unknown role {self.file.quote.value(role)}")

    def lacks_subagent(self) -> None:
        self.lacks("subagents", "a subagent was started whose steps are not in this file", SUBAGENT_REMEDY)

    def stopped_for_no_call(self, at: Origin) -> None:
        """For a reply whose stop reason says that it made calls, but that shows none."""
        self.lacks("tool_calls", "a reply stopped to call tools, but holds no call", "Record each reply's calls.", at)

    def reject(self, at: Origin, record: Any, error: Exception) -> None:
        self.file.reject(at, record, error)

    def totals(self, at: Origin, input_tokens: Any, output_tokens: Any) -> None:
        self.events.append(Totals(at, token_count(input_tokens), token_count(output_tokens)))

    def close(self, ended: bool | None = None) -> None:
        """`ended` is None where nothing marks the end. The run has then ended unless it stops on a call or a result."""
        last = self.last
        if self._markup is not None and not self.calls:
            self.lacks("tool_calls", MARKUP, "Record the calls that were parsed from that text.", self._markup)
        if self._last_text and ends_on_markup(self._last_text):
            ended = False
        if ended is None:
            self.events.append(Gap(last, "end_marker", "nothing marks the end of this run"))
            ended = not self._stops_on_tool
        for call in self._open or ():
            may_close = call.index == self.calls - 1 and not self.file.conventions.answers_closing_calls
            closes = may_close and call.tool in CLOSING_TOOLS
            self.events.append(Result(call.at, call, closes, None, closes))
        for call, (at, output) in self._running.items():
            self.events.append(Result(at, call, STILL_RUNNING, output, True))
        self.events.append(End(last, ended, self.file.has_error_since(self.start.at.line)))
        self.file.note_closed(self)

    def _with_launch_output(self, call: Call, output: Any) -> Any:
        """The model saw both."""
        at, earlier = self._running.pop(call)
        if output is None or not earlier:
            return earlier if output is None else output
        if type(earlier) is str and type(output) is str:
            return output if earlier in output else f"{earlier}\n{output}"
        self.aside(at, "the output of a launch", earlier)
        return output

    def _no_text(self, text: Any, aspect: Aspect) -> str:
        expect(text, str, "text")
        self.lacks(aspect, "the text of a message was not recorded")
        return ""

    def _hides(self, at: Origin, what: str, name: Any, value: Any, read: Any) -> bool:
        self.aside(at, "something that was not read", value)
        found = sightings(value, read)
        for sighting in found:
            shown = self.file.quote.value(str(name), length=60)
            reason = f"{what} {shown} holds what looks like {sighting}, and was not read"
            for aspect in HIDES[sighting]:
                self.lacks(aspect, reason, UNREAD_REMEDY, at)
        return bool(found)

    def _find_last_step(self) -> None:
        """Done when asked, and not at each event."""
        last = None
        for event in reversed(self.events):
            if last is None and type(event) in _PLACED:
                last = self._last = event.at
            if type(event) in _ACTS or (type(event) is Message and event.role == "user"):
                self._stops_on_tool = type(event) is Call or type(event) is Result
                self._last_text = event.text if type(event) is Turn else ""
                return

    def _update_todos(self, call: Call, output: Any, detail: Any) -> None:
        self._todo_list = self._todo_list or TodoList()
        items = self._todo_list.after(call, output, detail)
        if items is not None:
            self.todos(call.at, items)
