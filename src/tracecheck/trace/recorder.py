"""What a reader writes to. Pairing, outcomes and to-do lists are settled here, once for every format.

Events only gather in lists. No rule runs until the reader has returned.
"""

from collections.abc import Callable, Iterable
from typing import Any

from tracecheck._util.fields import pointer_step
from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.truth import Unknown
from tracecheck._util.values import kind_of
from tracecheck.trace.denials import says_denied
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
    WorkingFolder,
)
from tracecheck.trace.faults import FileFaults
from tracecheck.trace.gaps import NOTHING, Aspect
from tracecheck.trace.malformed import MalformedError, amount, expect, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.outcome import CLOSING_TOOLS, as_text, is_only_launch, launched_task, looks_failed
from tracecheck.trace.pairing import OpenCalls
from tracecheck.trace.subagents import Subagent
from tracecheck.trace.todos import TODO_TOOLS, TodoList
from tracecheck.trace.unread import HIDES, AlreadyRead, KnownKeys, ends_on_markup, holds_markup, sightings

MOST_UNSHOWN_TURNS = 100_000
_ACTS = frozenset({Turn, Call, Result})
_PLACED = _ACTS | {Message, Totals}
# Where applications and providers put what they like. It is tested, but passing it over is not worth a warning.
_IS_FREE_FORM = lazy_pattern(r"(?i)meta(data)?$|^extras?(_|$)|^additional_|^provider_?(options|data|specific|details)")
UNREAD_REMEDY = "Keep one format in a file. If it is only bookkeeping, list it under [input] ignore_types."
ABSENT_SUBAGENT = "a subagent was started whose steps were not found"
SUBAGENT_REMEDY = (
    "Keep a subagent's file beside its parent's, as the agent saved it, or record its steps in the same file."
)
# For a call in which the model left the name empty. The agent refuses it, and the run goes on.
UNNAMED_TOOL = "(no name)"
MARKUP = "the model wrote calls as text, and the run has no others"
STILL_RUNNING = Unknown("it was only launched, and the trace does not show how it ended")
NOT_SHOWN = Unknown("the trace does not show whether it succeeded")
GUESSED = (
    "failure was guessed from the text of results that carry no flag "
    "(see guess_failures and failure_match under [input])"
)


