"""One run as it streams by. Readers push events in; pairing and totals are done here, once."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, Any

from tracecheck._util.values import kind_of
from tracecheck.trace.dispatch import Hooks
from tracecheck.trace.events import Call, Gap, MalformedError, Place, Todo, Turn
from tracecheck.trace.outcome import looks_failed
from tracecheck.trace.pairing import OpenCalls

if TYPE_CHECKING:
    from tracecheck.trace.file import Trace

GUESSED = (
    "failure was guessed from the text of results that carry no flag "
    "(see guess_failures and failure_match under [input])"
)


class Run:
    """Each event method takes the line of its record and a JSON pointer into that record.

    They run for every event of every trace, so they test before they loop and do without helpers.
    """

    __slots__ = (
        "_dispatch",
        "_earlier",
        "_input",
        "_lacks_input",
        "_lacks_output",
        "_latest",
        "_turn",
        "compactions",
        "ended",
        "failed_calls",
        "has_end_marker",
        "last_line",
        "last_pointer",
        "line",
        "meta",
        "model_calls",
        "name",
        "observers",
        "opening",
        "pointer",
        "position",
        "started",
        "stated_tokens",
        "stops_on_tool",
        "system_messages",
        "todos",
        "tokens_so_far",
        "tool_calls",
        "trace",
        "turns_before_user",
        "unknown",
        "user_messages",
    )

    def __init__(
        self, trace: Trace, position: int, line: int, pointer: str, name: str | None, meta: dict[str, Any]
    ) -> None:
        self.trace = trace
        self.position = position
        self.line = self.last_line = line
        self.pointer = self.last_pointer = pointer
        self.name = name
        self.meta = meta
        self.opening = ""
        self.unknown: dict[Gap, str] = {}
        self.model_calls = self.tool_calls = self.failed_calls = self.compactions = 0
        self.system_messages = self.user_messages = self.turns_before_user = 0
        self.todos: tuple[Todo, ...] = ()
        self.ended = self.has_end_marker = self.stops_on_tool = False
        self._dispatch = dispatch = trace.dispatch
        self.observers: list[Any] = [None] * len(dispatch.watches)
        self.started: list[int] = []
        self._input = self.tokens_so_far = 0
        self._lacks_input = self._lacks_output = False
        self.stated_tokens: tuple[int | None, int | None] = (None, None)
        self._turn: tuple[int, str, str, str | None, int | None, int | None, int] | None = None
        self._latest: Call | None = None
        self._earlier: OpenCalls | None = None

    # What readers call.

    def system(self, line: int, pointer: str, text: str) -> None:
        self.system_messages += 1
        self.last_line = line
        self.last_pointer = pointer
        if self._dispatch.message_hooks:
            self._tell(self._dispatch.message_hooks, line, pointer, "system", text)

    def user(self, line: int, pointer: str, text: str) -> None:
        """What the person said: not a tool result, and not text that the harness injected."""
        if not self.user_messages:
            self.opening = text
        self.user_messages += 1
        self.turns_before_user = self.model_calls
        self.last_line = line
        self.last_pointer = pointer
        self.stops_on_tool = False
        if self._dispatch.message_hooks:
            self._tell(self._dispatch.message_hooks, line, pointer, "user", text)

    def model(
        self,
        line: int,
        pointer: str,
        text: str,
        model: str | None = None,
        input_tokens: Any = None,
        output_tokens: Any = None,
    ) -> None:
        """One API response, pushed before its calls. Input includes cached tokens, and output reasoning."""
        dispatch = self._dispatch
        if input_tokens is None and output_tokens is None:
            self._lacks_input = self._lacks_output = True
        else:
            if type(input_tokens) is int and type(output_tokens) is int and input_tokens >= 0 and output_tokens >= 0:
                self._input += input_tokens
                self.tokens_so_far += input_tokens + output_tokens
            else:
                input_tokens, output_tokens = self._add_odd_usage(input_tokens, output_tokens)
            if self.tokens_so_far > dispatch.token_budget:
                self._tell(dispatch.budget_hooks, line, pointer)
        self.model_calls += 1
        self._turn = (line, pointer, text, model, input_tokens, output_tokens, self.tool_calls)
        self.last_line = line
        self.last_pointer = pointer
        self.stops_on_tool = False
        if self.model_calls > dispatch.model_call_budget:
            self._tell(dispatch.budget_hooks, line, pointer)
        if dispatch.model_hooks:
            self._tell(dispatch.model_hooks, line, pointer)

    def call(self, line: int, pointer: str, tool: str, args: Any, call_id: Any = None) -> Call:
        """A call starts. `args` is None if not recorded; a string is taken as JSON text."""
        dispatch = self._dispatch
        try:
            route = dispatch.routes[tool]
        except KeyError:
            route = dispatch.route(tool)
        call = Call()  # filled in here: a Python __init__ would double the cost of a call
        call.run = self
        call.index = self.tool_calls
        call.line = self.last_line = line
        call.pointer = self.last_pointer = pointer
        call.tool = tool
        call._args = args
        call.route = route
        call.id = call_id
        if dispatch.snapshot is not None:
            call.state = dispatch.snapshot(self)
        if self._latest is not None:
            self._waiting().add(self._latest)
        self._latest = call
        self.tool_calls += 1
        self.stops_on_tool = True
        if self.tool_calls > dispatch.tool_call_budget:
            self._tell(dispatch.budget_hooks, line, pointer)
        if route.started:
            for slot, hook in route.started:
                hook(self.observers[slot] or self.start(slot), call)
        return call

    def result(self, line: int, pointer: str, call_id: Any, output: Any, ok: bool | None = None) -> None:
        """Answer the oldest open call with this id; with None, the oldest of all; with a Call, that one.

        `output` is None if not recorded, and `ok` is None if nothing flags the result.
        """
        call = self._latest
        if call is not None and (call_id is call or (self._earlier is None and call_id == call.id)):
            self._latest = None
        else:
            call = self._take(call_id)
        trace = self.trace
        if trace.failure_match is not None and trace.marks_failed(output):
            ok = False
        elif ok is None:
            ok = True
            if trace.guess_failures and looks_failed(output):
                ok = False
                trace.warn(line, GUESSED)
        self.last_line = line
        self.last_pointer = pointer
        self.stops_on_tool = True
        if ok:
            hooks = call.route.succeeded
        else:
            hooks = call.route.failed
            self.failed_calls += 1
        if hooks:
            call.ok = ok
            call.answered = True
            call.output = output
            call.result_line = line
            call.result_pointer = pointer
            for slot, hook in hooks:
                hook(self.observers[slot] or self.start(slot), call)

    def is_open(self, call_id: Any) -> bool:
        latest = self._latest
        return (latest is not None and latest.id == call_id) or (self._earlier is not None and call_id in self._earlier)

    def set_todos(self, line: int, pointer: str, todos: tuple[Todo, ...]) -> None:
        self.todos = todos
        self._tell(self._dispatch.todo_hooks, line, pointer)

    def compaction(self, line: int, pointer: str) -> None:
        self.compactions += 1
        self._tell(self._dispatch.compaction_hooks, line, pointer)

    def hide(self, gap: Gap, reason: str) -> None:
        """Say that the trace does not show something in full, so that rules that need it abstain."""
        self.unknown.setdefault(gap, reason)

    def state_totals(self, line: int, pointer: str, input_tokens: Any, output_tokens: Any) -> None:
        """The whole run's tokens, used where its turns do not give them."""
        self.stated_tokens = (token_count(input_tokens), token_count(output_tokens))
        self.last_line = line
        self.last_pointer = pointer

    def close(self, ended: bool | None = None, closing_tools: Container[str] = ()) -> None:
        """Finish the run. `ended` is None for a format with no end marker.

        A call that is still open has failed, unless it is one of the `closing_tools`, which the format never answers.
        """
        self.has_end_marker = ended is not None
        self.ended = not self.stops_on_tool if ended is None else ended
        if self._latest is not None or self._earlier is not None:
            self._abandon_open_calls(closing_tools)
        self._dispatch.on_close(self)
        self._latest = self._earlier = None
        self.observers.clear()  # they point back here, and a cycle would wait for the collector

    # What observers read.

    def start(self, slot: int) -> Any:
        watch = self._dispatch.watches[slot]
        observer = self.observers[slot] = watch.observer(watch.config, self)
        self.started.append(slot)
        return observer

    @property
    def label(self) -> str:
        return str(self.position) if self.name is None else self.trace.quote.text(self.name)

    @property
    def cwd(self) -> Any:
        return self.meta.get("cwd")

    @property
    def last_place(self) -> Place:
        return Place(self.last_line, self.last_pointer)

    @property
    def last_turn(self) -> Turn | None:
        return None if self._turn is None else Turn._make(self._turn)

    @property
    def last_text(self) -> str:
        return "" if self._turn is None else self._turn[2]

    @property
    def final_text(self) -> str:
        """The last model turn's text if no call follows it."""
        turn = self.last_turn
        return turn.text if turn is not None and turn.calls_before == self.tool_calls else ""

    @property
    def hidden_text(self) -> str | None:
        """Why an empty final text may only mean that it was not recorded."""
        return self.unknown.get("model_text") or self.unknown.get("model_calls")

    @property
    def shows_model_calls(self) -> bool:
        return "model_calls" not in self.unknown and (self.model_calls > 0 or self.tool_calls == 0)

    @property
    def open_calls(self) -> list[Call]:
        return [*(self._earlier or ()), *filter(None, [self._latest])]

    @property
    def results(self) -> int:
        return self.tool_calls - (self._latest is not None) - len(self._earlier or ())

    @property
    def tokens(self) -> tuple[int | None, int | None]:
        """Input and output tokens, each None unless it is known for the whole run. `tokens_so_far` is a lower bound."""
        stated_input, stated_output = self.stated_tokens
        if not self.shows_model_calls:
            return self.stated_tokens
        if not self.model_calls:
            return stated_input or 0, stated_output or 0
        return (
            stated_input if self._lacks_input else self._input,
            stated_output if self._lacks_output else self.tokens_so_far - self._input,
        )

    def _tell(self, hooks: Hooks, *event: Any) -> None:
        for slot, hook in hooks:
            hook(self.observers[slot] or self.start(slot), *event)

    def _add_odd_usage(self, input_tokens: Any, output_tokens: Any) -> tuple[int | None, int | None]:
        read, written = token_count(input_tokens), token_count(output_tokens)
        self._lacks_input |= read is None
        self._lacks_output |= written is None
        self._input += read or 0
        self.tokens_so_far += (read or 0) + (written or 0)
        return read, written

    def _waiting(self) -> OpenCalls:
        """Most calls are answered before the next one starts, so only the others are indexed."""
        if self._earlier is None:
            self._earlier = OpenCalls()
        return self._earlier

    def _take(self, call_id: Any) -> Call:
        waiting = self._waiting()
        if self._latest is not None:
            waiting.add(self._latest)
            self._latest = None
        call = waiting.take(call_id)
        if not waiting:
            self._earlier = None
        if call is None:
            named = f" with the id {self.trace.quote.value(call_id)}" if isinstance(call_id, str | int) else ""
            raise MalformedError(f"this result answers no open call{named}")
        return call

    def _abandon_open_calls(self, closing_tools: Container[str]) -> None:
        for call in self.open_calls:
            call.ok = call.answered = call.tool in closing_tools
            call.output = None
            call.result_line, call.result_pointer = call.line, call.pointer
            self.failed_calls += not call.ok
            self._tell(call.route.succeeded if call.ok else call.route.failed, call)


def token_count(value: Any) -> int | None:
    """A count as logs write it: 12, 12.0 or "12". None and NaN are unknown."""
    if value is None or value != value:
        return None
    if type(value) is str and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    if type(value) in (int, float) and 0 <= value < 2**63 and value == int(value):
        return int(value)
    shown = value if type(value) in (int, float) else kind_of(value)
    raise MalformedError(f"a token count must be a whole number, 0 or more, but is {shown}")
