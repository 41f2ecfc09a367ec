"""Routes each event to the observers that it concerns, and to no others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from tracecheck._util.values import kind_of
from tracecheck.trace.events import Call, MalformedError

if TYPE_CHECKING:
    from tracecheck.trace.run import Run

Hooks = tuple[tuple[int, Callable[..., None]], ...]
MAX_ROUTES = 10_000
UNLIMITED = 2**63


@dataclass(frozen=True, slots=True)
class Route:
    """The hooks that one tool's calls go to."""

    started: Hooks
    succeeded: Hooks
    failed: Hooks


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

    def on_failure(self, call: Call) -> None:
        """As `on_result`, for failed calls only."""

    def on_over_budget(self, line: int, pointer: str) -> None:
        """A turn or a call took a total past the smallest budget that any watch has for it, or further past."""

    def on_todos(self, line: int, pointer: str) -> None:
        """The to-do list was replaced by `run.todos`."""

    def on_compaction(self, line: int, pointer: str) -> None:
        """The context was compacted."""


def _every_tool(tool: str) -> bool:
    return True


class Budget(NamedTuple):
    model_calls: int = UNLIMITED
    tool_calls: int = UNLIMITED
    tokens: int = UNLIMITED


NO_BUDGET = Budget()


class Watch(NamedTuple):
    """An observer class, what it is built from, and the tools whose calls it wants."""

    observer: type[Observer]
    config: Any = None
    wants: Callable[[str], bool] = _every_tool
    budget: Budget = NO_BUDGET


class Dispatch:
    __slots__ = (
        "_tool_hooks",
        "budget_hooks",
        "compaction_hooks",
        "message_hooks",
        "model_call_budget",
        "model_hooks",
        "on_close",
        "routes",
        "snapshot",
        "todo_hooks",
        "token_budget",
        "tool_call_budget",
        "watches",
    )

    def __init__(self, watches: Sequence[Watch], on_close: Callable[[Run], None]) -> None:
        self.watches = watches
        self.on_close = on_close
        self.message_hooks = self._hooks("on_message")
        self.model_hooks = self._hooks("on_model")
        self.todo_hooks = self._hooks("on_todos")
        self.compaction_hooks = self._hooks("on_compaction")
        self.budget_hooks = self._hooks("on_over_budget")
        least: Iterable[int] = map(min, zip(NO_BUDGET, *(watch.budget for watch in watches), strict=True))
        self.model_call_budget, self.tool_call_budget, self.token_budget = least
        self._tool_hooks = self._hooks("on_call"), self._hooks("on_result"), self._hooks("on_failure")
        # If set, each call carries what this returned just before it, for rules that look at the call later.
        self.snapshot: Callable[[Run], Any] | None = None
        self.routes: dict[str, Route] = {}

    def route(self, tool: Any) -> Route:
        """The hooks for a tool name that `routes` does not hold."""
        if not isinstance(tool, str) or not tool:
            raise MalformedError(f"a call needs a tool name, but has {'an empty one' if tool == '' else kind_of(tool)}")
        on_call, on_result, on_failure = (
            tuple(hook for hook in hooks if self.watches[hook[0]].wants(tool)) for hooks in self._tool_hooks
        )
        route = Route(on_call, on_result, on_result + on_failure)
        if len(self.routes) < MAX_ROUTES:
            self.routes[tool] = route
        return route

    def _hooks(self, name: str) -> Hooks:
        hooks = ((slot, getattr(watch.observer, name)) for slot, watch in enumerate(self.watches))
        return tuple(hook for hook in hooks if hook[1] is not getattr(Observer, name))
