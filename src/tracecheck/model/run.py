"""One run as it streams by. Readers push events in; pairing and totals are done here, once."""

from __future__ import annotations

from collections import OrderedDict, deque
from typing import TYPE_CHECKING, Any

from tracecheck.model.events import Call, Gap, MalformedError, Place, Todo, Turn
from tracecheck.model.outcome import looks_failed
from tracecheck.model.values import compact, kind_of

if TYPE_CHECKING:
    from tracecheck.model.trace import Trace

GUESSED = (
    "failure was guessed from the text of results that carry no flag "
    "(see guess_failures and failure_match under [input])"
)
_new = object.__new__


class Run:
    """Each event method takes the line of its record and a JSON pointer into that record."""

    __slots__ = (
        "_dispatch",
        "_input",
        "_open",
        "_output",
        "_repeats",
        "_stated",
        "_turn",
        "_unmetered",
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
        "pointer",
        "position",
        "results",
        "started",
        "stops_on_tool",
        "system_messages",
        "todos",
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
        self.unknown: dict[Gap, str] = {}
        self.model_calls = self.tool_calls = self.failed_calls = self.results = self.compactions = 0
        self.system_messages = self.user_messages = self.turns_before_user = 0
        self.todos: tuple[Todo, ...] = ()
        self.ended = self.has_end_marker = self.stops_on_tool = False
        self._dispatch = dispatch = trace.dispatch
        self.observers: list[Any] = [None] * len(dispatch.watches)
        self.started: list[int] = []
        self._input = self._output = 0
        self._unmetered = (False, False)
        self._stated: tuple[int | None, int | None] = (None, None)
        self._turn: Any = None
        self._open: OrderedDict[Any, Call] = OrderedDict()
        self._repeats: dict[Any, deque[Call]] = {}

    # What readers call.

    def system(self, line: int, pointer: str, text: str) -> None:
        self.system_messages += 1
        self.last_line = line
        self.last_pointer = pointer
        for slot, hook in self._dispatch.message_hooks:
            hook(self.observers[slot] or self.start(slot), line, pointer, "system", text)

    def user(self, line: int, pointer: str, text: str) -> None:
        """What the person said: not a tool result, and not text that the harness injected."""
        self.user_messages += 1
        self.turns_before_user = self.model_calls
        self.last_line = line
        self.last_pointer = pointer
        self.stops_on_tool = False
        for slot, hook in self._dispatch.message_hooks:
            hook(self.observers[slot] or self.start(slot), line, pointer, "user", text)

    def model(
        self,
        line: int,
        pointer: str,
        text: str,
        model: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
    ) -> None:
        """One API response, pushed before its calls. Input includes cached tokens, and output reasoning."""
        if input_tokens is None and output_tokens is None:
            self._unmetered = (True, True)
        else:
            if not (type(input_tokens) is type(output_tokens) is int and input_tokens >= 0 <= output_tokens):
                input_tokens, output_tokens = token_count(input_tokens), token_count(output_tokens)
                no_input, no_output = self._unmetered
                self._unmetered = (no_input or input_tokens is None, no_output or output_tokens is None)
            self._input += input_tokens or 0
            self._output += output_tokens or 0
        self.model_calls += 1
        self._turn = (line, pointer, text, model, input_tokens, output_tokens, self.tool_calls)
        self.last_line = line
        self.last_pointer = pointer
        self.stops_on_tool = False
        for slot, hook in self._dispatch.model_hooks:
            hook(self.observers[slot] or self.start(slot), line, pointer)

    def call(self, line: int, pointer: str, tool: str, args: Any, call_id: Any = None) -> Call:
        """A call starts. `args` is None if not recorded; a string is taken as JSON text.

        Set `closing` on the returned call if its format never answers it.
        """
        call_hooks, result_hooks = self._dispatch.routes.get(tool) or self._dispatch.route(tool)
        call = _new(Call)  # filled in here: a Python __init__ would double the cost of a call
        call.run = self
        call.index = self.tool_calls
        call.line = self.last_line = line
        call.pointer = self.last_pointer = pointer
        call.tool = tool
        call._args = args
        call.hooks = result_hooks
        call.closing = False
        if call_id is None:
            call_id = call
        elif call_id in self._open or call_id in self._repeats:
            self._repeats.setdefault(call_id, deque()).append(call)
            call_id = call
        call.id = call_id
        self._open[call_id] = call
        self.tool_calls += 1
        self.stops_on_tool = True
        for slot, hook in call_hooks:
            hook(self.observers[slot] or self.start(slot), call)
        return call

    def result(self, line: int, pointer: str, call_id: Any, output: Any, ok: bool | None = None) -> None:
        """Answer the oldest open call with this id; with None, the oldest of all; with a Call, that one.

        `output` is None if not recorded, and `ok` is None if nothing flags the result.
        """
        call = self._open.pop(call_id, None) or self._take(call_id)
        trace = self.trace
        matches = trace.failure_match
        if matches is not None and output is not None and matches(output if type(output) is str else compact(output)):
            ok = False
        if ok is None:
            ok = not (trace.guess_failures and looks_failed(output))
            if not ok:
                trace.warn(line, GUESSED)
        if not ok:
            self.failed_calls += 1
        self.results += 1
        self.stops_on_tool = True
        call.ok = ok
        call.answered = True
        call.output = output
        call.id = None
        call.result_line = self.last_line = line
        call.result_pointer = self.last_pointer = pointer
        for slot, hook in call.hooks:
            hook(self.observers[slot] or self.start(slot), call)

    def is_open(self, call_id: Any) -> bool:
        return call_id in self._open or any(call in self._open for call in self._repeats.get(call_id, ()))

    def set_todos(self, line: int, pointer: str, todos: tuple[Todo, ...]) -> None:
        self.todos = todos
        for slot, hook in self._dispatch.todo_hooks:
            hook(self.observers[slot] or self.start(slot), line, pointer)

    def compaction(self, line: int, pointer: str) -> None:
        self.compactions += 1
        for slot, hook in self._dispatch.compaction_hooks:
            hook(self.observers[slot] or self.start(slot), line, pointer)

    def hide(self, gap: Gap, reason: str) -> None:
        """Say that the trace does not show something in full, so that rules that need it abstain."""
        self.unknown.setdefault(gap, reason)

    def state_totals(self, line: int, pointer: str, input_tokens: Any, output_tokens: Any) -> None:
        """The whole run's tokens, used where its turns do not give them."""
        self._stated = (token_count(input_tokens), token_count(output_tokens))
        self.last_line = line
        self.last_pointer = pointer

    def close(self, ended: bool | None = None) -> None:
        """Finish the run. `ended` is None for a format with no end marker."""
        self.has_end_marker = ended is not None
        self.ended = not self.stops_on_tool if ended is None else ended
        if self._open:
            self._abandon_open_calls()
        self._dispatch.on_close(self)
        self.observers.clear()  # they point back here, and a cycle would wait for the collector

    # What observers read.

    def start(self, slot: int) -> Any:
        observer_type, config, _ = self._dispatch.watches[slot]
        observer = self.observers[slot] = observer_type(config, self)
        self.started.append(slot)
        return observer

    @property
    def label(self) -> str:
        return str(self.position) if self.name is None else self.trace.quote.text(self.name)

    @property
    def last_place(self) -> Place:
        return Place(self.last_line, self.last_pointer)

    @property
    def last_turn(self) -> Turn | None:
        return None if self._turn is None else Turn._make(self._turn)

    @property
    def final_text(self) -> str:
        """The last model turn's text if no call follows it."""
        turn = self.last_turn
        return turn.text if turn is not None and turn.calls_before == self.tool_calls else ""

    @property
    def shows_model_calls(self) -> bool:
        return "model_calls" not in self.unknown and (self.model_calls > 0 or self.tool_calls == 0)

    @property
    def tokens_so_far(self) -> int:
        """A lower bound, from the turns that state their usage."""
        return self._input + self._output

    @property
    def tokens(self) -> tuple[int | None, int | None]:
        """Input and output tokens, each None unless it is known for the whole run."""
        stated_input, stated_output = self._stated
        if not self.shows_model_calls:
            return self._stated
        if not self.model_calls:
            return stated_input or 0, stated_output or 0
        no_input, no_output = self._unmetered
        return stated_input if no_input else self._input, stated_output if no_output else self._output

    def _take(self, call_id: Any) -> Call:
        if call_id is None and self._open:
            return self._open.popitem(last=False)[1]
        if type(call_id) is Call and self._open.get(call_id.id) is call_id:
            return self._open.pop(call_id.id)
        waiting = self._repeats.get(call_id)
        while waiting:
            call = self._open.pop(waiting.popleft(), None)
            if not waiting:
                del self._repeats[call_id]
            if call is not None:
                return call
        named = f" with the id {self.trace.quote.value(call_id)}" if isinstance(call_id, str | int) else ""
        raise MalformedError(f"this result answers no open call{named}")

    def _abandon_open_calls(self) -> None:
        for call in self._open.values():
            call.ok = call.answered = call.closing
            call.output = call.id = None
            call.result_line, call.result_pointer = call.line, call.pointer
            self.failed_calls += not call.ok
            for slot, hook in call.hooks:
                hook(self.observers[slot] or self.start(slot), call)
        self._open.clear()
        self._repeats.clear()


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
