"""One run of a rollout. Its `response_item` records are what the model saw, and its events mostly mirror them."""

import re
from typing import Any

from tracecheck.formats.base import expect, text_of
from tracecheck.formats.codex.outputs import reported_outcome
from tracecheck.formats.codex.responses import Reject, Responses
from tracecheck.formats.codex.tools import Tools
from tracecheck.trace.events import MalformedError
from tracecheck.trace.run import Run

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
_NOT_ARGUMENTS = frozenset({"type", "id", "call_id", "name", "status", "result"})


class Session:
    def __init__(self, run: Run, reject: Reject, is_subagent: bool) -> None:
        self.run = run
        self._responses = Responses(run, reject)
        self._tools = Tools(run)
        self._prompt = run.system if is_subagent else run.user
        self._prompt_event: Any = None
        self._unconfirmed_prompts: list[tuple[int, str, str]] = []
        self._marks_turns = False
        self._ended: bool | None = None
        if is_subagent:
            run.hide("user", "a subagent's rollout holds the prompts of its parent, not of the user")

    def item(self, line: int, pointer: str, item: dict[str, Any]) -> None:
        kind = item["type"]
        responses = self._responses
        if kind == "message" and item["role"] != "assistant":
            self._input_message(line, pointer, item)
            return
        if self._unconfirmed_prompts and kind not in _QUIET_ITEMS:
            self._accept_prompts()
        if kind == "function_call":
            self._call(line, pointer, item["name"], item.get("arguments"), item.get("call_id"))
        elif kind.endswith("_output"):
            output = item["output"] if "output" in item else item.get("tools")
            responses.result(self._tools.result, line, pointer, item.get("call_id"), output)
        elif kind == "reasoning":
            responses.item(line, pointer)
        elif kind == "message":
            responses.text(line, pointer, text_of(item.get("content")))
        elif kind == "custom_tool_call":
            text = item.get("input")
            self._call(line, pointer, item["name"], None if text is None else {"input": text}, item.get("call_id"))
        elif kind.endswith("_call") or "call_id" in item:
            self._other_call(line, pointer, kind, item)
        elif kind == "agent_message":  # from another agent
            responses.then(self.run.system, line, pointer, text_of(item.get("content")))
        elif kind not in _QUIET_ITEMS:
            self.skip(kind)

    def event(self, line: int, pointer: str, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind == "token_count":
            if info := event.get("info"):
                if self._unconfirmed_prompts:
                    self._accept_prompts()
                self._responses.tokens(line, pointer, info)
        elif kind == "item_completed":
            item = event["item"]
            if item.get("type") == "UserMessage":
                self._user_event(line, pointer, kind, text_of(item.get("content")))
            elif "status" in item:
                self._outcome(line, pointer, item.get("id"), item)
        elif kind == "user_message":
            text = text_of(event["message"])
            if event.get("kind") in (None, "plain"):
                self._user_event(line, pointer, kind, text)
        elif kind in ("task_started", "turn_started", "task_complete", "turn_complete"):
            self._responses.flush()
            self._marks_turns = True
            self._ended = kind.endswith("complete") and not event.get("error")
        elif kind == "turn_aborted":
            self._responses.flush()
            self._ended = False
        elif kind in _OUTCOME_EVENTS:
            self._outcome(line, pointer, event.get("call_id"), event)
        elif not kind.startswith(_QUIET_EVENT_FAMILIES) and kind not in _QUIET_EVENTS:
            self.skip(kind)

    def context(self, context: dict[str, Any]) -> None:
        self._responses.flush()
        if type(context.get("model")) is str:
            self._responses.model = context["model"]
        if type(context.get("cwd")) is str:
            self.run.meta["cwd"] = context["cwd"]
        if "approval_policy" in context:
            self.run.meta["auto"] = context["approval_policy"] == "never"

    def compaction(self, line: int, pointer: str) -> None:
        self._responses.flush()
        self.run.compaction(line, pointer)

    def skip(self, kind: Any) -> None:
        if kind not in self.run.trace.options.ignore_types:
            self.run.trace.skip(kind)

    def close(self) -> None:
        if self._unconfirmed_prompts:
            self._accept_prompts()
        self._responses.flush()
        self._tools.close()
        self.run.close(self._ended)

    def _call(self, line: int, pointer: str, tool: Any, args: Any, call_id: Any) -> None:
        if type(tool) is not str:
            raise MalformedError('a call\'s "name" must be a string')
        self._responses.item(line, pointer, True)
        self._responses.then(self._tools.call, line, pointer, tool, args, call_id)

    def _other_call(self, line: int, pointer: str, kind: str, item: dict[str, Any]) -> None:
        expect(item.get("name"), str, "name")
        tool = item.get("name") or kind.removesuffix("_call")
        args = item.get("arguments", item.get("action"))
        if args is None:
            args = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS} or None
        if item.get("call_id") or kind in ("local_shell_call", "tool_search_call"):
            self._call(line, pointer, tool, args, item.get("call_id") or item.get("id"))
        else:
            # An image is recorded with its result while its status still says "generating".
            status = "completed" if item.get("result") else item.get("status")
            self._responses.item(line, pointer, True)
            self._responses.ahead(self._tools.hosted_call, line, pointer, tool, args, status)

    def _outcome(self, line: int, pointer: str, call_id: Any, event: dict[str, Any]) -> None:
        ok = reported_outcome(event)
        if ok is not None:
            output = text_of(event.get("aggregated_output"))
            self._responses.then(self._tools.report, line, pointer, call_id, ok, output)

    def _input_message(self, line: int, pointer: str, message: dict[str, Any]) -> None:
        """Only events tell the user's words from injected ones for certain, so these serve where a run has none."""
        text = text_of(message.get("content"))
        if message["role"] != "user" or _INJECTED(text):
            self._responses.then(self.run.system, line, pointer, text)
        elif self._prompt_event is None:
            self._unconfirmed_prompts.append((line, pointer, text))

    def _user_event(self, line: int, pointer: str, kind: str, text: str) -> None:
        """A prompt can be announced by both kinds of event."""
        self._unconfirmed_prompts.clear()
        self._responses.flush()
        earlier = self._prompt_event
        if earlier is None or earlier[0] == kind or earlier[1:] != (text, self.run.model_calls):
            self._prompt_event = (kind, text, self.run.model_calls)
            self._user(line, pointer, text)

    def _accept_prompts(self) -> None:
        self._responses.flush()
        for prompt in self._unconfirmed_prompts:
            self._prompt(*prompt)
        self._unconfirmed_prompts.clear()
        if not self._marks_turns:
            self._ended = None

    def _user(self, line: int, pointer: str, text: str) -> None:
        self._prompt(line, pointer, text)
        self._ended = False if self._marks_turns else None
