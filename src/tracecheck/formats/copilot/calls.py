"""The calls of one Copilot CLI session, and the subagents that they start."""

from typing import Any

from tracecheck._util.values import dig, first
from tracecheck.formats.copilot import tools
from tracecheck.formats.shared.launched import LaunchedCalls
from tracecheck.formats.shared.leftovers import returned
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import expect
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.todos import todos_of

_TASK = "task"
_NO_REPLY = "a call is recorded, but not the reply that made it"


class CopilotCalls:
    """A call is recorded when it starts, since a hook may have changed what the model asked for."""

    def __init__(self, run: Recorder) -> None:
        self._run = run
        self._requests: dict[Any, tuple[Origin, dict[str, Any]]] = {}
        self._open: dict[Any, Call] = {}
        self._by_person: set[Any] = set()
        self._launched = LaunchedCalls(run)
        # A subagent's events carry its own id, or that of the call that started it, or both.
        self._subagents: dict[Any, _StartedAgent] = {}

    def agent_of(self, agent_id: Any, parent_call: Any) -> str | None:
        if agent_id is None and parent_call is None:
            return None
        subagent = self._subagents.get(parent_call) or self._subagents.get(agent_id)
        return subagent.name if subagent else UNNAMED_AGENT

    def note_step(self, agent_id: Any, parent_call: Any, *, is_call: bool) -> None:
        if subagent := self._subagents.get(parent_call) or self._subagents.get(agent_id):
            subagent.is_shown = True
            subagent.calls += is_call

    def subagent_started(self, agent_id: Any, data: dict[str, Any]) -> None:
        self._record_request(data["toolCallId"])
        subagent = self._subagents[data["toolCallId"]] = _StartedAgent(data.get("agentName"))
        if agent_id is not None:
            self._subagents[agent_id] = subagent

    def subagent_ended(self, data: dict[str, Any]) -> None:
        subagent = self._subagents.get(data.get("toolCallId"))
        if (data.get("totalToolCalls") or 0) > (subagent.calls if subagent else 0):
            self._run.lacks_subagent()

    def request(self, at: Origin, request: dict[str, Any]) -> None:
        call_id = request["toolCallId"]
        self._record_request(call_id)
        self._requests[call_id] = (at, request)

    def person_requested(self, at: Origin, data: dict[str, Any]) -> None:
        """A command that the person typed after `!` is not the agent's."""
        self._by_person.add(data["toolCallId"])
        self._run.aside(at, "the user's own command", data.get("arguments"))

    def start(self, at: Origin, data: dict[str, Any]) -> None:
        call_id = data["toolCallId"]
        if call_id in self._by_person:
            return
        _, request = self._requests.pop(call_id, (at, None))
        if request is None:
            self._run.lacks("model_calls", _NO_REPLY)
        self._record(at, {**(request or {}), **data})

    def record_unstarted(self, agent: str | None) -> None:
        for call_id, (at, _) in list(self._requests.items()):
            if at.agent == agent:
                self._record_request(call_id)

    def complete(self, at: Origin, data: dict[str, Any]) -> None:
        run, call_id, ok = self._run, data["toolCallId"], data["success"]
        expect(ok, bool, "success")
        said = dig(data, "result", "content") if ok else dig(data, "error", "message") or dig(data, "result", "content")
        output = None if said is None else returned(run, at, said)
        if call_id in self._by_person or data.get("isUserRequested"):
            run.aside(at, "the output of the user's own command", output)
            return
        self._record_request(call_id)
        call = self._open.pop(call_id, None)
        if call is None or not ok:
            is_denied = not ok and tools.never_ran(dig(data, "error", "code"), output or "")
            run.result(at, call or call_id, output, ok, denied=is_denied or None)
            if (subagent := self._subagents.get(call_id)) and subagent.is_only_asked_for:
                del self._subagents[call_id]
        elif call.tool in tools.SHELLS:
            self._command_returned(at, call, output or "", dig(data, "shellExecution", "exitCode"))
        else:
            self._returned(at, call, output)

    def shell_ended(self, at: Origin, notice: dict[str, Any]) -> None:
        if type(code := notice.get("exitCode")) is int:
            self._launched.end(at, str(notice.get("shellId")), code == 0)

    def finish(self) -> None:
        for call_id in list(self._requests):
            self._record_request(call_id)
        if not all(subagent.is_shown for subagent in self._subagents.values()):
            self._run.lacks_subagent()

    def _record_request(self, call_id: Any) -> None:
        if call_id in self._requests:
            self._record(*self._requests.pop(call_id))

    def _record(self, at: Origin, data: dict[str, Any]) -> None:
        tool, call_id = first(data, "toolName", "name"), data["toolCallId"]
        args = tools.arguments_of(tool, data.get("arguments", {}))
        alias = tools.ALIASES.get(tool) or data.get("mcpToolName")
        call = self._open[call_id] = self._run.call(at, tool, args, call_id, alias)
        if tool == _TASK:
            self._subagents.setdefault(call_id, _StartedAgent(dig(call.args, "agent_type"), is_only_asked_for=True))

    def _command_returned(self, at: Origin, call: Call, output: str, stated_code: Any) -> None:
        code = stated_code if type(stated_code) is int else tools.exit_code(output)
        if code is not None:
            self._run.result(at, call, output, code == 0, denied=False)
        elif shell := tools.running_shell(output):
            self._launched.add(at, shell, call, output)
        else:
            self._run.result_without_outcome(at, call, output)

    def _returned(self, at: Origin, call: Call, output: str | None) -> None:
        if output and call.tool in tools.SHELL_READERS and (code := tools.exit_code(output)) is not None:
            self._launched.end(at, str(dig(call.args, "shellId") or dig(call.args, "sessionId")), code == 0, output)
        self._run.result(at, call, output, True)
        is_own_list = call.tool == "update_todo" and at.agent is None
        if is_own_list and (todos := todos_of(dig(call.args, "todos"))) is not None:
            self._run.todos(at, todos)
        if output and (answer := tools.persons_answer(call.tool, output)):
            self._run.user(at, *answer)


class _StartedAgent:
    def __init__(self, name: Any, *, is_only_asked_for: bool = False) -> None:
        self.name: str = name if name and type(name) is str else UNNAMED_AGENT
        self.is_only_asked_for = is_only_asked_for
        self.is_shown = False
        self.calls = 0
