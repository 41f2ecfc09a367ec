"""The output of `gemini --output-format stream-json`."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.base import Reader
from tracecheck.formats.gemini import keys
from tracecheck.formats.gemini.parts import typed_text
from tracecheck.formats.gemini.tools import SHELL, answer, background_process, ran_subagent, says_it_failed
from tracecheck.formats.shared.launched import LaunchedCalls
from tracecheck.formats.shared.leftovers import returned, spoken
from tracecheck.trace.events import Call
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

NO_EXIT_CODES = "a Gemini CLI stream gives no exit code for a command that printed something, so it counts as a success"
_ONLY_DISPLAYED = "a Gemini CLI stream holds only what a tool displayed, and one displayed nothing"
_SILENT_FAILURE = re.compile(r"Command (?:exited with code: -?[1-9]|terminated by signal|failed: )").match


class GeminiStreamReader(Reader):
    """Responses have no id. One starts with the first text or call after a result or a user message."""

    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._stream: _Stream | None = None

    def read(self, at: Origin, record: Any) -> None:
        kind, at = record["type"], at.when(record.get("timestamp"))
        known = keys.STREAM_EVENTS.get(kind)
        if known is None or (kind == "message" and record["role"] not in ("user", "assistant")):
            self.file.unread(at, kind, record)
            return
        if kind == "init":
            self.finish()
        stream = self._stream
        if stream is None:
            if kind == "error":
                if not known.covers(record):
                    self.file.unread(at, kind, record)
                return
            stream = self._stream = _Stream(self.file.open_run(at, record.get("session_id")), record.get("model"))
        stream.run.account(at, record, known)
        if kind != "result":
            stream.event(at, kind, record)
            return
        stream.release()
        stream.run.totals(at, *_totals(record.get("stats") or {}), dig(record, "stats", "cached"))
        self._stream = None
        stream.run.close(ended=record.get("status") != "error" and not stream.was_stopped)

    def finish(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.release()
            self.file.lacks_end_marker(stream.run, "result")
            stream.run.close(ended=False)


class _Stream:
    def __init__(self, run: Recorder, model: Any) -> None:
        self.run = run
        self.was_stopped = False
        self._model = model
        self._start: Origin | None = None
        self._deltas: list[str] = []
        self._requests: list[tuple[Origin, str, Any, Any]] = []
        self._calls: dict[Any, list[Call]] = {}
        self._launched = LaunchedCalls(run)

    def event(self, at: Origin, kind: str, record: Any) -> None:
        run = self.run
        if kind == "tool_use":
            self._requests.append((at, record["tool_name"], record.get("parameters"), record.get("tool_id")))
            self._start = self._start or at
        elif kind == "tool_result":
            self.release()
            self._tool_result(at, record)
        elif kind == "error":
            text = spoken(run, at, record.get("message"))
            self.was_stopped |= record.get("severity") == "error" or text.startswith("Loop detected")
        elif kind == "message" and record["role"] == "assistant":
            self._deltas.append(spoken(run, at, record.get("content"), "assistant"))
            self._start = self._start or at
            self.was_stopped = False
        elif kind == "message":
            self.release()
            run.user(at, typed_text(run, at, spoken(run, at, record.get("content"), "user")))

    def release(self) -> None:
        if self._start is None:
            return
        start, text, requests = self._start, "".join(self._deltas), self._requests
        self._start, self._deltas, self._requests = None, [], []
        self.run.turn(start, text, self._model)
        for request in requests:
            call = self.run.call(*request)
            self._calls.setdefault(call.id, []).append(call)
            if ran_subagent(call.tool, None):
                self.run.lacks_subagent()

    def _tool_result(self, at: Origin, record: Any) -> None:
        run, call_id, error = self.run, record.get("tool_id"), record.get("error")
        output = returned(run, at, record.get("output") or dig(error, "message")) or None
        ok = not error and record.get("status") != "error"
        if call_id not in self._calls:
            run.result(at, call_id, output, ok)
            return
        call, *others = self._calls.pop(call_id)
        if others:
            self._calls[call_id] = others
        if ok and call.tool == SHELL and output:
            ok = not _SILENT_FAILURE(output)
            if ok and not says_it_failed(SHELL, output) and not background_process(SHELL, output):
                run.file.warn(at.line, NO_EXIT_CODES)
        elif call.tool == SHELL and record.get("output") == "":
            output = output or ""
        elif ok and output is None:
            run.lacks("tool_outputs", _ONLY_DISPLAYED, run.file.conventions.remedy)
        if ran_subagent(call.tool, output):
            run.lacks_subagent()
        answer(run, self._launched, at, call, output, ok)


def _totals(stats: Any) -> tuple[int | None, int | None]:
    """`output_tokens` leaves out thinking, which the total includes. A failed run reports zeros."""
    read, total = token_count(stats.get("input_tokens")), token_count(stats.get("total_tokens"))
    if not read:
        return None, None
    return read, total - read if total and total >= read else token_count(stats.get("output_tokens"))
