"""A whole run held in memory, for those who need it: `show`, the HTML report and custom rules."""

from typing import Any, Literal, NamedTuple

from tracecheck.trace.dispatch import Observer
from tracecheck.trace.events import Call
from tracecheck.trace.run import Run

Kind = Literal["system", "user", "model", "tool_call", "tool_result", "todos", "compaction"]


class Event(NamedTuple):
    """`data` is a message's text, a Turn, a Call, a tuple of Todos, or None."""

    kind: Kind
    line: int
    pointer: str
    data: Any


class Timeline(Observer):
    def __init__(self, config: Any, run: Run) -> None:
        super().__init__(config, run)
        self.events: list[Event] = []

    def on_message(self, line: int, pointer: str, role: str, text: str) -> None:
        self.events.append(Event("user" if role == "user" else "system", line, pointer, text))

    def on_model(self, line: int, pointer: str) -> None:
        self.events.append(Event("model", line, pointer, self.run.last_turn))

    def on_call(self, call: Call) -> None:
        self.events.append(Event("tool_call", call.line, call.pointer, call))

    def on_result(self, call: Call) -> None:
        if call.answered:
            self.events.append(Event("tool_result", call.result_line, call.result_pointer, call))

    def on_todos(self, line: int, pointer: str) -> None:
        self.events.append(Event("todos", line, pointer, self.run.todos))

    def on_compaction(self, line: int, pointer: str) -> None:
        self.events.append(Event("compaction", line, pointer, None))