class Recorder:
    """Turns what a reader finds of one run into events. None stands for whatever was not recorded."""

    __slots__ = (
        "_lacking",
        "_last",
        "_last_text",
        "_markup",
        "_on_close",
        "_open",
        "_running",
        "_stops_on_tool",
        "_todo_list",
        "calls",
        "events",
        "file",
        "follows_todo_tools",
        "meta",
        "name",
        "start",
        "turns",
    )

    def __init__(self, file: FileFaults, start: Start, on_close: Callable[["Recorder"], None]) -> None:
        self.file = file
        self._on_close = on_close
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
        self.follows_todo_tools = not file.conventions.has_todo_events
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
        self,
        at: Origin,
        text: str | None,
        model: Any = None,
        input_tokens: Any = None,
        output_tokens: Any = None,
        cached_tokens: Any = None,
        cost: Any = None,
    ) -> None:
        """`cached_tokens` are the part of the input that was read from a cache. A `cost` of 0 means free."""
        if cached_tokens is not None:
            cached_tokens = _cached(cached_tokens)
        if cost is not None:
            cost = amount(cost)
        if input_tokens is not None and (type(input_tokens) is not int or input_tokens < 0):
            input_tokens = token_count(input_tokens)
        if output_tokens is not None and (type(output_tokens) is not int or output_tokens < 0):
            output_tokens = token_count(output_tokens)
        if type(text) is not str:
            text = self._no_text(text, "model_text")
        elif not self.calls and text and self._markup is None and holds_markup(text):
            self._markup = at
        name = model if type(model) is str else None
        self.events.append(Turn(at, text, name, input_tokens, output_tokens, self.calls, cached_tokens, cost))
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

    def result(
        self,
        at: Origin,
        call_id: Any,
        output: Any,
        ok: bool | None = None,
        detail: Any = None,
        denied: bool | None = None,
    ) -> None:
        """Answer the oldest open call with this id; with None, the oldest of all; with a Call, that one.

        `ok` is None if nothing flags the result. `detail` is the agent's own record of it, which the model never saw.
        `denied` is None if only the words of a failure can tell.
        """
        call, file = self._open.take(call_id), self.file
        was_launched = call is None
        if call is None:
            if type(call_id) is not Call or call_id not in self._running:
                named = f" with the id {file.quote.value(call_id)}" if isinstance(call_id, str | int) else ""
                raise MalformedError(f"this result answers no open call{named}")
            call, output = call_id, self._with_launch_output(call_id, output)
        options = file.options
        if denied or (options.failure_match and output is not None and options.failure_match(as_text(output))):
            ok = False
        elif ok is None:
            ok = not (options.guess_failures and looks_failed(output))
            if not ok:
                file.warn(at.line, GUESSED)
            elif type(output) is str and output.startswith("Command ") and launched_task(output):
                self._running[call] = (at, output)
                return
        elif type(ok) is not bool:
            ok = False
            file.error(at.line, "the flag of this result is neither true nor false")
        elif ok and type(output) is str and output[:1] == "C" and not was_launched and is_only_launch(call, output):
            self._running[call] = (at, output)
            return
        if output is None and ok and not file.conventions.omits_empty_outputs:
            self.lacks("tool_outputs", "a tool's output was not recorded")
        is_denied = not ok and (says_denied(output) if denied is None else denied)
        self.events.append(Result(at, call, ok, output, True, is_denied))
        if call.tool in TODO_TOOLS and ok and self.follows_todo_tools:
            self._update_todos(call, output, detail)

    def launched(self, at: Origin, call_id: Any, output: Any) -> Call | None:
        """The open call with this id was only started, or is still running. Give `result` the call once it is over."""
        call = self._open.take(call_id)
        if call is None:
            self.result(at, call_id, output)
        else:
            self._running[call] = (at, output)
        return call

    def result_without_outcome(self, at: Origin, call_id: Any, output: Any) -> None:
        """The open call with this id has returned, but nothing will say whether it succeeded."""
        call = self._open.take(call_id)
        if call is None:
            self.result(at, call_id, output)
        else:
            self.events.append(Result(at, call, NOT_SHOWN, output, True))

    def give_up_on(self, call_id: Any) -> None:
        """The open call with this id is not going to be answered."""
        if (call := self._open.take(call_id)) is not None:
            self.events.append(Result(call.at, call, False, None, False))

    def working_folder(self, at: Origin, path: str, is_root: bool) -> None:
        self.events.append(WorkingFolder(at, path, is_root))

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

    def is_lacking(self, aspect: Aspect) -> bool:
        return aspect in self._lacking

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
            inner = at.inside(pointer_step(key))
            if (
                not self._hides(inner, "the key", key, {key: value}, read)
                and type(value) is not str
                and not _IS_FREE_FORM.search(key)
            ):
                self.file.skip(f"the key {key}")

    def account(self, at: Origin, value: Any, known: KnownKeys) -> None:
        """Put each key of this value that is not known to the test."""
        if not known.covers(value):
            read = AlreadyRead(known.part_of(value))
            for pointer, key, item in known.others(value):
                self.unread_key(at.inside(pointer), key, item, read)

    def unknown_role(self, at: Origin, role: str, message: Any) -> None:
        if role not in self.file.options.ignore_types:
            raise MalformedError(f"unknown role {self.file.quote.value(role)}")

    def subagent(self, link: Subagent) -> None:
        """Take in a subagent's own file, found from `file.path`. Tell it after the call, and before its result."""
        self.file.has_subagent_files = True
        self.events.append(link)

    def lacks_subagent(self) -> None:
        self.lacks("subagents", ABSENT_SUBAGENT, SUBAGENT_REMEDY)

    def stopped_for_no_call(self, at: Origin) -> None:
        """For a reply whose stop reason says that it made calls, but that shows none."""
        self.lacks("tool_calls", "a reply stopped to call tools, but holds no call", "Record each reply's calls.", at)

    def reject(self, at: Origin, record: Any, error: Exception) -> None:
        self.file.reject(at, record, error)

    def totals(
        self,
        at: Origin,
        input_tokens: Any,
        output_tokens: Any,
        cached_tokens: Any = None,
        cost: Any = None,
        seconds: Any = None,
    ) -> None:
        read, written = token_count(input_tokens), token_count(output_tokens)
        self.events.append(Totals(at, read, written, _cached(cached_tokens), amount(cost), amount(seconds)))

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
        self._on_close(self)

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
        self._todo_list = self._todo_list or TodoList(self.start.at.agent)
        items = self._todo_list.after(call, output, detail)
        if items is not None:
            self.todos(call.at, items)


def _cached(tokens: Any) -> int | None:
    return None if amount(tokens) is None else int(tokens)
