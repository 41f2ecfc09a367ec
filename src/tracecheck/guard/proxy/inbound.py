"""From the server: results are recorded, and get the guard's texts for the model. Nothing is held back."""

from typing import Any

from tracecheck._util.values import dig
from tracecheck.guard.proxy.calls import GuardedCalls, ProxiedCall
from tracecheck.guard.proxy.pending import Pending
from tracecheck.guard.proxy.replies import with_notes
from tracecheck.guard.proxy.results import CallEnding, ending_in
from tracecheck.guard.proxy.splicing import DECODER, JsonPath, as_bytes, as_text

Body = dict[str, Any]
_TASK_NEWS = ("notifications/tasks", "notifications/tasks/status")


class Inbound:
    def __init__(self, calls: GuardedCalls, pending: Pending) -> None:
        self._calls = calls
        self._pending = pending
        # A task's result may be sent many times, and there is no telling which the model is shown.
        self._notes_by_task: dict[str, list[str]] = {}

    def route(self, line: bytes) -> bytes:
        text = original = as_text(line)
        try:
            parsed = DECODER.decode(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            return line
        is_batch = type(parsed) is list
        for index, body in enumerate(parsed if is_batch else [parsed]):
            if type(body) is dict:
                text = self._follow(text, (index,) if is_batch else (), body)
        return line if text is original else as_bytes(text)

    def _follow(self, text: str, path: JsonPath, body: Body) -> str:
        if body.get("method") in _TASK_NEWS:
            return self._follow_task(text, (*path, "params"), body.get("params"))
        request = self._pending.take(body.get("id")) if body.get("method") is None else None
        if request is None:
            return text
        if request.call is not None:
            return self._follow_call(text, path, body, request.call)
        if request.method == "tasks/result" and request.task is not None:
            return self._end_task(text, path, body, request.task, ending_in(body))
        if request.method in ("tasks/get", "tasks/cancel"):
            return self._follow_task(text, (*path, "result"), body.get("result"))
        return text

    def _follow_call(self, text: str, path: JsonPath, response: Body, call: ProxiedCall) -> str:
        result = response.get("result")
        kind = dig(result, "resultType")
        if kind == "input_required":
            self._pending.pause(call, dig(result, "requestState"))
            return text
        handle: JsonPath = ("result",) if kind == "task" else ("result", "task")
        if type(task := dig(response, *handle, "taskId")) is str and (kind == "task" or not dig(result, "content")):
            self._pending.add_task(task, call)
            return self._follow_task(text, (*path, *handle), dig(response, *handle))
        notes = self._calls.end(call, ending_in(response))
        return self._told(text, path, response, call, notes) if notes else text

    def _follow_task(self, text: str, path: JsonPath, state: Any) -> str:
        """Up to 2025-11-25 a task's state lacks the result, which `tasks/result` brings."""
        task, status = dig(state, "taskId"), dig(state, "status")
        if type(task) is not str or status not in ("completed", "failed", "cancelled"):
            return text
        if state.get("result") is not None or state.get("error") is not None:
            return self._end_task(text, path, state, task, ending_in(state))
        if status == "completed":
            return text
        ending = CallEnding(state.get("statusMessage") or "", False) if status == "failed" else CallEnding()
        return self._end_task(text, path, state, task, ending)

    def _end_task(self, text: str, path: JsonPath, holder: Body, task: str, ending: CallEnding) -> str:
        if (call := self._pending.take_task(task)) is None:
            notes = self._notes_by_task.get(task)
            return (with_notes(text, path, holder, notes) if notes else None) or text
        if not (notes := self._calls.end(call, ending)):
            return text
        self._notes_by_task[task] = notes
        return self._told(text, path, holder, call, notes)

    def _told(self, text: str, path: JsonPath, holder: Body, call: ProxiedCall, notes: list[str]) -> str:
        if (told := with_notes(text, path, holder, notes)) is None:
            self._calls.put_off(call, notes)
        return told or text
