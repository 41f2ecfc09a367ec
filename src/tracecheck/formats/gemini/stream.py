"""The output of `gemini --output-format stream-json`."""

import re
from typing import Any

from tracecheck.formats.base import Reader, text_of
from tracecheck.formats.common import answer, dig
from tracecheck.trace.events import Call
from tracecheck.trace.file import Trace
from tracecheck.trace.run import Run, token_count
from tracecheck.trace.todos import TODO_TOOLS

NO_EXIT_CODES = "a Gemini CLI stream gives no exit code for a command that printed something, so it counts as a success"
_EVENTS = frozenset({"init", "message", "tool_use", "tool_result", "result"})
_SILENT_FAILURE = re.compile(r"Command (?:exited with code: -?[1-9]|terminated by signal|cancelled by user)").match


class GeminiStreamReader(Reader):
    """Responses have no id. One starts with the first text or call after a result or a user message."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._run: Run | None = None
        self._model: str | None = None
        self._start: tuple[int, str] | None = None
        self._deltas: list[str] = []
        self._calls: list[tuple[int, str, str, Any, Any]] = []
        self._watched: dict[Any, Call] = {}

    def read(self, line: int, pointer: str, record: Any) -> None:
        kind = record["type"]
        if kind not in _EVENTS:
            if kind != "error" and kind not in self.trace.options.ignore_types:
                self.trace.skip(kind)
            return
        if kind == "init":
            self.finish()
            self._model = record.get("model")
        run = self._run
        if run is None:
            run = self._run = self.trace.open_run(line, pointer, record.get("session_id"))
        if kind == "tool_use":
            self._calls.append((line, pointer, record["tool_name"], record.get("parameters"), record.get("tool_id")))
            self._start = self._start or (line, pointer)
        elif kind == "message" and record["role"] != "user":
            self._deltas.append(text_of(record.get("content")))
            self._start = self._start or (line, pointer)
        else:
            self._release(run)
            if kind == "tool_result":
                self._tool_result(run, line, pointer, record)
            elif kind == "message":
                run.user(line, pointer, text_of(record.get("content")))
            elif kind == "result":
                run.state_totals(line, pointer, *_totals(record.get("stats") or {}))
                self._close(run, ended=record.get("status") != "error")

    def finish(self) -> None:
        if self._run is not None:
            self._release(self._run)
            self._close(self._run, ended=False)

    def _close(self, run: Run, ended: bool) -> None:
        self._run = None
        self._watched.clear()
        run.close(ended)

    def _release(self, run: Run) -> None:
        if self._start is None:
            return
        start, text, calls = self._start, "".join(self._deltas), self._calls
        self._start, self._deltas, self._calls = None, [], []
        run.model(*start, text, self._model)
        for details in calls:
            call = run.call(*details)
            if call.tool == "run_shell_command" or call.tool in TODO_TOOLS:
                self._watched[call.id] = call

    def _tool_result(self, run: Run, line: int, pointer: str, record: Any) -> None:
        call_id, error = record.get("tool_id"), record.get("error")
        output = record.get("output") or dig(error, "message")  # an empty one only means that nothing was displayed
        ok = not error and record.get("status") != "error"
        call = self._watched.pop(call_id, None)
        if call is None:
            run.result(line, pointer, call_id, output, ok)
            return
        if ok and output and call.tool == "run_shell_command":
            ok = not _SILENT_FAILURE(output)
            if ok:
                self.trace.warn(line, NO_EXIT_CODES)
        answer(call, line, pointer, output, ok)


def _totals(stats: Any) -> tuple[int | None, int | None]:
    """`output_tokens` leaves out thinking, which the total includes. A failed run reports zeros."""
    read, total = token_count(stats.get("input_tokens")), token_count(stats.get("total_tokens"))
    if not read:
        return None, None
    return read, total - read if total and total >= read else token_count(stats.get("output_tokens"))
