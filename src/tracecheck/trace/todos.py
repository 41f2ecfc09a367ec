"""The to-do lists that coding agents keep through a tool."""

from typing import Any

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import first
from tracecheck.trace.events import TODO_STATUSES, Call, Todo, TodoStatus

_WHOLE_LIST_TOOLS = frozenset({"TodoWrite", "update_plan", "write_todos"})
TODO_TOOLS = _WHOLE_LIST_TOOLS | {"TaskCreate", "TaskUpdate"}
_BOX = lazy_pattern(r"(?m)^[ \t]*(?:(?:[-*+]|\d+\.)[ \t]*)?\[([ xX~-])\][ \t]+(\S.*)")
_STATUSES: dict[str, TodoStatus] = {
    **dict.fromkeys(("x", "X", "done", "completed", "cancelled"), "completed"),
    **dict.fromkeys(("-", "~", "in_progress"), "in_progress"),
}
_CREATED = lazy_pattern(r"Task #(\w+)")


class TodoList:
    def __init__(self, agent: str | None = None) -> None:
        """`agent` is set if the whole run is a subagent's."""
        self._agent = agent
        self._tasks: dict[str, Todo] = {}
        self._created = 0

    def after(self, call: Call, output: Any, detail: Any) -> tuple[Todo, ...] | None:
        """The whole list after a successful call of one of TODO_TOOLS, or None if it changed nothing."""
        args = call.args
        detail = detail if type(detail) is dict else {}
        if type(args) is not dict or detail.get("success") is False:
            return None
        if call.tool in _WHOLE_LIST_TOOLS:  # with these, a subagent keeps a list of its own
            return todos_of(args.get("todos", args.get("plan"))) if call.at.agent == self._agent else None
        if call.tool == "TaskCreate":
            self._created += 1
            self._tasks[self._new_id(output, detail.get("task"))] = Todo(str(args.get("subject") or ""), "pending")
        else:
            self._update(str(args.get("taskId")), args.get("subject"), args.get("status"))
        return tuple(self._tasks.values())

    def _new_id(self, output: Any, task: Any) -> str:
        if type(task) is dict and "id" in task:
            return str(task["id"])
        named = _CREATED.match(output) if type(output) is str else None
        return named[1] if named else str(self._created)

    def _update(self, task_id: str, subject: Any, status: Any) -> None:
        if status == "deleted":
            self._tasks.pop(task_id, None)
            return
        # A list can outlive a session, so the task may have been created in another file.
        before = self._tasks.get(task_id, Todo(f"Task #{task_id}", "pending"))
        self._tasks[task_id] = Todo(str(subject or before.text), status if status in TODO_STATUSES else before.status)


def todos_of(items: Any) -> tuple[Todo, ...] | None:
    """A whole list: objects with a status, or Markdown checkboxes. None if it is neither."""
    if type(items) is str:
        pairs = [(text.rstrip(), mark) for mark, text in _BOX.findall(items)]
        if items.strip() and not pairs:
            return None
    elif type(items) is list and all(type(item) is dict for item in items):
        pairs = [(first(item, "content", "step", "title", "description") or "", item.get("status")) for item in items]
    else:
        return None
    return tuple(Todo(str(text), _STATUSES.get(str(status), "pending")) for text, status in pairs)
