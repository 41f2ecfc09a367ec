"""Routes each event to the observers that it concerns, and to no others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tracecheck.model.events import Call, MalformedError
from tracecheck.model.values import kind_of

if TYPE_CHECKING:
    from tracecheck.model.run import Run

Hooks = tuple[tuple[int, Callable[..., None]], ...]
MAX_ROUTES = 10_000


class Observer:
    """Follows one run. It is created at the first event that reaches a hook that it overrides."""

    def __init__(self, config: Any, run: Run) -> None:
        self.run = run

    def on_message(self, line: int, pointer: str, role: str, text: str) -> None:
        """A system or user message."""

    def on_model(self, line: int, pointer: str) -> None:
        """A model turn, which is now `run.last_turn`."""

    def on_call(self, call: Call) -> None:
        """A call starts."""

    def on_result(self, call: Call) -> None:
        """A call's outcome is known. Calls that were never answered come when the run closes."""

    def on_todos(self, line: int, pointer: str) -> None:
        """The to-do list was replaced by `run.todos`."""

    def on_compaction(self, line: int, pointer: str) -> None:
        """The context was compacted."""


def _every_tool(tool: str) -> bool:
    return True


class Watch(NamedTuple):
    """An observer class, what it is built from, and the tools whose calls it wants."""

    observer: type[Observer]
    config: Any = None
    wants: Callable[[str], bool] = _every_tool


class Dispatch:
    def __init__(self, watches: Sequence[Watch], on_close: Callable[[Run], None]) -> None:
        self.watches = watches
        self.on_close = on_close
        self.message_hooks = self._hooks("on_message")
        self.model_hooks = self._hooks("on_model")
        self.todo_hooks = self._hooks("on_todos")
        self.compaction_hooks = self._hooks("on_compaction")
        self._call_hooks = self._hooks("on_call")
        self._result_hooks = self._hooks("on_result")
        self.routes: dict[str, tuple[Hooks, Hooks]] = {}

    def route(self, tool: Any) -> tuple[Hooks, Hooks]:
        """The call hooks and the result hooks for a tool name that `routes` does not hold."""
        if not isinstance(tool, str) or not tool:
            raise MalformedError(f"a call needs a tool name, but has {'an empty one' if tool == '' else kind_of(tool)}")
        route = (
            tuple(hook for hook in self._call_hooks if self.watches[hook[0]].wants(tool)),
            tuple(hook for hook in self._result_hooks if self.watches[hook[0]].wants(tool)),
        )
        if len(self.routes) < MAX_ROUTES:
            self.routes[tool] = route
        return route

    def _hooks(self, name: str) -> Hooks:
        hooks = ((slot, getattr(watch.observer, name)) for slot, watch in enumerate(self.watches))
        return tuple(hook for hook in hooks if hook[1] is not getattr(Observer, name))
