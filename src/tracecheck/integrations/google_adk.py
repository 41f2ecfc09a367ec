"""The guard as a plugin of Google's Agent Development Kit."""

import asyncio
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from tracecheck._util.values import compact
from tracecheck.api.checks import Report, Rules, StrPath
from tracecheck.integrations._conversation import GuardedConversation, warn_of_hosted
from tracecheck.integrations._conversations import Conversations
from tracecheck.integrations._history import (
    DECLINED,
    MARK,
    Happening,
    ModelTurn,
    Told,
    ToolAnswer,
    ToolRequest,
    failure_text,
    is_refusal,
)
from tracecheck.integrations._missing import missing

try:
    from google.adk.agents import LlmAgent, SequentialAgent
    from google.adk.events import Event
    from google.adk.models.llm_request import LlmRequest
    from google.adk.models.llm_response import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.adk.sessions import Session
    from google.genai import types
except ImportError as error:
    raise missing("google-adk", "2.17", error) from error

__all__ = ["GuardPlugin"]

# In an event's metadata: the ids of the calls that raised.
_RAISED = "tracecheck_raised"
_NOTES = "tracecheck"
# ADK goes on only after a call, so one is added to a refused answer. The model is shown a message in its place.
_GO_ON = "tracecheck_go_on"
_ANSWER = "set_model_response"
_NOT_TOOLS = (_GO_ON, _ANSWER, "adk_request_confirmation", "adk_request_credential")


@dataclass
class _AdkRun:
    conversation: GuardedConversation
    long_running: set[str] = field(default_factory=set)
    # For each call that raised, the texts that its result is to carry, should a callback give it one.
    raised: dict[str, list[str]] = field(default_factory=dict)
    needs_stop_check: bool = True
    # By agent, the mark of a response that is yet to be stored.
    marks: dict[str, str] = field(default_factory=dict)


