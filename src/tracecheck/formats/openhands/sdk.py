"""The events of OpenHands' Software Agent SDK, on which its CLI and its server are built."""

from math import inf
from typing import Any

from tracecheck._util.values import dig, first, other_keys
from tracecheck.formats.messages.content import THOUGHT
from tracecheck.formats.openhands.session import OpenHandsSession
from tracecheck.formats.shared.leftovers import returned, spoken, thoughts_in
from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import UNNAMED_TOOL, Recorder
from tracecheck.trace.unread import KnownKeys

_EVENT = "kind id timestamp source parent_id"
_ANSWER = f"{_EVENT} tool_name tool_call_id action_id"
_THOUGHTS = "reasoning_content thinking_blocks responses_reasoning_item"
_KEYS = {
    "SystemPromptEvent": KnownKeys(f"{_EVENT} system_prompt tools dynamic_context"),
    "MessageEvent": KnownKeys(
        f"{_EVENT} llm_response_id activated_skills activated_microagents extended_content sender critic_result",
        llm_message=KnownKeys(f"role content {_THOUGHTS}"),
    ),
    "ActionEvent": KnownKeys(
        f"{_EVENT} {_THOUGHTS} thought action tool_name tool_call_id tool_call llm_response_id security_risk"
        " critic_result summary"
    ),
    "ObservationEvent": KnownKeys(f"{_ANSWER} observation extended_content"),
    "UserRejectObservation": KnownKeys(f"{_ANSWER} rejection_reason rejection_source"),
    "AgentErrorEvent": KnownKeys(f"{_ANSWER} error classification"),
    "ACPToolCallEvent": KnownKeys(f"{_ANSWER} title status tool_kind raw_input raw_output content is_error"),
    "Condensation": KnownKeys(f"{_EVENT} forgotten_event_ids summary summary_offset llm_response_id"),
    "ConversationErrorEvent": KnownKeys(f"{_EVENT} code detail classification"),
    "ConversationStateUpdateEvent": KnownKeys(f"{_EVENT} key value"),
}
_BOOKKEEPING = frozenset(
    {"CondensationRequest", "CondensationSummaryEvent", "HookExecutionEvent", "InterruptEvent", "PauseEvent"}
    | {"LLMCompletionLogEvent", "StreamingDeltaEvent", "TokenEvent"}
)
_SHELLS = ("terminal", "execute_bash", "bash")
_LAUNCHERS = ("task", "delegate", "workflow")
_NEVER_RAN = ("Tool '", "Error validating ")
_BY_ANOTHER_AGENT = (
    "the calls were made by another agent over ACP, which reports neither their tools nor its model calls"
)


