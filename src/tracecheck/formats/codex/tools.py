"""The calls of one rollout, with those whose meaning goes beyond their own result."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import decoded, dig
from tracecheck.formats.codex.outputs import EXITED, read_output
from tracecheck.formats.codex.subagents import Threads
from tracecheck.formats.messages.parts import Answer, Request
from tracecheck.formats.shared.launched import LaunchedCalls
from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

SUBAGENT_TOOLS = frozenset({"spawn_agent", "spawn_agents_on_csv", "resume_agent", "send_input", "followup_task"})
POLLING_TOOLS = frozenset({"write_stdin", "wait"})
QUESTION_TOOL = "request_user_input"
_FOLLOWED = POLLING_TOOLS | {QUESTION_TOOL}


class Tools:
    """A command that outlives its first result has no outcome until its exit code is seen."""

    def __init__(self, run: Recorder, threads: Threads | None = None) -> None:
        self._run = run
        self._threads = threads
        self._followed: dict[Any, Call] = {}
        self._reported: dict[Any, bool] = {}
        self._declined: set[Any] = set()
        self._launched = LaunchedCalls(run)
        # For each session until a poll has seen it exit, the polls that wait for its outcome.
        self._typed_into: dict[str, list[Call]] = {}

    def call(self, at: Origin, request: Request, namespace: Any) -> None:
        run, tool = self._run, request.tool
        if namespace and (name := full_name(namespace, tool)) != tool:
            run.call(at, name, request.args, request.id, tool)
            return
        call = run.call(at, tool, request.args, request.id)
        if tool in _FOLLOWED:
            self._followed[request.id] = call
        elif tool in SUBAGENT_TOOLS:
            if self._threads is None:
                run.lacks_subagent()
            else:
                self._threads.call(at, tool, request.args, request.id)

    def hosted_call(self, at: Origin, request: Request, answer: Answer) -> None:
        """A tool that ran at the provider."""
        call = self._run.call(at, request.tool, request.args)
        if answer.is_running:
            self._run.launched(at, call, answer.output)
            return
        if answer.ok and answer.output is None:
            lacks_hosted_output(self._run)
        self._run.result(at, call, answer.output, answer.ok)

    def report(self, at: Origin, call_id: Any, ok: bool, output: str) -> None:
        """An outcome from an event, which comes apart from the result that the model saw."""
        if (session := self._launched.name_of(call_id)) is not None:
            self._exit(at, session, ok, output)
        elif self._run.is_open(call_id):
            self._reported[call_id] = ok

    def declined(self, at: Origin, call_id: Any) -> None:
        if self._run.is_open(call_id):
            self._declined.add(call_id)

    def result(self, at: Origin, call_id: Any, output: Any) -> None:
        self._answer(at, call_id, *read_output(output))

    def answer_from_script(
        self, at: Origin, call_id: Any, text: str | None, ok: bool | None, state: str | None
    ) -> None:
        """The model saw only what the script printed, so an output that it did not print is empty."""
        if ok is None and not state:
            self._followed.pop(call_id, None)
            self._run.result_without_outcome(at, call_id, text or "")
        else:
            self._answer(at, call_id, text or "", ok, state)

    def _answer(self, at: Origin, call_id: Any, text: str | None, ok: bool | None, session: str | None) -> None:
        if self._threads is not None:
            self._threads.result(at, call_id, text)
        if self._reported:
            reported = self._reported.pop(call_id, None)
            ok = reported if ok is None else ok
        if self._followed and (call := self._followed.pop(call_id, None)) is not None:
            if call.tool in POLLING_TOOLS:
                self._polled(at, call, text, ok, session)
                return
            self._run.result(at, call, text, ok)
            for label in chosen_labels(text):
                self._run.user(at, label, by_button=True)
        elif session and ok is None:
            self._typed_into[session] = []
            self._launched.add(at, session, call_id, text or "")
        elif call_id in self._declined:
            self._declined.remove(call_id)
            self._run.result(at, call_id, text, False, denied=True)
        else:
            self._run.result(at, call_id, text, ok, denied=False if session == EXITED else None)

    def _polled(self, at: Origin, poll: Call, text: str | None, ok: bool | None, state: str | None) -> None:
        """An exit code belongs to the command and not to the poll that fetched it, so a failure counts once.

        A poll that only reads is over when it returns. What one types has no outcome while the process runs.
        """
        session = polled_session(poll)
        if state and dig(poll.args, "chars"):
            self._run.launched(at, poll, text)
            self._typed_into.setdefault(session, []).append(poll)
            return
        if state:
            ok = True
        elif state == EXITED and session in self._typed_into:
            self._exit(at, session, bool(ok), text or "")
            del self._typed_into[session]
            ok = True
        self._run.result(at, poll, text, ok)

    def _exit(self, at: Origin, session: str, ok: bool, last_output: str) -> None:
        self._launched.end(at, session, ok, last_output)
        typed = self._typed_into.get(session, [])
        while typed:
            self._run.result(at, typed.pop(0), None, True)


def full_name(namespace: Any, tool: str) -> str:
    """Only an MCP server's namespace is part of a tool's name. Some versions end it with the separator."""
    if type(namespace) is not str or not namespace.startswith("mcp__") or tool.startswith("mcp__"):
        return tool
    return f"{namespace.removesuffix('__')}__{tool}"


def declared(tools: Any, namespace: Any = None) -> Iterator[str]:
    for tool in tools if type(tools) is list else ():
        name = dig(tool, "name") or dig(tool, "type")
        if dig(tool, "tools"):
            yield from declared(tool["tools"], name)
        elif type(name) is str:
            yield full_name(namespace or tool.get("namespace"), name)


def polled_session(poll: Call) -> str:
    return f"cell {dig(poll.args, 'cell_id')}" if poll.tool == "wait" else str(dig(poll.args, "session_id"))


def chosen_labels(output: Any) -> list[str]:
    """The person's answers to `request_user_input`."""
    answers = dig(decoded(output), "answers")
    chosen = [dig(answer, "answers") for answer in answers.values()] if type(answers) is dict else []
    return ["\n".join(map(str, labels)) for labels in chosen if labels and type(labels) is list]


def lacks_hosted_output(run: Recorder) -> None:
    reason = "Codex does not record what a tool that the provider ran, such as web search, returned"
    run.lacks("tool_outputs", reason, 'Run Codex with web_search = "disabled".')
