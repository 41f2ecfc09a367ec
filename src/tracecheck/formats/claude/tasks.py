"""The to-do list that TaskCreate and TaskUpdate edit one item at a time."""

import re
from typing import Any

from tracecheck.trace.events import TODO_STATUSES, Todo

TASK_TOOLS = frozenset({"TaskCreate", "TaskUpdate"})
_CREATED = re.compile(r"Task #(\w+)").match


class TaskList:
    def __init__(self) -> None:
        self._items: dict[str, Todo] = {}
        self._created = 0

    def apply(self, tool: str, args: Any, output: str, detail: Any) -> tuple[Todo, ...] | None:
        """The whole list after a call that succeeded, or None if the call changed nothing."""
        detail = detail if type(detail) is dict else {}
        if type(args) is not dict or detail.get("success") is False:
            return None
        if tool == "TaskCreate":
            self._created += 1
            self._items[self._new_id(output, detail.get("task"))] = Todo(str(args.get("subject") or ""), "pending")
        else:
            self._update(str(args.get("taskId")), args.get("subject"), args.get("status"))
        return tuple(self._items.values())

    def _new_id(self, output: str, task: Any) -> str:
        if type(task) is dict and "id" in task:
            return str(task["id"])
        named = _CREATED(output)
        return named[1] if named else str(self._created)

    def _update(self, task_id: str, subject: Any, status: Any) -> None:
        if status == "deleted":
            self._items.pop(task_id, None)
            return
        # A list can outlive a session, so the task may have been created in another file.
        before = self._items.get(task_id, Todo(f"Task #{task_id}", "pending"))
        self._items[task_id] = Todo(str(subject or before.text), status if status in TODO_STATUSES else before.status)
