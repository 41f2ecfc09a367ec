"""The calls of one rollout, with those whose meaning goes beyond their own result."""

from typing import Any, NamedTuple

from tracecheck.formats.codex.outputs import EXITED, read_output
from tracecheck.formats.messages.parts import Answer, Request
from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

SUBAGENTS_ELSEWHERE = "a subagent's steps are in a rollout of its own, and are not checked with this run"
_NEVER_EXITED = "a command was still running when the rollout stopped, so it counts as a call with no result"
_SCRIPT_TOOLS = frozenset({"exec", "js_repl"})


class _Process(NamedTuple):
    line: int
    call_id: Any
    first_output: str


class Tools:
    """A command that outlives its first result stays open until its exit code is seen."""

    def __init__(self, run: Recorder) -> None:
        self._run = run
        self._polls: dict[Any, Call] = {}
        self._reported: dict[Any, bool] = {}
        self._processes: dict[str, _Process] = {}
        self._session_of: dict[Any, str] = {}

    def call(self, at: Origin, tool: str, args: Any, call_id: Any) -> None:
        call = self._run.call(at, tool, args, call_id)
        if tool in _SCRIPT_TOOLS:
            self._run.lacks("tool_calls", "in Codex's code mode, tools are called from inside a script")
        elif tool == "spawn_agent":
            self._run.file.warn(at.line, SUBAGENTS_ELSEWHERE)
        elif tool == "write_stdin":
            self._polls[call_id] = call

    def hosted_call(self, at: Origin, request: Request, answer: Answer) -> None:
        """A tool that ran at the provider."""
        self._run.result(at, self._run.call(at, request.tool, request.args), answer.output, answer.ok)

    def report(self, at: Origin, call_id: Any, ok: bool, output: str) -> None:
        """An outcome from an event, which comes apart from the result that the model saw."""
        if call_id in self._session_of:
            self._exit(at, self._processes[self._session_of[call_id]], output, ok)
        elif self._run.is_open(call_id):
            self._reported[call_id] = ok

    def result(self, at: Origin, call_id: Any, output: Any) -> None:
        text, ok, session = read_output(output)
        if self._reported:
            reported = self._reported.pop(call_id, None)
            ok = reported if ok is None else ok
        if self._polls and call_id in self._polls:
            self._polled(at, self._polls.pop(call_id), text, ok, session)
        elif session and ok is None and self._run.is_open(call_id):
            if reused := self._processes.get(session):
                self._session_of.pop(reused.call_id, None)
            self._processes[session] = _Process(at.line, call_id, text or "")
            self._session_of[call_id] = session
        else:
            self._run.result(at, call_id, text, ok)

    def close(self) -> None:
        for session in self._session_of.values():
            self._run.file.warn(self._processes[session].line, _NEVER_EXITED)
            self._run.lacks("tool_outputs", "a command never exited, so what it printed is not read")

    def _polled(self, at: Origin, poll: Call, text: str | None, ok: bool | None, state: str | None) -> None:
        """An exit code belongs to the command and not to the poll that fetched it, so a failure counts once."""
        session = str(poll.args.get("session_id")) if type(poll.args) is dict else ""
        if state:
            ok = True
        elif state == EXITED and session in self._processes:
            self._exit(at, self._processes.pop(session), text or "", bool(ok))
            ok = True
        self._run.result(at, poll, text, ok)

    def _exit(self, at: Origin, process: _Process, last_output: str, ok: bool) -> None:
        if self._session_of.pop(process.call_id, None) is not None:
            first = "" if last_output.startswith(process.first_output) else process.first_output
            self._run.result(at, process.call_id, first + last_output, ok)
