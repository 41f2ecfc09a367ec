"""The messages of one mini-swe-agent run."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.messages.content import THOUGHT, request_of, text_of
from tracecheck.formats.messages.parts import Request
from tracecheck.formats.messages.stops import is_cut_short, is_for_calls
from tracecheck.formats.messages.usage import cached_in, cost_in, tokens_of
from tracecheck.formats.shared.exit_codes import ok_by_header
from tracecheck.formats.shared.leftovers import account_quietly, returned, spoken, thoughts_in
from tracecheck.formats.swe_agent import keys
from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_FENCED = re.compile(r"```(?:mswea_bash_command|bash)[ \t\r]*\n(.*?)\n```", re.DOTALL).findall
_SUBMITS = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT").search
_NO_COMMAND = "a command's result follows a reply in which no command was found"
_RECORD_ACTIONS = "Record with mini-swe-agent 2, which saves each reply's actions."
_TIMED_OUT = re.compile(r"The last command <command>").match
# The agent's own words before the person's, if any follow.
_INTERRUPTION = re.compile(
    r"Commands? not executed\. "
    r"(?:The user rejected your commands? with the following message: |Switching to human mode)"
    r"|Interrupted by user: |The user added a new task: |(?:Temporary interruption caught|Switched to human mode)\."
).match


class MiniRun:
    def __init__(self, run: Recorder, model: str | None = None, status: Any = None, cost: Any = None) -> None:
        self.run = run
        self._model = model
        self._status = status
        self._cost = cost
        self._unanswered: dict[Any, Call] = {}  # of the latest reply, by id or else by position
        self._reply_refused = self._is_cut_short = False

    def message(self, at: Origin, message: Any) -> None:
        extra = message.get("extra") or {}
        # With the Responses API, replies and results are that API's objects, and have no role.
        role = message.get("role") or message.get("object") or message["type"]
        run, at = self.run, at.when(extra.get("timestamp", message.get("timestamp")))
        if role in ("assistant", "response"):
            account_quietly(run, at, message, keys.MINI_REPLY)
            self._reply(at, message, extra)
            return
        if role not in ("tool", "function_call_output", "user", "system", "exit"):
            run.unread(at, role, message)
            return
        account_quietly(run, at, message, keys.MINI_MESSAGE)
        content = message.get("content", message.get("output"))
        text = returned(run, at, content)
        if role == "user":
            self._user(at, text, extra)
        elif role == "system":
            run.system(at, text)
        elif role == "exit":
            self._exit(at, extra.get("exit_status") or self._status, extra.get("submission", text))
        else:
            self._result(at, message.get("tool_call_id", message.get("call_id")), text, extra)

    def close(self) -> None:
        if self._cost:
            self.run.totals(self.run.last, None, None, None, self._cost)
        if self._status is None:
            self.run.close(False if self._is_cut_short else None)
        else:
            self.run.close(self._status == "Submitted")

    def _turn(self, at: Origin, text: str, response: Any, extra: Any) -> None:
        model, usage = dig(response, "model") or self._model, dig(response, "usage")
        self.run.turn(at, text, model, *tokens_of(usage), cached_in(usage), extra.get("cost") or cost_in(usage))

    def _reply(self, at: Origin, message: Any, extra: Any) -> None:
        run, items = self.run, message.get("output") or ()
        said = [item.get("content") for item in items if item.get("type") == "message"]
        spoken(run, at, [item for item in items if item.get("type") not in ("message", "function_call")])
        text = spoken(run, at, [message.get("content"), *said] if said else message.get("content"), "assistant")
        self._turn(at, text, extra.get("response") or message, extra)
        run.aside(at, THOUGHT, thoughts_in(message))
        self._unanswered = {}
        actions = extra.get("actions") or ()
        for index, action in enumerate(actions):
            args = {"command": action["command"]}
            self._call(at.inside(f"/extra/actions/{index}"), "bash", args, action.get("tool_call_id"))
        taken = {action.get("tool_call_id") for action in actions}
        requests = _requests_in(at, message)
        for inner, request in requests[len(actions) :] if None in taken else requests:
            if request.id is None or request.id not in taken:
                self._call(inner, request.tool, request.args, request.id)
        # Any other number of fenced commands is refused, not run.
        if not requests and "actions" not in extra and len(commands := _FENCED(text)) == 1:
            self._call(at, "bash", {"command": commands[0].strip()}, None)
        self._reply_refused = not self._unanswered
        reason = dig(extra, "response", "choices", 0, "finish_reason") or message.get("status")
        self._is_cut_short = is_cut_short(reason)
        if self._reply_refused and is_for_calls(reason):
            run.stopped_for_no_call(at)

    def _call(self, at: Origin, tool: str, args: Any, call_id: Any) -> None:
        call = self.run.call(at, tool, args, call_id)
        self._unanswered[call.index if call_id is None or call_id in self._unanswered else call_id] = call

    def _result(self, at: Origin, call_id: Any, text: str, extra: Any) -> None:
        code = extra.get("returncode")
        ok = code == 0 if code is not None else False if _TIMED_OUT(text) else ok_by_header(text)
        output = (
            "\n".join(filter(None, [extra["raw_output"], extra.get("exception_info")]))
            if "raw_output" in extra
            else text
        )
        key = next(iter(self._unanswered), None) if call_id is None else call_id
        self.run.result(at, self._unanswered.pop(key, call_id), output, ok, denied=False)

    def _user(self, at: Origin, text: str, extra: Any) -> None:
        interrupt = extra.get("interrupt_type")
        if interrupt == "FormatError":  # the reply was billed, but is kept only here
            self._turn(at, text_of(extra.get("model_response")), extra.get("response"), extra)
            self.run.system(at, text)
        elif framing := _INTERRUPTION(text):
            self._interrupted(at, framing[0], text[framing.end() :])
        elif interrupt:
            self.run.user(at, text)
        elif not self._unanswered:
            if "returncode" in extra or ok_by_header(text) is not None:
                self.run.lacks("tool_calls", _NO_COMMAND, _RECORD_ACTIONS, at)
            (self.run.system if self._reply_refused else self.run.user)(at, text)
        elif "returncode" not in extra and ok_by_header(text) is None and self._is_submitting():
            self._exit(at, self._status or "Submitted", text)  # version 1 has no exit message
        else:
            self._result(at, None, text, extra)
        self._reply_refused = False

    def _interrupted(self, at: Origin, framing: str, words: str) -> None:
        if framing.startswith("Command"):
            for call in self._unanswered.values():
                self.run.result(at, call, framing + words, False)
            self._unanswered = {}
        if words:
            self.run.user(at, words)
        else:
            self.run.system(at, framing)

    def _is_submitting(self) -> bool:
        return any(_SUBMITS(call.args_text or "") for call in self._unanswered.values())

    def _exit(self, at: Origin, status: Any, submission: Any) -> None:
        """A submission takes the place of the results of the reply that made it."""
        self._status = status or ""
        if status == "Submitted":
            for call in self._unanswered.values():
                self.run.result(at, call, submission if _SUBMITS(call.args_text or "") else None, True)
        self._unanswered = {}


def _requests_in(at: Origin, reply: Any) -> list[tuple[Origin, Request]]:
    requests = [(inner, request_of(call)) for inner, call in at.each("/tool_calls", reply.get("tool_calls") or [])]
    for inner, item in at.each("/output", reply.get("output") or []):
        if item.get("type") == "function_call":
            requests.append((inner, request_of(item)))
    return requests
