"""GitHub Copilot CLI's hooks. Its own get camelCase and no event name, and Claude Code's get that agent's names."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tracecheck._util.values import dig, first, parse_json, same_json
from tracecheck.formats.copilot.tools import ALIASES, DENIALS, exit_code
from tracecheck.formats.messages.content import text_of
from tracecheck.guard.hooks.agents.claude import OCCASIONS
from tracecheck.guard.hooks.agents.fields import event_of, name_at, text_at
from tracecheck.guard.hooks.agents.replies import capped, claude_reply
from tracecheck.guard.hooks.agents.transcript_tail import latest_of_types
from tracecheck.guard.hooks.protocol import AgentHooks, HookReply, Occasion, Payload
from tracecheck.guard.ledger import OpenCall, SessionLedger
from tracecheck.guard.sight import HOOKS_WITHOUT_MODE
from tracecheck.guard.steps import Attempt, Compacted, LiveStep, Prompted, Returned, Stopping

# The first of these keys that a payload has tells its event.
_EVENTS = {
    "toolResult": "PostToolUse",
    "errorContext": "ErrorOccurred",
    "error": "PostToolUseFailure",
    "toolName": "PreToolUse",
    "transformedPrompt": "UserPromptTransformed",
    "prompt": "UserPromptSubmit",
    "agentName": "Subagent",
    "stopReason": "Stop",
    "stop_hook_active": "Stop",
    "trigger": "PreCompact",
}
_OWN_NAMES = {alias: tool for tool, alias in reversed(ALIASES.items())}
_TURN_EVENTS = ("assistant.message", "user.message", "tool.execution_start", "tool.execution_complete")


class CopilotHooks(AgentHooks):
    name = "copilot"
    title = "Copilot CLI"
    sight = HOOKS_WITHOUT_MODE

    def recognises(self, payload: Payload) -> bool:
        has_claude_shape = _is_to_claude_hook(payload) and "timestamp" in payload
        return (
            "sessionId" in payload or "toolName" in payload or (has_claude_shape and "permission_mode" not in payload)
        )

    def occasion(self, payload: Payload) -> Occasion:
        return OCCASIONS.get(_event(payload), "other")

    def session(self, payload: Payload) -> tuple[str, str | None]:
        return name_at(payload, "session_id" if "session_id" in payload else "sessionId"), text_at(payload, "cwd")

    def steps(self, payload: Payload, ledger: SessionLedger) -> list[LiveStep]:
        occasion, cwd = self.occasion(payload), text_at(payload, "cwd")
        if occasion == "prompt":
            return [Prompted(text_at(payload, "prompt") or "", may_echo=True, cwd=cwd)]
        if occasion == "call":
            return _attempts(payload, ledger, cwd)
        if occasion == "result":
            return _results(payload, ledger, cwd)
        if occasion == "stop":
            return [Stopping(_answer(first(payload, "transcriptPath", "transcript_path")), cwd=cwd)]
        return [Compacted(cwd=cwd)] if _event(payload) == "PreCompact" else []

    def say(self, payload: Payload, reply: HookReply) -> dict[str, Any] | None:
        occasion, event, text = self.occasion(payload), _event(payload), capped(reply.text)
        if reply.kind == "tell person":  # a line of progress is taken out of the reply, with all else that it holds
            return None if occasion == "result" else {"type": "progress", "message": text}
        if reply.kind == "tell model":
            return {"additionalContext": text} if event == "PostToolUse" else None
        if occasion != "call":
            return claude_reply(event, occasion, reply)
        # VS Code sends the same snake_case payload, and reads only Claude Code's reply.
        nested = claude_reply(event, occasion, reply) if _is_to_claude_hook(payload) else None
        return {"permissionDecision": reply.kind, "permissionDecisionReason": text} | (nested or {})


def _event(payload: Payload) -> str:
    if _is_to_claude_hook(payload):
        return event_of(payload)
    return next((event for key, event in _EVENTS.items() if payload.get(key) is not None), "")


def _is_to_claude_hook(payload: Payload) -> bool:
    return event_of(payload)[:1].isupper()


def _call(payload: Payload) -> tuple[str, Any]:
    name = name_at(payload, "toolName" if "toolName" in payload else "tool_name")
    tool, args = _OWN_NAMES.get(name, name), first(payload, "toolArgs", "tool_input")
    if type(args) is str:
        with suppress(ValueError):
            args = parse_json(args)
    if ALIASES.get(tool) == "Edit" and type(args) is str:
        return "apply_patch", {"input": args}
    if name == "Edit" and type(args) is dict and not args.keys().isdisjoint(("command", "input", "patch")):
        return "str_replace_editor" if "command" in args else "apply_patch", args
    return tool, {} if args is None else args


def _like(calls: Iterable[OpenCall], tool: str, args: Any) -> list[OpenCall]:
    name = ALIASES.get(tool, tool)
    return [call for call in calls if ALIASES.get(call.tool, call.tool) == name and same_json(call.args, args)]


def _attempts(payload: Payload, ledger: SessionLedger, cwd: str | None) -> list[LiveStep]:
    """With both kinds of hook installed, a call is told twice. It has no id, so the one given here says by which."""
    tool, args = _call(payload)
    hook = "claude" if _is_to_claude_hook(payload) else "copilot"
    if any(not call.id.startswith(hook) for call in _like(ledger.open.values(), tool, args)):
        return []
    return [Attempt(tool, args, f"{hook}-{ledger.lines + 1}", ALIASES.get(tool), can_ask=True, cwd=cwd)]


def _results(payload: Payload, ledger: SessionLedger, cwd: str | None) -> list[LiveStep]:
    tool, args = _call(payload)
    result = first(payload, "toolResult", "tool_result")
    result = result if type(result) is dict else {"textResultForLlm": result or payload.get("error")}
    output = text_of(first(result, "textResultForLlm", "text_result_for_llm"))
    kind = first(result, "resultType", "result_type")
    ok: bool | None = _event(payload) == "PostToolUse" and kind in (None, "success")
    waiting = _like(ledger.open.values(), tool, args)
    if not waiting and _like([*ledger.answered.values(), *(() if ok else ledger.refused.values())], tool, args):
        return []
    if ok and ALIASES.get(tool) == "Bash":  # the tool succeeds whatever the command does, and while it still runs
        ok = None if (code := exit_code(output)) is None else code == 0
    call_id, denied = waiting[0].id if waiting else None, kind in DENIALS
    return [Returned(call_id, output, ok, ok is not None, denied, tool, args, ALIASES.get(tool), cwd=cwd)]


def _answer(transcript: Any) -> str | None:
    """None unless the transcript has got as far as the answer."""
    last = latest_of_types(transcript, _TURN_EVENTS)
    is_answer = last.get("type") == "assistant.message" and not dig(last, "data", "toolRequests")
    return text_of(dig(last, "data", "content")) if is_answer else None
