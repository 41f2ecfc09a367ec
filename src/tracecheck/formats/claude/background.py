"""Calls that Claude Code only launched, and the later records that say how they ended."""

import re
from typing import Any

from tracecheck._util.values import dig, first
from tracecheck.trace import outcome
from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_AGENT_LAUNCHED = re.compile(r"Async agent launched successfully[^\n]*\nagentId: (\w+)").match
_TAG = re.compile(r"<(task[-_]id|tool-use-id|status|exit_code)>([\w-]+)</")
_OUTCOMES = {"completed": True, "failed": False, "killed": False, "stopped": False}
POLLS = frozenset({"TaskOutput", "BashOutput", "AgentOutputTool"})
STOPS = frozenset({"TaskStop", "KillShell", "KillBash"})


def launched_task(output: Any, detail: Any) -> Any:
    """The id of the task, if this result only says that one was launched."""
    if type(detail) is dict and ("backgroundTaskId" in detail or "status" in detail):
        if detail.get("backgroundTaskId"):
            return detail["backgroundTaskId"]
        if detail.get("status") in ("async_launched", "remote_launched"):
            return first(detail, "agentId", "taskId") or ""
    found = _AGENT_LAUNCHED(output) if type(output) is str else None
    return found[1] if found else outcome.launched_task(output)


class Background:
    def __init__(self, run: Recorder) -> None:
        self._run = run
        self._calls: dict[Any, Call] = {}  # by the id of the task

    def launch(self, at: Origin, call_id: Any, output: Any, task: Any) -> None:
        if (call := self._run.launched(at, call_id, output)) is not None:
            self._calls[task or call_id] = call

    def update(self, at: Origin, task: Any, status: Any, exit_code: Any = None, output: Any = None) -> None:
        if status in _OUTCOMES and (call := self._calls.pop(task, None)) is not None:
            self._run.result(at, call, output, _OUTCOMES[status] and exit_code in (None, 0, "0"))

    def read_notice(self, at: Origin, text: str) -> None:
        tags = _tags_in(text)
        self.update(at, first(tags, "task-id", "task_id"), tags.get("status"), tags.get("exit_code"))

    def read_poll(self, at: Origin, tool: str, args: Any, output: Any, detail: Any) -> None:
        task = first(args, "task_id", "bash_id", "shell_id", "agentId") if type(args) is dict else None
        state = dig(detail, "task") or detail
        if tool in STOPS:
            self.update(at, task, "stopped")
        elif type(state) is dict:
            self.update(at, task, state.get("status"), state.get("exitCode"), output)
        elif type(output) is str:
            tags = _tags_in(output)
            self.update(at, task, tags.get("status"), tags.get("exit_code"), output)


def _tags_in(text: str) -> dict[str, str]:
    """The first of each name."""
    return dict(reversed(_TAG.findall(text, 0, 1000)))
