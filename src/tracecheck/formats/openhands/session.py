"""What both generations of OpenHands have in common: responses, one lasting shell, a task list and metrics."""

import re
from abc import ABC, abstractmethod
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.shared.launched import LaunchedCalls
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.todos import todos_of

_STILL_RUNNING = -1
_FOREGROUND = "the command in the foreground"
_MAY_CHANGE_FOLDER = re.compile(r"\b(?:cd|pushd|source)\b").search


class OpenHandsSession(ABC):
    """`ended` is None until something says how the latest step stopped."""

    def __init__(self, run: Recorder) -> None:
        self.run = run
        self.ended: bool | None = None
        self._response: Any = None
        self._launched = LaunchedCalls(run)
        self._folder: str | None = None
        self._has_moved = False

    @abstractmethod
    def event(self, at: Origin, event: Any) -> None: ...

    def close(self) -> None:
        self.run.close(self.ended)

    def is_new_response(self, response_id: Any) -> bool:
        """Each call of a response is an event of its own."""
        before, self._response = self._response, response_id
        return response_id is None or response_id != before

    def command_result(self, at: Origin, call: Call, output: Any, exit_code: Any, shell: Any) -> None:
        """A command that falls silent is left running, and a later call that types into it or waits may see it end."""
        run, shell = self.run, shell or {}
        command = dig(call.args, "command")
        is_input = dig(call.args, "is_input") in (True, "true") or command == ""
        if "is NOT executed" in (shell.get("suffix") or ""):
            run.result(at, call, output, False, denied=True)
        elif exit_code == _STILL_RUNNING and not is_input:
            self._launched.add(at, _FOREGROUND, call, output or "")
        elif exit_code is None or exit_code == _STILL_RUNNING:
            run.result_without_outcome(at, call, output)
        else:
            if is_input:
                self._launched.end(at, _FOREGROUND, exit_code == 0, output or "")
            run.result(at, call, output, exit_code == 0, denied=False)
        self._has_moved |= type(command) is not str or _MAY_CHANGE_FOLDER(command) is not None
        if type(folder := shell.get("working_dir")) is str and folder != self._folder:
            if not self._has_moved:
                self.starts_in(folder)
            self._folder = folder
            run.working_folder(at, folder, is_root=False)

    def stray_result(self, at: Origin, output: Any) -> None:
        self.run.aside(at, "a result", output)
        self.run.lacks("tool_calls", "an observation follows no action in this file", "Save all of the events.", at)

    def starts_in(self, folder: Any) -> None:
        if folder and type(folder) is str and "cwd" not in self.run.meta:
            self.run.add_meta({"cwd": folder})

    def follow_tasks(self, call: Call) -> None:
        """After a call that succeeded."""
        is_plan = call.tool == "task_tracker" and dig(call.args, "command") == "plan"
        if is_plan and (todos := todos_of(call.args.get("task_list"))) is not None:
            self.run.todos(call.at, todos)

    def totals(self, at: Origin, metrics: list[Any]) -> None:
        """Of each model that the run used."""
        counts = [usage_in(one.get("accumulated_token_usage")) for one in metrics]
        read, written, cached = (sum(count[index] or 0 for count in counts) or None for index in range(3))
        cost = sum(one.get("accumulated_cost") or 0 for one in metrics)
        if read or cost:
            self.run.totals(at, read, written, cached, cost or None)


def usage_in(usage: Any) -> tuple[int | None, int | None, int | None]:
    """In, out and cached. Older versions of LiteLLM leave what was written to a cache out of the prompt's count."""
    if type(usage) is not dict or (read := token_count(usage.get("prompt_tokens"))) is None:
        return None, None, None
    cached = usage.get("cache_read_tokens", dig(usage, "prompt_tokens_details", "cached_tokens"))
    cached = token_count(usage.get("cache_read_input_tokens") or cached)
    stored = token_count(usage.get("cache_creation_input_tokens") or usage.get("cache_write_tokens")) or 0
    return read + stored if read < (cached or 0) + stored else read, token_count(usage.get("completion_tokens")), cached
