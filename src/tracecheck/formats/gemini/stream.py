"""The output of `gemini --output-format stream-json`."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.base import Reader
from tracecheck.formats.messages.content import text_of
from tracecheck.trace.malformed import token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder, TraceFile

NO_EXIT_CODES = "a Gemini CLI stream gives no exit code for a command that printed something, so it counts as a success"
_EVENTS = frozenset({"init", "message", "tool_use", "tool_result", "result"})
_SILENT_FAILURE = re.compile(r"Command (?:exited with code: -?[1-9]|terminated by signal|cancelled by user)").match


class GeminiStreamReader(Reader):
    """Responses have no id. One starts with the first text or call after a result or a user message."""

    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._run: Recorder | None = None
        self._model: str | None = None
        self._start: Origin | None = None
        self._deltas: list[str] = []
        self._calls: list[tuple[Origin, str, Any, Any]] = []
        self._commands: set[Any] = set()

    def read(self, at: Origin, record: Any) -> None:
        kind = record["type"]
        if kind not in _EVENTS:
            if kind != "error":
                self.file.unread(at, kind, record)
            return
        if kind == "init":
            self.finish()
            self._model = record.get("model")
        run = self._run
        if run is None:
            run = self._run = self.file.open_run(at, record.get("session_id"))
        if kind == "tool_use":
            self._calls.append((at, record["tool_name"], record.get("parameters"), record.get("tool_id")))
            self._start = self._start or at
        elif kind == "message" and record["role"] != "user":
            self._deltas.append(text_of(record.get("content")))
            self._start = self._start or at
        else:
            self._release(run)
            if kind == "tool_result":
                self._tool_result(run, at, record)
            elif kind == "message":
                run.user(at, text_of(record.get("content")))
            elif kind == "result":
                run.totals(at, *_totals(record.get("stats") or {}))
                self._close(run, ended=record.get("status") != "error")

    def finish(self) -> None:
        if self._run is not None:
            self._release(self._run)
            self._close(self._run, ended=False)

    def _close(self, run: Recorder, ended: bool) -> None:
        self._run = None
        self._commands.clear()
        run.close(ended)

    def _release(self, run: Recorder) -> None:
        if self._start is None:
            return
        start, text, calls = self._start, "".join(self._deltas), self._calls
        self._start, self._deltas, self._calls = None, [], []
        run.turn(start, text, self._model)
        for details in calls:
            call = run.call(*details)
            if call.tool == "run_shell_command":
                self._commands.add(call.id)

    def _tool_result(self, run: Recorder, at: Origin, record: Any) -> None:
        call_id, error = record.get("tool_id"), record.get("error")
        output = record.get("output") or dig(error, "message")  # an empty one only means that nothing was displayed
        ok = not error and record.get("status") != "error"
        is_command = call_id in self._commands
        self._commands.discard(call_id)
        if ok and output and is_command:
            ok = not _SILENT_FAILURE(output)
            if ok:
                self.file.warn(at.line, NO_EXIT_CODES)
        run.result(at, call_id, output, ok)


def _totals(stats: Any) -> tuple[int | None, int | None]:
    """`output_tokens` leaves out thinking, which the total includes. A failed run reports zeros."""
    read, total = token_count(stats.get("input_tokens")), token_count(stats.get("total_tokens"))
    if not read:
        return None, None
    return read, total - read if total and total >= read else token_count(stats.get("output_tokens"))