class GuardPlugin(BasePlugin):
    """`App(name="shop", root_agent=agent, plugins=[GuardPlugin("rules.toml")])`. Put it first in the list."""

    def __init__(self, rules: Rules | StrPath, *, meta: Mapping[str, Any] | None = None) -> None:
        super().__init__("tracecheck")
        self._conversations = Conversations(rules, meta)
        self._runs: dict[tuple[int, str], _AdkRun] = {}

    def report(self, session: Session) -> Report:
        """Every rule's verdict on the conversation. Get `session` from the session service after the run."""
        return self._conversations.begin(_history(session.events)).guard.finish()

    async def before_model_callback(self, *, callback_context: Any, llm_request: LlmRequest) -> None:
        tools = [tool for tool in llm_request.config.tools or () if isinstance(tool, types.Tool)]
        warn_of_hosted(
            [name for tool in tools for name, one in tool if one is not None and name != "function_declarations"]
        )
        if getattr(callback_context.get_invocation_context().agent, "code_executor", None) is not None:
            warn_of_hosted(["code_execution"])
        given = llm_request.config.system_instruction
        instructions = given if isinstance(given, str) else None
        self._run_of(callback_context, instructions).conversation.instruct(instructions)
        llm_request.contents = list(map(_as_shown, llm_request.contents))

    async def after_model_callback(self, *, callback_context: Any, llm_response: LlmResponse) -> None:
        """It changes the response in place, since to return one would skip the agent's own callbacks."""
        if llm_response.partial or llm_response.content is None:
            return
        run, parts = self._run_of(callback_context), llm_response.content.parts or []
        mark = run.marks[callback_context.agent_name] = uuid4().hex
        llm_response.custom_metadata = (llm_response.custom_metadata or {}) | {MARK: mark}
        # Its calls have no ids yet.
        run.conversation.responded(turn := _turn(llm_response)._replace(calls=()))
        self._conversations.remember(run.conversation, turn.mark)
        run.needs_stop_check = True
        if not _ends_run(llm_response, callback_context.get_invocation_context()):
            return
        reason = await asyncio.to_thread(run.conversation.stop)
        # A callback may yet replace the response, and the refusal with it.
        run.needs_stop_check = reason is not None
        if reason is not None:
            # As text, the answer would be added to the `output_key`.
            go_on = types.Part.from_function_call(name=_GO_ON, args={"answer": turn.text, "reason": reason})
            kept = [one for one in parts if one.thought or not (one.text or one.function_call)]
            llm_response.content.parts = [*kept, go_on]

    async def before_tool_callback(self, *, tool: Any, tool_args: dict[str, Any], tool_context: Any) -> Any:
        if tool.name in _NOT_TOOLS:
            return {"error": tool_args.get("reason")} if tool.name == _GO_ON else None
        run, confirmation = self._run_of(tool_context), tool_context.tool_confirmation
        conversation, call = run.conversation, ToolRequest(tool_context.function_call_id, tool.name, dict(tool_args))
        approved = confirmation is not None and confirmation.confirmed
        if confirmation is not None and not approved and _guard_asked_about(call.id, tool_context.session.events):
            return {"error": DECLINED}
        # The session of an AgentTool is thrown away, so it could never be resumed.
        decision = conversation.before(call, can_ask=conversation.agent is None, approved=approved)
        if decision.action == "ask":
            tool_context.request_confirmation(hint=decision.reason)
            tool_context.actions.skip_summarization = True
        if not decision.allowed:
            return {"error": decision.reason}
        if tool.is_long_running:
            run.long_running.add(call.id)
        self._conversations.enter(conversation, call)
        return None

    async def on_tool_error_callback(
        self, *, tool: Any, tool_args: dict[str, Any], tool_context: Any, error: Exception
    ) -> None:
        if isinstance(error, Exception):  # it is also told of a cancelled call, whose outcome is unknown
            run, call_id = self._run_of(tool_context), tool_context.function_call_id
            run.raised[call_id] = run.conversation.after(ToolAnswer(call_id, failure_text(error), ok=False))

    async def on_event_callback(self, *, invocation_context: Any, event: Event) -> None:
        """Here a result is as the model will see it, after the agent's own callbacks."""
        run = self._runs.get(_key(invocation_context))
        if run is None or event.partial:
            return
        if event.content is not None and (mark := run.marks.pop(event.author, None)):
            event.custom_metadata = {MARK: mark} | (event.custom_metadata or {})  # a callback may have replaced it
        if event.long_running_tool_ids:
            run.needs_stop_check = False
        responses = event.get_function_responses()
        if raised := [response.id for response in responses if response.id in run.raised]:
            event.custom_metadata = (event.custom_metadata or {}) | {_RAISED: raised}
        for response in responses:
            if response.id in run.long_running and not (response.id in raised or _is_put_off(event, response)):
                continue
            notes = run.raised.pop(response.id or "", []) + run.conversation.after(_answer(event, response))
            if notes := notes + run.conversation.take_notes():
                response.response = (response.response or {}) | {_NOTES: "\n".join(notes)}

    async def after_run_callback(self, *, invocation_context: Any) -> None:
        run = self._runs.pop(_key(invocation_context), None)
        if run is not None and run.needs_stop_check:
            await asyncio.to_thread(run.conversation.stop, can_go_on=False)

    def _run_of(self, context: Any, instructions: str | None = None) -> _AdkRun:
        if (key := _key(context)) not in self._runs:
            self._runs[key] = _AdkRun(self._conversations.begin(_history(context.session.events), instructions))
            # No callback tells of a run that is cancelled.
            weakref.finalize(context.session, self._runs.pop, key, None)
        return self._runs[key]


def _key(context: Any) -> tuple[int, str]:
    return id(context.session), context.invocation_id


def _guard_asked_about(call_id: str, events: Sequence[Event]) -> bool:
    """A tool that asks for itself deals with the answer itself."""
    asked = (event.actions.requested_tool_confirmations.get(call_id) for event in events)
    return any(one is not None and is_refusal(one.hint) for one in asked)


def _ends_run(response: LlmResponse, context: Any) -> bool:
    parts = _parts(response.content)
    if any(part.function_call and part.function_call.name != _ANSWER for part in parts):
        return False
    # A stream may give its text as a whole before its calls.
    if response.error_code or (context.run_config.streaming_mode.value and not response.finish_reason):
        return False
    if getattr(context.agent, "code_executor", None) is not None or context.agent.mode not in (None, "chat"):
        return False
    agent = context.agent
    while (parent := agent.parent_agent) is not None:
        if not (
            isinstance(parent, LlmAgent)
            or (isinstance(parent, SequentialAgent) and parent.sub_agents[-1].name == agent.name)
        ):
            return False
        agent = parent
    return True


