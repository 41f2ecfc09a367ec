"""Copilot CLI's events. A saved session opens with `session.start`, and a printed one closes with `result`."""

from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.base import Reader
from tracecheck.formats.copilot import keys
from tracecheck.formats.copilot.calls import CopilotCalls
from tracecheck.formats.copilot.replies import CopilotReplies
from tracecheck.formats.shared.leftovers import account_quietly, spoken
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_NO_PROMPT = "the model replied before any message of the user"
_PART_OF_A_REPLY = frozenset({"assistant.message", "assistant.reasoning", "assistant.usage", "session.usage_record"})
_MODES = ("session.mode_changed", "session.permissions_changed")


class CopilotReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._session: _CopilotSession | None = None

    def read(self, at: Origin, record: Any) -> None:
        kind = record["type"]
        if kind in keys.BOOKKEEPING:
            self.file.account(at, record, keys.ENVELOPE)
        elif kind == "result":
            self.file.account(at, record, keys.RESULT)
            self._close(record["exitCode"] == 0)
        elif type(record.get("data")) is not dict:
            self.file.unread(at, kind, record)
        else:
            at, data = at.when(record.get("timestamp")), record["data"]
            if kind == "session.start":
                self.finish()
            if self._session is None:
                meta = {key: value for key in ("cwd", "branch", "repository") if (value := dig(data, "context", key))}
                self._session = _CopilotSession(self.file.open_run(at, data.get("sessionId"), meta))
                self._session.is_printed = kind != "session.start"
            if self._session.take(at, kind, data, record.get("agentId")):
                self._session.run.account(at, record, keys.ENVELOPE)
            else:
                self._session.run.unread(at, kind, record)

    def flush(self) -> None:
        if self._session is not None:
            self._session.replies.release()

    def finish(self) -> None:
        if self._session is not None and self._session.is_printed and not self._session.is_over:
            self.file.lacks_end_marker(self._session.run, "result")
        self._close(None)

    def _close(self, exited_well: bool | None) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close(exited_well)


class _CopilotSession:
    def __init__(self, run: Recorder) -> None:
        self.run = run
        self._calls = CopilotCalls(run)
        self.replies = CopilotReplies(run, self._calls)
        self.is_printed = self.is_over = self._has_prompt = False
        self._modes: dict[str, bool] = {}

    def take(self, at: Origin, kind: str, data: dict[str, Any], agent_id: Any) -> bool:
        """False for an event of an unknown type."""
        parent = data.get("parentToolCallId")
        if agent := self._calls.agent_of(agent_id, parent):
            at = at.by(agent)
        if kind not in _PART_OF_A_REPLY:
            self.replies.release()
        if (known := keys.STEPS.get(kind)) is None:
            return self._notice(at, kind, data, agent_id) or self._setting(at, kind, data)
        account_quietly(self.run, at.inside("/data"), data, known)
        self.is_over = False
        if kind == "user.message":
            self._user(at, data)
        elif kind == "tool.execution_complete":
            self._calls.complete(at, data)
        elif kind == "tool.execution_start":
            self._calls.note_step(agent_id, parent, is_call=True)
            self._calls.start(at, data)
        else:
            self._calls.note_step(agent_id, parent, is_call=False)
            if not self._has_prompt:
                self.run.lacks("user", _NO_PROMPT)
            self.run.aside(at, "a thought", data.get("reasoningText"))
            self.replies.message(at, data)
        return True

    def close(self, exited_well: bool | None) -> None:
        replies = self.replies
        replies.finish()
        self._calls.finish()
        if exited_well is False or replies.is_cut_short:
            self.run.close(ended=False)
        else:
            self.run.close(replies.has_answered if exited_well or self.is_over else None)

    def _user(self, at: Origin, data: dict[str, Any]) -> None:
        run, text = self.run, spoken(self.run, at, data["content"], "user")
        self._calls.record_unstarted(at.agent)
        source = data.get("source") or "user"
        if at.agent is not None or str(source).startswith("agent-"):
            run.aside(at, "another agent's message", text)
        elif source != "user" or data.get("isAutopilotContinuation"):
            run.system(at, text)
        else:
            run.user(at, text)
            run.aside(at, "an attachment", [dig(one, "text") for one in data.get("attachments") or ()])
            self._has_prompt, self.replies.has_answered = True, False

    def _notice(self, at: Origin, kind: str, data: dict[str, Any], agent_id: Any) -> bool:
        """Of something that happened."""
        run, calls, replies = self.run, self._calls, self.replies
        if kind in ("session.usage_record", "assistant.usage"):
            replies.usage(at, data.get("usage", data))
        elif kind == "assistant.reasoning":
            run.aside(at, "a thought", data.get("content"))
        elif kind in ("system.message", "system.notification"):
            if dig(data, "kind", "type") == "shell_completed":
                calls.shell_ended(at, data["kind"])
            run.system(at, spoken(run, at, data.get("content"), "system"))
        elif kind == "tool.user_requested":
            calls.person_requested(at, data)
        elif kind == "subagent.started":
            calls.subagent_started(agent_id, data)
        elif kind in ("subagent.completed", "subagent.failed"):
            calls.subagent_ended(data)
        elif kind == "session.compaction_complete":
            if data.get("success") is not False:
                run.compaction(at)
                run.aside(at, "a summary", data.get("summaryContent"))
        elif kind in ("abort", "session.error"):
            replies.is_cut_short |= at.agent is None and not replies.has_answered
        elif kind == "session.task_complete":
            replies.has_answered |= at.agent is None and data.get("success") is not False
        elif kind in ("session.shutdown", "session.idle"):
            self.is_over = True
            replies.shut_down(data)
        else:
            return kind == "assistant.turn_start"
        return True

    def _setting(self, at: Origin, kind: str, data: dict[str, Any]) -> bool:
        run = self.run
        if kind in _MODES:
            mode = data.get("newMode") or data.get("mode")
            self._modes[kind] = mode in ("autopilot", "allow-all") or data.get("allowAllPermissions") is True
            run.add_meta({"auto": any(self._modes.values())})
        elif kind not in ("session.start", "session.resume", "session.model_change", "session.context_changed"):
            return False
        elif at.agent is None:
            self.replies.model = data.get("selectedModel") or data.get("newModel") or self.replies.model
            if (cwd := data.get("cwd") or dig(data, "context", "cwd")) and cwd != run.meta.get("cwd"):
                run.add_meta({"cwd": cwd})
        return True
