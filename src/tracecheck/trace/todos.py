"""The to-do lists that coding agents keep through a tool."""

from typing import Any

from tracecheck.trace.events import Todo, TodoStatus

TODO_TOOLS = frozenset({"TodoWrite", "update_plan", "write_todos"})
_STATUSES: dict[Any, TodoStatus] = {"in_progress": "in_progress", "completed": "completed", "cancelled": "completed"}


def todos_in(args: Any) -> tuple[Todo, ...] | None:
    """The whole list from the parsed arguments of one of TODO_TOOLS, or None if they hold none."""
    items = args.get("todos", args.get("plan")) if type(args) is dict else None
    if type(items) is not list or not all(type(item) is dict for item in items):
        return None
    return tuple(
        Todo(
            str(item.get("content") or item.get("step") or item.get("description") or ""),
            _STATUSES.get(str(item.get("status")), "pending"),
        )
        for item in items
    )
