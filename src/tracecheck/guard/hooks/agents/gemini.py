"""Gemini CLI's hooks. They have no call ids, so a result is paired by its tool and arguments."""

from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.gemini.parts import split_prompt, spoken_text
from tracecheck.formats.gemini.tools import QUESTION_TOOL, background_process, chosen_labels, says_it_failed
from tracecheck.formats.messages.content import text_of
from tracecheck.guard.hooks.agents.fields import event_of, name_at, required, text_at
from tracecheck.guard.hooks.agents.replies import capped, claude_reply
from tracecheck.guard.hooks.agents.transcript_tail import latest_of_types
from tracecheck.guard.hooks.protocol import AgentHooks, HookReply, Occasion, Payload
from tracecheck.guard.ledger import SessionLedger
from tracecheck.guard.sight import HOOKS, Sight
from tracecheck.guard.steps import Attempt, LiveStep, Prompted, Returned, Stopping

_OCCASIONS: dict[str, Occasion] = {
    "BeforeAgent": "prompt",
    "BeforeTool": "call",
    "AfterTool": "result",
    "AfterAgent": "stop",
}
_OWN_EVENTS = frozenset({*_OCCASIONS, "BeforeModel", "AfterModel", "BeforeToolSelection", "PreCompress"})
_SHARED_EVENTS = frozenset({"SessionStart", "SessionEnd", "Notification"})
_NO_TEXT = "[no response text]"


class GeminiHooks(AgentHooks):
    name = "gemini"
    title = "Gemini CLI"
    sight = Sight({**HOOKS.hides, "compactions": "its hooks do not show whether it compacted"}, sees_mode=False)

    def recognises(self, payload: Payload) -> bool:
        event = event_of(payload)
        return event in _OWN_EVENTS or (event in _SHARED_EVENTS and {"timestamp", "transcript_path"} <= payload.keys())

    def occasion(self, payload: Payload) -> Occasion:
        return _OCCASIONS.get(event_of(payload), "other")

    def session(self, payload: Payload) -> tuple[str, str | None]:
        return name_at(payload, "session_id"), text_at(payload, "cwd")

    def steps(self, payload: Payload, ledger: SessionLedger) -> list[LiveStep]:
        occasion, cwd = self.occasion(payload), text_at(payload, "cwd")
        if occasion == "prompt":
            return _prompts(text_at(payload, "prompt") or "", ledger, cwd)
        if occasion == "call":
            return [Attempt(name_at(payload, "tool_name"), required(payload, "tool_input"), cwd=cwd)]
        if occasion == "result":
            return _results(payload, cwd)
        return [Stopping(*_answer(payload, ledger), cwd=cwd)] if occasion == "stop" else []

    def say(self, payload: Payload, reply: HookReply) -> dict[str, Any] | None:
        """On Claude Code's denial the call would run, and on "ask" a headless run would end."""
        occasion = self.occasion(payload)
        if occasion == "call" and reply.kind != "tell person":
            return None if reply.kind == "tell model" else {"decision": "deny", "reason": capped(reply.text)}
        return claude_reply(event_of(payload), occasion, reply)


def _prompts(text: str, ledger: SessionLedger, cwd: str | None) -> list[LiveStep]:
    """What an `@file` holds is not the person's word."""
    typed, files, injected = split_prompt(text)
    added = text_of([files, *injected])
    if not added or ledger.is_refusal(typed, may_echo=True):
        return [Prompted(typed if added else text, may_echo=True, cwd=cwd)]
    return [Prompted(typed, cwd=cwd), Prompted(added, by_person=False, cwd=cwd)]


def _results(payload: Payload, cwd: str | None) -> list[LiveStep]:
    tool, args, response = name_at(payload, "tool_name"), payload.get("tool_input"), required(payload, "tool_response")
    error = dig(response, "error")
    output = text_of(dig(error, "message")) or spoken_text(dig(response, "llmContent") or "")
    failed = bool(error) or says_it_failed(tool, output)
    if not failed and background_process(tool, output):
        return [Returned(None, output, has_outcome=False, tool=tool, args=args, cwd=cwd)]
    labels = chosen_labels(output) if tool == QUESTION_TOOL else []
    result = Returned(None, output, not failed, tool=tool, args=args, cwd=cwd)
    return [result, *(Prompted(label, by_button=True, cwd=cwd) for label in labels)]


def _answer(payload: Payload, ledger: SessionLedger) -> tuple[str | None, str | None]:
    """The last response and its model.

    The payload serves only in need: it has all the turn's text, with the answers already refused, and a space wherever
    the stream broke off, even within a word.
    """
    last = latest_of_types(payload.get("transcript_path"), ("gemini", "user"))
    if last.get("type") == "gemini" and not last.get("toolCalls"):
        return spoken_text(last.get("content") or ""), text_of(last.get("model")) or None
    whole = text_at(payload, "prompt_response")
    if whole is None:
        return None, None
    whole = "" if whole == _NO_TEXT else whole.strip()
    for refused in filter(None, ledger.refused_answers):
        whole = whole.partition(f"{refused}\n")[2].strip() or whole
    return whole, None