def _as_shown(content: types.Content) -> types.Content:
    parts = content.parts or []
    if not any((one := part.function_call or part.function_response) and one.name == _GO_ON for part in parts):
        return content
    return types.Content(role=content.role, parts=list(map(_as_text, parts)))


def _as_text(part: types.Part) -> types.Part:
    if part.function_call:
        return types.Part(text=(part.function_call.args or {}).get("answer") or ".")
    return types.Part(text=(part.function_response.response or {}).get("error")) if part.function_response else part


def _history(events: Sequence[Event]) -> list[Happening]:
    history: list[Happening] = []
    long_running: set[str | None] = set()
    for event in _not_rewound(events):
        if event.partial or event.content is None:
            continue
        long_running |= event.long_running_tool_ids or set()
        if responses := event.get_function_responses():
            # The result of a long-running call is sent later by the user. One that is put off is made again.
            history += [
                _answer(event, response)
                for response in responses
                if event.author == "user" or not (response.id in long_running or _is_put_off(event, response))
            ]
        elif event.author == "user":
            history.append(Told(_text(event.content), by_person=not event.branch))
        elif not any((call.name or "").startswith("adk_request_") for call in event.get_function_calls()):
            history.append(_turn(event))
    return history


def _not_rewound(events: Sequence[Event]) -> list[Event]:
    kept: list[Event] = []
    for event in events:
        if invocation := event.actions.rewind_before_invocation_id:
            del kept[next((index for index, one in enumerate(kept) if one.invocation_id == invocation), len(kept)) :]
        else:
            kept.append(event)
    return kept


def _turn(response: LlmResponse) -> ModelTurn:
    usage, parts = response.usage_metadata, _parts(response.content)
    calls = [part.function_call for part in parts if part.function_call]
    answers = [compact(call.args) for call in calls if call.name == _ANSWER]
    answers += [(call.args or {}).get("answer", "") for call in calls if call.name == _GO_ON]
    written = usage.candidates_token_count if usage else None
    return ModelTurn(
        (response.custom_metadata or {}).get(MARK),
        "\n".join(filter(None, [_text(response.content), *answers])),
        [ToolRequest(call.id or "", call.name or "", call.args or {}) for call in calls if call.name not in _NOT_TOOLS],
        response.model_version,
        usage.prompt_token_count if usage else None,
        written + (usage.thoughts_token_count or 0) if usage and written is not None else None,
        list(_hosted_calls(response)),
    )


def _hosted_calls(response: LlmResponse) -> Iterator[tuple[ToolRequest, ToolAnswer | None]]:
    parts = _parts(response.content)
    results = (part.code_execution_result for part in parts if part.code_execution_result)
    for code in (part.executable_code for part in parts if part.executable_code):
        result = next(results, None)
        answer = ToolAnswer("", result.output, result.outcome == types.Outcome.OUTCOME_OK) if result else None
        yield ToolRequest("", "code_execution", {"code": code.code}), answer
    if response.grounding_metadata and (queries := response.grounding_metadata.web_search_queries):
        yield ToolRequest("", "google_search", {"queries": queries}), None


def _parts(content: types.Content | None) -> list[types.Part]:
    return (content and content.parts) or []


def _text(content: types.Content | None) -> str:
    return "".join(part.text for part in _parts(content) if part.text and not part.thought)


def _is_put_off(event: Event, response: types.FunctionResponse) -> bool:
    return (
        response.id in event.actions.requested_tool_confirmations or response.id in event.actions.requested_auth_configs
    )


def _answer(event: Event, response: types.FunctionResponse) -> ToolAnswer:
    """ADK flags no failure, so the output tells. It wraps a value that is not a dict."""
    output = {key: value for key, value in (response.response or {}).items() if key != _NOTES}
    error = output.get("error")
    ran = not (_is_put_off(event, response) or is_refusal(error) or error == "This tool call is rejected.")
    ok = False if response.id in (event.custom_metadata or {}).get(_RAISED, ()) else None
    return ToolAnswer(response.id or "", output["result"] if output.keys() == {"result"} else output, ok, ran)
