"""The messages of one mini-swe-agent run."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.exit_codes import ok_by_header
from tracecheck.formats.messages.content import request_of, text_of
from tracecheck.formats.messages.usage import tokens_of
from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_FENCED = re.compile(r"```(?:mswea_bash_command|bash)[ \t\r]*\n(.*?)\n```", re.DOTALL).findall
_SUBMITS = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT").search
_TIMED_OUT = re.compile(r"The last command <command>").match


class MiniRun:
    def __init__(self, run: Recorder, model: str | None = None, status: Any = None) -> None:
        self.run = run
        self._model = model
        self._status = status
        self._unanswered: dict[Any, Call] = {}  # of the latest reply, by id or else by position
        self._reply_refused = False

    def message(self, at: Origin, message: Any) -> None:
        extra = message.get("extra") or {}
        # With the Responses API, replies and results are that API's objects, and have no role.
        role = message.get("role") or message.get("object") or message["type"]
        if role in ("assistant", "response"):
            self._reply(at, message, extra)
        elif role in ("tool", "function_call_output"):
            text = text_of(message.get("content", message.get("output")))
            self._result(at, message.get("tool_call_id", message.get("call_id")), text, extra)
        elif role == "user":
            self._user(at, text_of(message.get("content")), extra)
        elif role == "system":
            self.run.system(at, text_of(message.get("content")))
        elif role == "exit":
            self._exit(at, extra.get("exit_status") or self._status, extra.get("submission"))
        else:
            self.run.unread(at, role, message)

    def close(self) -> None:
        self.run.close(None if self._status is None else self._status == "Submitted")

    def _turn(self, at: Origin, text: str, response: Any) -> None:
        self.run.turn(at, text, dig(response, "model") or self._model, *tokens_of(dig(response, "usage")))

    def _reply(self, at: Origin, message: Any, extra: Any) -> None:
        text = text_of(
            message.get("content")
            or [item.get("content") for item in message.get("output") or () if item.get("type") == "message"]
        )
        self._turn(at, text, extra.get("response") or message)
        self._unanswered = {}
        if extra.get("actions"):
            for index, action in enumerate(extra["actions"]):
                args = {"command": action["command"]}
                self._call(at.inside(f"/extra/actions/{index}"), "bash", args, action.get("tool_call_id"))
        elif message.get("tool_calls"):
            for index, request in enumerate(map(request_of, message["tool_calls"])):
                self._call(at.inside(f"/tool_calls/{index}"), request.tool, request.args, request.id)
        elif "actions" not in extra and len(commands := _FENCED(text)) == 1:  # any other number is refused, not run
            self._call(at, "bash", {"command": commands[0].strip()}, None)
        self._reply_refused = not self._unanswered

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
        self.run.result(at, self._unanswered.pop(key, call_id), output, ok)

    def _user(self, at: Origin, text: str, extra: Any) -> None:
        interrupt = extra.get("interrupt_type")
        if interrupt == "FormatError":  # the reply was billed, but is kept only here
            self._turn(at, text_of(extra.get("model_response")), extra.get("response"))
            self.run.system(at, text)
        elif interrupt:
            self.run.user(at, text)
        elif not self._unanswered:
            (self.run.system if self._reply_refused else self.run.user)(at, text)
        elif "returncode" not in extra and ok_by_header(text) is None and self._is_submitting():
            self._exit(at, self._status or "Submitted", text)  # version 1 has no exit message
        else:
            self._result(at, None, text, extra)
        self._reply_refused = False

    def _is_submitting(self) -> bool:
        return any(_SUBMITS(call.args_text or "") for call in self._unanswered.values())

    def _exit(self, at: Origin, status: Any, submission: Any) -> None:
        """A submission takes the place of the results of the reply that made it."""
        self._status = status or ""
        if status == "Submitted":
            for call in self._unanswered.values():
                self.run.result(at, call, submission if _SUBMITS(call.args_text or "") else None, True)
        self._unanswered = {}
