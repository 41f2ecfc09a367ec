"""One run of a rollout. Its `response_item` records are what the model saw, and its events mostly mirror them."""

import re
from typing import Any

from tracecheck.formats.codex.outputs import reported_outcome
from tracecheck.formats.codex.responses import Responses
from tracecheck.formats.codex.tools import Tools
from tracecheck.formats.messages.content import call_in, parts_of, text_of
from tracecheck.formats.messages.parts import Answer, Request, said
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|turn_aborted|user_shell_command"
    r"|user_action|skill|subagent_notification|recommended_plugins)>)"
).match
_QUIET_ITEMS = frozenset({"ghost_snapshot", "compaction", "compaction_summary", "context_compaction", "other"})
_OUTCOME_EVENTS = frozenset({"exec_command_end", "patch_apply_end", "mcp_tool_call_end"})
_QUIET_EVENTS = frozenset(
    {
        "context_compacted",
        "entered_review_mode",
        "error",
        "exited_review_mode",
        "guardian_assessment",
        "item_started",
        "plan_update",
        "session_configured",
        "stream_error",
        "turn_diff",
        "undo_completed",
        "view_image_tool_call",
        "warning",
    }
)
_QUIET_EVENT_FAMILIES = (
    "agent_",
    "collab_",
    "dynamic_tool_call_",
    "exec_",
    "image_generation_",
    "mcp_",
    "patch_apply_",
    "sub_agent_",
    "thread_",
    "web_search_",
)


class Rollout:
    def __init__(self, run: Recorder, is_subagent: bool) -> None:
        self.run = run
        self._responses = Responses(run)
        self._tools = Tools(run)
        self._prompt = run.system if is_subagent else run.user
        self._prompt_event: Any = None
        self._unconfirmed_prompts: list[tuple[Origin, str]] = []
        self._marks_turns = False
        self._ended: bool | None = None
        if is_subagent:
            run.lacks("user", "a subagent's rollout holds the prompts of its parent, not of the user")

    def item(self, at: Origin, item: dict[str, Any]) -> None:
        kind = item["type"]
        responses = self._responses
        if kind == "message" and item["role"] != "assistant":
            self._input_message(at, item)
            return
        if self._unconfirmed_prompts and kind not in _QUIET_ITEMS:
            self._accept_prompts()
        if kind.endswith("_output"):
            output = item["output"] if "output" in item else item.get("tools")
            responses.result(self._tools.result, at, item.get("call_id"), output)
        elif kind == "reasoning":
            responses.item(at)
        elif kind == "message":
            responses.text(at, said(parts_of(item.get("content"))))
        elif kind.endswith("_call") or "call_id" in item:
            self._call(at, call_in(kind, item))
        elif kind == "agent_message":  # from another agent
            responses.then(self.run.system, at, said(parts_of(item.get("content"))))
        elif kind not in _QUIET_ITEMS:
            self.run.unread(at, kind, item)

    def event(self, at: Origin, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind == "token_count":
            if info := event.get("info"):
                if self._unconfirmed_prompts:
                    self._accept_prompts()
                self._responses.tokens(at, info)
        elif kind == "item_completed":
            item = event["item"]
            if item.get("type") == "UserMessage":
                self._user_event(at, kind, said(parts_of(item.get("content"))))
            elif "status" in item:
                self._outcome(at, item.get("id"), item)
        elif kind == "user_message":
            text = text_of(event["message"])
            if event.get("kind") in (None, "plain"):
                self._user_event(at, kind, text)
        elif kind in ("task_started", "turn_started", "task_complete", "turn_complete"):
            self._responses.flush()
            self._marks_turns = True
            self._ended = kind.endswith("complete") and not event.get("error")
        elif kind == "turn_aborted":
            self._responses.flush()
            self._ended = False
        elif kind in _OUTCOME_EVENTS:
            self._outcome(at, event.get("call_id"), event)
        elif not kind.startswith(_QUIET_EVENT_FAMILIES) and kind not in _QUIET_EVENTS:
            self.run.unread(at, kind, event)

    def context(self, context: dict[str, Any]) -> None:
        self._responses.flush()
        if type(context.get("model")) is str:
            self._responses.model = context["model"]
        if type(context.get("cwd")) is str:
            self.run.add_meta({"cwd": context["cwd"]})
        if "approval_policy" in context:
            self.run.add_meta({"auto": context["approval_policy"] == "never"})

    def compaction(self, at: Origin) -> None:
        self._responses.flush()
        self.run.compaction(at)

    def close(self) -> None:
        if self._unconfirmed_prompts:
            self._accept_prompts()
        self._responses.flush()
        self._tools.close()
        self.run.close(self._ended)

    def _call(self, at: Origin, parts: tuple[Request] | tuple[Request, Answer]) -> None:
        request = parts[0]
        if type(request.tool) is not str:
            raise MalformedError('a call\'s "name" must be a string')
        self._responses.item(at, True)
        if len(parts) == 1:
            self._responses.then(self._tools.call, at, request.tool, request.args, request.id)
        else:
            self._responses.ahead(self._tools.hosted_call, at, *parts)

    def _outcome(self, at: Origin, call_id: Any, event: dict[str, Any]) -> None:
        ok = reported_outcome(event)
        if ok is not None:
            output = text_of(event.get("aggregated_output"))
            self._responses.then(self._tools.report, at, call_id, ok, output)

    def _input_message(self, at: Origin, message: dict[str, Any]) -> None:
        """Only events tell the user's words from injected ones for certain, so these serve where a run has none."""
        text = said(parts_of(message.get("content")))
        if message["role"] != "user" or _INJECTED(text):
            self._responses.then(self.run.system, at, text)
        elif self._prompt_event is None:
            self._unconfirmed_prompts.append((at, text))

    def _user_event(self, at: Origin, kind: str, text: str) -> None:
        """A prompt can be announced by both kinds of event."""
        self._unconfirmed_prompts.clear()
        self._responses.flush()
        earlier = self._prompt_event
        if earlier is None or earlier[0] == kind or earlier[1:] != (text, self.run.turns):
            self._prompt_event = (kind, text, self.run.turns)
            self._user(at, text)

    def _accept_prompts(self) -> None:
        self._responses.flush()
        for prompt in self._unconfirmed_prompts:
            self._prompt(*prompt)
        self._unconfirmed_prompts.clear()
        if not self._marks_turns:
            self._ended = None

    def _user(self, at: Origin, text: str) -> None:
        self._prompt(at, text)
        self._ended = False if self._marks_turns else None