class SdkSession(OpenHandsSession):
    def __init__(self, run: Recorder) -> None:
        super().__init__(run)
        # By the id of their events.
        self._calls: dict[Any, Call] = {}
        self._stats: tuple[Origin, Any] | None = None
        self._turns_in_stats = inf

    def event(self, at: Origin, event: Any) -> None:
        run, kind, at = self.run, event["kind"], at.when(event.get("timestamp"))
        if kind not in _KEYS:
            if kind not in _BOOKKEEPING:
                run.unread(at, kind, event)
            return
        run.account(at, event, _KEYS[kind])
        if extended := event.get("extended_content") or event.get("dynamic_context"):
            run.aside(at, "injected text", extended)
        if kind == "ActionEvent":
            self._action(at, event)
        elif kind == "MessageEvent":
            self._message(at, event)
        elif kind == "SystemPromptEvent":
            run.system(at, spoken(run, at, event.get("system_prompt")))
        elif kind == "Condensation":
            run.compaction(at)
            run.aside(at, "a summary", event.get("summary"))
        elif kind == "ConversationErrorEvent":
            run.aside(at, "an error", event.get("detail"))
            self.ended = False
        elif kind == "ConversationStateUpdateEvent":
            value = event.get("value")
            state = value if event.get("key") == "full_state" else {event.get("key"): value}
            # The server reports a response's usage just before the response.
            self.state(at, state, covered_turns=run.turns + 1)
        elif kind == "ACPToolCallEvent":
            self._reported_call(at, event)
        else:
            self._answer(at, kind, event)

    def state(self, at: Origin, state: Any, covered_turns: float = inf) -> None:
        """The conversation's, or a part of it."""
        self.starts_in(dig(state, "workspace", "working_dir"))
        if models := dig(state, "stats", "usage_to_metrics"):
            self._stats, self._turns_in_stats = (at.when(None), models), covered_turns
        if dig(state, "execution_status") in ("error", "stuck"):
            self.ended = False

    def close(self) -> None:
        if self._stats is not None and self.run.turns <= self._turns_in_stats:
            self.totals(self._stats[0], list(self._stats[1].values()))
        super().close()

    def _message(self, at: Origin, event: Any) -> None:
        run, message, source = self.run, event["llm_message"], event.get("source")
        text = spoken(run, at, message.get("content"), "assistant" if source == "agent" else "user")
        if source == "agent":
            run.aside(at, THOUGHT, thoughts_in(message))
            run.turn(at, text)
            self.ended = True
        elif source == "user" and not event.get("sender"):
            run.user(at, text)
            self.ended = False
        else:
            run.aside(at, "injected text", text)

    def _action(self, at: Origin, event: Any) -> None:
        run, made = self.run, event.get("tool_call") or {}
        run.aside(at, THOUGHT, thoughts_in(event))
        if self.is_new_response(event.get("llm_response_id")):
            run.turn(at, spoken(run, at, event.get("thought"), "assistant"))
        made = made.get("function") or made
        args = made.get("arguments")
        if args is None and event.get("action") is not None:
            args = other_keys(event["action"], ("kind",))
        call = run.call(at, event.get("tool_name") or made.get("name") or UNNAMED_TOOL, args, event.get("tool_call_id"))
        self._calls[event.get("id")] = call
        self.ended = call.tool == "finish"
        if call.tool in _LAUNCHERS and dig(call.args, "command") != "spawn":
            run.lacks_subagent()

    def _answer(self, at: Origin, kind: str, event: Any) -> None:
        run, key, call_id = self.run, event.get("action_id"), event.get("tool_call_id")
        if key not in self._calls:
            key = next((key for key, call in self._calls.items() if call_id and call.id == call_id), key)
        call = self._calls.pop(key, None)
        if call is None:
            self.stray_result(at, first(event, "observation", "error", "rejection_reason"))
        elif kind == "UserRejectObservation":
            run.result(at, call, event.get("rejection_reason"), False, denied=True)
            self.ended = False
        elif kind == "AgentErrorEvent":
            run.result(at, call, event["error"], False, denied=event["error"].startswith(_NEVER_RAN))
            self.ended = False
        else:
            self._observation(at, call, event["observation"])

    def _observation(self, at: Origin, call: Call, seen: Any) -> None:
        text = first(seen, "content", "output", "message")
        output = other_keys(seen, ("kind",)) if text is None else returned(self.run, at, text)
        ok = not (seen.get("is_error") or seen.get("error"))
        if ok and call.tool in _SHELLS and ("exit_code" in seen or "metadata" in seen):
            exit_code = seen.get("exit_code", dig(seen, "metadata", "exit_code"))
            self.command_result(at, call, output, exit_code, seen.get("metadata"))
            return
        self.run.result(at, call, output, ok, denied="is NOT executed" in (dig(seen, "metadata", "suffix") or ""))
        if ok:
            self.follow_tasks(call)

    def _reported_call(self, at: Origin, event: Any) -> None:
        """Such a call is reported anew at each change of its status."""
        run, call_id = self.run, event.get("tool_call_id")
        run.lacks("model_calls", _BY_ANOTHER_AGENT)
        run.lacks("tool_calls", _BY_ANOTHER_AGENT, "Check that agent's own log.")
        if event.get("status") in ("completed", "failed"):
            call = run.call(at, event.get("tool_kind") or "other", event.get("raw_input"), call_id)
            ok = event["status"] == "completed" and not event.get("is_error")
            run.result(at, call, first(event, "raw_output", "content"), ok)
