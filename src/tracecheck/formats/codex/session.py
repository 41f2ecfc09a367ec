"""One run of a rollout. Its `response_item` records are what the model saw, and its events mostly mirror them."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.codex import keys
from tracecheck.formats.codex.code_mode.calls import SCRIPT_TOOLS, ScriptCalls
from tracecheck.formats.codex.code_mode.records import record_in
from tracecheck.formats.codex.mirrors import CALL_EVENTS, Mirrors
from tracecheck.formats.codex.outputs import reported_outcome
from tracecheck.formats.codex.responses import Responses
from tracecheck.formats.codex.subagents import Threads
from tracecheck.formats.codex.tools import Tools, declared, full_name
from tracecheck.formats.messages.content import THOUGHT, call_in, text_of
from tracecheck.formats.shared.leftovers import account_quietly, returned, spoken
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|turn_aborted|user_shell_command"
    r"|user_action|skill|subagent_notification|recommended_plugins|hook_prompt)[> ])"
).match
_CELL_TOOLS = SCRIPT_TOOLS | {"wait"}
_INJECTED_TEXT = "injected text"
_USER_INPUTS = frozenset({"text", "image", "local_image", "audio", "local_audio", "skill", "mention"})
_TURN_EVENTS = frozenset({"task_started", "turn_started", "task_complete", "turn_complete", "turn_aborted"})
_REPLY_EVENTS = frozenset({"agent_message", "AgentMessage"})
_TEXT_EVENTS = _REPLY_EVENTS | {"agent_reasoning", "agent_reasoning_raw_content", "Reasoning", "Plan", "HookPrompt"}
_OUTCOME_EVENTS = frozenset({"exec_command_end", "patch_apply_end", "mcp_tool_call_end", "dynamic_tool_call_response"})
_THREAD_EVENTS = frozenset({"sub_agent_activity", "SubAgentActivity"})
# A review is the work of a subagent too.
_REVIEW_EVENTS = frozenset({"entered_review_mode", "EnteredReviewMode"})
_QUIET_EVENTS = _THREAD_EVENTS.union(
    _REVIEW_EVENTS,
    ("context_compacted", "ContextCompaction", "exited_review_mode", "ExitedReviewMode", "Sleep", "Extension"),
    ("error", "stream_error", "warning", "guardian_assessment", "guardian_warning", "deprecation_notice"),
    ("plan_update", "session_configured", "turn_diff", "undo_started", "undo_completed", "shutdown_complete"),
    ("thread_goal_updated", "thread_name_updated", "thread_rolled_back", "thread_settings_applied"),
    ("mcp_startup_update", "mcp_startup_complete", "agent_reasoning_section_break", "model_reroute"),
)


class Rollout:
    def __init__(self, run: Recorder, thread_id: Any, is_subagent: bool) -> None:
        self.run = run
        self._responses = Responses(run)
        self._threads = Threads(run, thread_id)
        self._tools = Tools(run, self._threads)
        self._scripts = ScriptCalls(run, self._threads)
        self._open_scripts: set[Any] = set()
        self._mirrors = Mirrors(run)
        self._prompt = run.system if is_subagent else run.user
        self._prompt_event: Any = None
        self._unconfirmed_prompts: list[tuple[Origin, str]] = []
        self._instructions: dict[str, Any] = {}
        self._marks_turns = self._is_cut_short = False
        self._ended: bool | None = None
        if is_subagent:
            reason = "a subagent's rollout holds the prompts of its parent, not of the user"
            run.lacks("user", reason, "Check the parent's rollout for these rules.")

    def header(self, at: Origin, header: dict[str, Any]) -> None:
        account_quietly(self.run, at, header, keys.HEADER)
        self._note_instructions(at, header, "instructions", "base_instructions")
        if tools := header.get("dynamic_tools"):
            self.run.offers(at, declared(tools))

    def item(self, at: Origin, item: dict[str, Any]) -> None:
        kind, run = item["type"], self.run
        if kind == "message" and item["role"] != "assistant":
            self._input_message(at, item)
            return
        if self._unconfirmed_prompts and kind not in keys.QUIET_ITEMS:
            self._accept_prompts()
        if kind.endswith("_output"):
            self._output(at, item)
        elif kind == "reasoning":
            run.account(at, item, keys.REASONING)
            self._responses.item(at)
            for key in ("summary", "content"):
                if item.get(key):
                    run.aside(at, THOUGHT, self._text(at, item[key]))
        elif kind == "message":
            run.account(at, item, keys.MESSAGE)
            self._mirrors.has_text_item = True
            self._is_cut_short = item.get("status") in ("incomplete", "in_progress")
            if self._marks_turns:  # a copy that is made as the turn ends has the answer, but not yet the mark
                self._ended = item.get("phase") == "final_answer" or self._ended
            self._responses.text(at, self._text(at, item.get("content"), "assistant"))
        elif kind.endswith("_call") or "call_id" in item:
            self._call(at, kind, item)
        elif kind == "agent_message":
            self.message_from_agent(at, item)
        elif kind == "additional_tools":
            run.account(at, item, keys.DECLARATION)
            run.offers(at, declared(item.get("tools")))
        elif kind in keys.QUIET_ITEMS:
            run.account(at, item, keys.QUIET_ITEMS[kind])
        else:
            run.unread(at, kind, item)

    def message_from_agent(self, at: Origin, message: dict[str, Any]) -> None:
        self.run.account(at, message, keys.MESSAGE)
        self._responses.then(self.run.system, at, self._text(at, message.get("content")))

    def event(self, at: Origin, event: dict[str, Any]) -> None:
        kind, run = event["type"], self.run
        if kind == "token_count":
            account_quietly(run, at, event, keys.TOKEN_COUNT)
            if info := event.get("info"):
                if self._unconfirmed_prompts:
                    self._accept_prompts()
                self._responses.tokens(at, info)
        elif kind in ("item_completed", "item_started"):
            run.account(at, event, keys.ITEM_EVENT)
            item = event["item"]
            if item.get("type") != "UserMessage":
                self._mirror(at, item, item.get("id"), kind == "item_completed")
            elif kind == "item_completed":
                self._user_event(at, kind, self._typed(at, item))
        elif kind == "user_message":
            run.account(at, event, keys.USER_EVENT)
            text = spoken(run, at, event["message"])
            if event.get("kind") in (None, "plain"):
                self._user_event(at, kind, text)
        elif kind in _TURN_EVENTS:
            account_quietly(run, at, event, keys.TURN_EVENT)
            self._threads.note_turn(event)
            self._responses.flush()
            self._marks_turns |= kind != "turn_aborted"
            self._ended = kind.endswith("complete") and not event.get("error")
        else:
            self._mirror(at, event, event.get("call_id"), kind in _OUTCOME_EVENTS)

    def context(self, at: Origin, context: dict[str, Any]) -> None:
        self._responses.flush()
        self._threads.note_turn(context)
        if type(context.get("model")) is str:
            self._responses.model = context["model"]
        if type(context.get("cwd")) is str:
            self.run.add_meta({"cwd": context["cwd"]})
        if "approval_policy" in context:
            self.run.add_meta({"auto": context["approval_policy"] == "never"})
        account_quietly(self.run, at, context, keys.CONTEXT)
        self._note_instructions(at, context, "user_instructions", "developer_instructions")

    def compaction(self, at: Origin, summary: dict[str, Any]) -> None:
        self._responses.flush()
        self.run.compaction(at)
        account_quietly(self.run, at.inside("/payload"), summary, keys.COMPACTED)
        self.run.aside(at, "a summary", summary.get("message"))

    def close(self) -> None:
        if self._unconfirmed_prompts:
            self._accept_prompts()
        self._responses.flush()
        self._scripts.close()
        self._mirrors.close()
        self._threads.close()
        self.run.close(False if self._is_cut_short else self._ended)

    def _text(self, at: Origin, content: Any, role: str | None = None) -> str:
        return spoken(self.run, at, _without_ciphertext(content), role)

    def _note_instructions(self, at: Origin, holder: dict[str, Any], *names: str) -> None:
        """Each turn repeats them."""
        for name in names:
            if (text := holder.get(name)) and text != self._instructions.get(name):
                self._instructions[name] = text
                self.run.aside(at, _INJECTED_TEXT, text)

    def _call(self, at: Origin, kind: str, item: dict[str, Any]) -> None:
        parts = call_in(kind, item)
        request = parts[0]
        if type(request.tool) is not str:
            raise MalformedError('a call\'s "name" must be a string')
        self.run.account(at, item, keys.CALLS.get(kind, keys.OTHER_CALL))
        self._mirrors.call_item(kind, request.id)
        self._responses.item(at, True)
        self._is_cut_short = False
        self._ended = False if self._ended and self._marks_turns else self._ended
        if len(parts) == 1:
            self._responses.then(self._tools.call, at, request, item.get("namespace"))
            if request.tool in _CELL_TOOLS and full_name(item.get("namespace"), request.tool) == request.tool:
                self._responses.then(self._scripts.call, at, request.tool, request.args, request.id)
                if request.tool in SCRIPT_TOOLS:
                    self._open_scripts.add(request.id)
        else:
            self._responses.ahead(self._tools.hosted_call, at, *parts)

    def _output(self, at: Origin, item: dict[str, Any]) -> None:
        self.run.account(at, item, keys.OUTPUT)
        output = item.get("output")
        if type(output) is list:
            output = returned(self.run, at, _without_ciphertext(output))
        elif "output" not in item and (output := item.get("tools")):
            self.run.offers(at, declared(output))
        self._open_scripts.discard(item.get("call_id"))
        self._responses.result(self._scripts.output, at, item.get("call_id"), output)
        self._responses.result(self._tools.result, at, item.get("call_id"), output)

    def _mirror(self, at: Origin, event: dict[str, Any], call_id: Any, is_over: bool) -> None:
        """An event, or the item in one, that should only repeat a response item or be bookkeeping."""
        kind, run = event.get("type"), self.run
        if kind in _TEXT_EVENTS:
            account_quietly(run, at, event, keys.TEXT_EVENT)
            if kind in _REPLY_EVENTS:
                self._mirrors.text_event(at)
            elif kind == "agent_reasoning_raw_content" or event.get("raw_content"):
                run.aside(at, THOUGHT, event.get("raw_content") or event.get("text"))
        elif kind in CALL_EVENTS:
            account_quietly(run, at, event, keys.CALL_EVENT)
            if event.get("source") != "user_shell":
                if self._is_of_script(call_id) and (is_over or kind == "view_image_tool_call"):
                    self._script_record(at, event, call_id)
                self._mirrors.call_event(at, kind, call_id)
        elif kind in _QUIET_EVENTS:
            account_quietly(run, at, event, keys.ASSESSMENT if kind == "guardian_assessment" else keys.QUIET_EVENT)
            self._is_cut_short |= kind == "error"
            if kind in _THREAD_EVENTS:
                self._responses.then(self._threads.activity, at, event)
            elif kind in _REVIEW_EVENTS:
                run.lacks_subagent()
        else:
            run.unread(at, kind, event)
        if is_over and (ok := reported_outcome(event)) is not None:
            self._responses.then(self._tools.report, at, call_id, ok, text_of(event.get("aggregated_output")))
            if event.get("status") == "declined":
                self._responses.then(self._tools.declined, at, call_id)

    def _is_of_script(self, call_id: Any) -> bool:
        """Codex gives a script's calls ids of their own, and may record them after the script has ended."""
        return bool(self._open_scripts or str(call_id).startswith("exec-")) and not self._mirrors.knows(call_id)

    def _script_record(self, at: Origin, event: dict[str, Any], call_id: Any) -> None:
        if (record := record_in(event)) is not None:
            self._mirrors.call_item(event["type"], call_id)
            self._responses.then(self._scripts.record, at, record)

    def _input_message(self, at: Origin, message: dict[str, Any]) -> None:
        """Only events tell the user's words from injected ones for certain, so these serve where a run has none."""
        self.run.account(at, message, keys.MESSAGE)
        text = self._text(at, message.get("content"), "user")
        source = dig(message, "internal_chat_message_metadata_passthrough", "content_item_metadata", 0, "provenance")
        if message["role"] != "user" or INJECTED(text) or dig(source, "type") in ("harness", "tool"):
            self._responses.then(self.run.system, at, text)
        else:
            self._unconfirmed_prompts.append((at, text))

    def _typed(self, at: Origin, item: dict[str, Any]) -> str:
        self.run.account(at, item, keys.USER_ITEM)
        texts = []
        for inner, block in at.each("/item/content", item.get("content") or []):
            if block["type"] in _USER_INPUTS:
                self.run.account(inner, block, keys.USER_INPUT)
                texts.append(block.get("text"))
            else:
                texts.append(spoken(self.run, inner, block, "user"))
        return text_of(texts)

    def _user_event(self, at: Origin, kind: str, text: str) -> None:
        """A prompt can be announced by both kinds of event."""
        self._set_prompts_aside(text)
        self._responses.flush()
        earlier = self._prompt_event
        if earlier is None or earlier[0] == kind or earlier[1:] != (text, self.run.turns):
            self._prompt_event = (kind, text, self.run.turns)
            self._prompt(at, text)
            self._ended = False if self._marks_turns else None

    def _accept_prompts(self) -> None:
        if self._prompt_event is not None:
            self._set_prompts_aside(self._prompt_event[1])
            return
        self._responses.flush()
        for prompt in self._unconfirmed_prompts:
            self._prompt(*prompt)
        self._unconfirmed_prompts.clear()
        if not self._marks_turns:
            self._ended = None

    def _set_prompts_aside(self, typed: str) -> None:
        for at, text in self._unconfirmed_prompts:
            if text != typed:
                self.run.aside(at, _INJECTED_TEXT, text)
        self._unconfirmed_prompts.clear()


def _without_ciphertext(content: Any) -> Any:
    if type(content) is not list:
        return content
    return [block for block in content if type(block) is not dict or block.get("type") != "encrypted_content"]
