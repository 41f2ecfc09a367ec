"""The guard as middleware for LangChain's `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from tracecheck._util.values import compact
from tracecheck.api.checks import Report, Rules, StrPath
from tracecheck.guard.decision import Decision
from tracecheck.integrations._conversation import GuardedConversation, warn_of_hosted
from tracecheck.integrations._conversations import Conversations
from tracecheck.integrations._history import (
    ANSWER_CALLS,
    DECLINED,
    MARK,
    NOTES_OPEN,
    Happening,
    ModelTurn,
    Told,
    ToolAnswer,
    ToolRequest,
    failure_text,
    is_refusal,
    new_marks,
    tagged,
    with_notes,
    without_notes,
)
from tracecheck.integrations._missing import missing

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest, hook_config
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        HumanMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
    )
    from langgraph.errors import GraphBubbleUp, GraphInterrupt
    from langgraph.types import Command, interrupt
except ImportError as error:
    raise missing("langchain", "1.7", error) from error

__all__ = ["GuardMiddleware"]


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """`create_agent(model, tools, middleware=[GuardMiddleware("rules.toml")])`. Put it last in the list."""

    def __init__(self, rules: Rules | StrPath, *, meta: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self._conversations = Conversations(rules, meta)

    def report(self, state: Mapping[str, Any]) -> Report:
        """Every rule's verdict on the conversation. `state` is what `invoke` returned, or `get_state().values`."""
        return self._conversations.begin(_history(state["messages"])).guard.finish()

    def wrap_model_call(self, request: "ModelRequest[Any]", handler: Callable[[Any], Any]) -> Any:
        conversation, request = self._before_model(request)
        return self._after_model(conversation, handler(request))

    async def awrap_model_call(self, request: "ModelRequest[Any]", handler: Callable[[Any], Awaitable[Any]]) -> Any:
        conversation, request = self._before_model(request)
        return self._after_model(conversation, await handler(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        call = _GuardedToolCall(self._conversations, request)
        if (refusal := call.refusal()) is not None:
            return refusal
        with call.running():
            result = handler(request)
        return call.returned(result)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        call = _GuardedToolCall(self._conversations, request)
        if (refusal := call.refusal()) is not None:
            return refusal
        with call.running():
            result = await handler(request)
        return call.returned(result)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        messages = state["messages"]
        conversation = self._conversations.at(_history(messages))
        results = list(takewhile(lambda one: isinstance(one, ToolMessage), reversed(messages)))
        # Otherwise other middleware has ended the run, as at a limit or a blocked prompt, and must not be overruled.
        is_models_stop = any(MARK in one.response_metadata for one in messages[-len(results) - 1 :][:1])
        # A tool with `return_direct` ends the run even if it is refused.
        is_refused = any(one.status == "error" and is_refusal(one.content) for one in results)
        if is_models_stop and is_refused and conversation.send_back():
            return {"jump_to": "model"}
        if (reason := conversation.stop(can_go_on=is_models_stop)) is None:
            return None
        return {"messages": [HumanMessage(reason, additional_kwargs={"lc_source": "tracecheck"})], "jump_to": "model"}

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> Any:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _before_model(self, request: "ModelRequest[Any]") -> tuple[GuardedConversation, Any]:
        warn_of_hosted([name for tool in request.tools if isinstance(tool, dict) and (name := _hosted_name(tool))])
        # The state's messages, since other middleware may have trimmed the request's.
        conversation = self._conversations.go_on(_history(request.state["messages"]), request.system_prompt)
        if notes := conversation.take_notes():
            request = request.override(messages=[*request.messages, HumanMessage(tagged(notes))])
        return conversation, request

    def _after_model(self, conversation: GuardedConversation, response: "ModelResponse[Any]") -> Any:
        # A structured answer comes as a call, which is answered at once.
        answer_calls = [one.tool_call_id for one in response.result if isinstance(one, ToolMessage)]
        for index, message in enumerate(response.result):
            if isinstance(message, AIMessage):
                marks = new_marks(answer_calls)
                marked = message.model_copy(update={"response_metadata": message.response_metadata | marks})
                response.result[index] = marked
                conversation.responded(turn := _turn(marked))
                self._conversations.remember(conversation, turn.mark)
        return response


class _GuardedToolCall:
    def __init__(self, conversations: Conversations, request: ToolCallRequest) -> None:
        self._conversations = conversations
        history = _history(request.state["messages"])
        self._conversation = conversations.at(history)
        self._calls_of_turn = next((one.calls for one in reversed(history) if isinstance(one, ModelTurn)), ())
        self._call = _request(request.tool_call)
        # Without a checkpointer, an interrupt could never be resumed.
        self._can_ask = request.runtime.config.get("configurable", {}).get("__pregel_checkpointer") is not None
        self._decision = Decision()

    def refusal(self) -> ToolMessage | None:
        self._conversation.plan(self._calls_of_turn, can_ask=self._can_ask)
        decision = self._decision = self._conversation.before(self._call, can_ask=self._can_ask)
        if decision.action == "ask":
            if (declined := self._ask()) is not None:
                return self._refused(declined)
            if self._conversation.is_open(self._call.id):  # it was approved earlier, and then paused itself
                return None
            decision = self._conversation.before(self._call, can_ask=True, approved=True)
        return None if decision.allowed else self._refused(decision.reason)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self._conversations.inside(self._conversation, self._call):
                yield
        except GraphInterrupt:
            self._conversation.pause(self._call, self._decision)
            raise
        except GraphBubbleUp:  # a handoff, whose result is in the history of the agent that takes over
            raise
        except Exception as error:
            self._conversation.after(ToolAnswer(self._call.id, failure_text(error), ok=False))
            raise

    def returned(self, result: Any) -> Any:
        message = next((one for one in _tool_messages(result) if one.tool_call_id == self._call.id), None)
        if message is None:
            written = (_answer(one) for one in _written_as_dicts(result) if one.tool_call_id == self._call.id)
            self._conversation.follow([next(written, ToolAnswer(self._call.id, None))])
        elif notes := self._conversation.after(_answer(message)._replace(ran=True)):
            if isinstance(message.content, str):
                message.content = with_notes(message.content, notes)
            else:
                message.content = [*message.content, {"type": "text", "text": tagged(notes)}]
        return result

    def _ask(self) -> str | None:
        """In the form of HumanInTheLoopMiddleware, which user interfaces know. None for a yes."""
        name, args = self._call.tool, self._call.args
        question = {
            "action_requests": [{"name": name, "args": args, "description": self._decision.reason}],
            "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "reject"]}],
        }
        try:
            reply = interrupt(question)
        except GraphInterrupt:
            self._conversation.pause(self._call, self._decision)
            raise
        match reply:
            case {"decisions": [{"type": "approve"}]}:
                return None
            case {"decisions": [{"message": str(message)}]}:
                return f"{DECLINED}\n{message}"
        return DECLINED

    def _refused(self, reason: str) -> ToolMessage:
        return ToolMessage(reason, tool_call_id=self._call.id, name=self._call.tool, status="error")


def _messages_in(result: Any) -> Iterator[Any]:
    if isinstance(result, Command):
        update = result.update
        yield from _messages_in(
            update.get("messages") if isinstance(update, Mapping) else getattr(update, "messages", None)
        )
    elif isinstance(result, list):
        for one in result:
            yield from _messages_in(one)
    else:
        yield result


def _tool_messages(result: Any) -> Iterator[ToolMessage]:
    return (one for one in _messages_in(result) if isinstance(one, ToolMessage))


def _written_as_dicts(result: Any) -> Iterator[ToolMessage]:
    dicts = [one for one in _messages_in(result) if isinstance(one, dict) and "tool_call_id" in one]
    return _tool_messages(convert_to_messages(dicts))


def _hosted_name(tool: dict[str, Any]) -> str | None:
    if tool.get("type") == "function" or not tool.keys().isdisjoint(("parameters", "input_schema", "properties")):
        return None
    return str(tool.get("name") or tool.get("type") or next(iter(tool), ""))


def _history(messages: Sequence[BaseMessage]) -> list[Happening]:
    history: list[Happening] = []
    for message in messages:
        if isinstance(message, AIMessage):
            history.append(_turn(message))
        elif isinstance(message, ToolMessage):
            history.append(_answer(message))
        else:
            # Middleware writes its summaries and notices as the person's messages.
            is_notice = isinstance(message, SystemMessage) or "lc_source" in message.additional_kwargs
            history.append(Told(str(message.text), by_person=not is_notice))
    return history


def _turn(message: AIMessage) -> ModelTurn:
    metadata, usage = message.response_metadata, message.usage_metadata
    answer_calls = metadata.get(ANSWER_CALLS, ())
    answers = [compact(call["args"]) for call in message.tool_calls if call["id"] in answer_calls]
    return ModelTurn(
        # One that was made unguarded goes by its id. A provider's ids may repeat, so its calls' are added.
        metadata.get(MARK) or (f"{message.id}:{compact(message.tool_calls)}" if message.tool_calls else None),
        "\n".join(filter(None, [str(message.text), *answers])),
        [_request(call) for call in message.tool_calls if call["id"] not in answer_calls],
        metadata.get("model_name"),
        usage["input_tokens"] if usage else None,
        usage["output_tokens"] if usage else None,
        () if isinstance(message.content, str) else _hosted_calls(message.content_blocks),
    )


def _hosted_calls(blocks: Sequence[Any]) -> list[tuple[ToolRequest, ToolAnswer | None]]:
    answers = {
        block["tool_call_id"]: ToolAnswer(block["tool_call_id"], block.get("output"), block.get("status") != "error")
        for block in blocks
        if block["type"] == "server_tool_result"
    }
    return [(_request(block), answers.get(block.get("id"))) for block in blocks if block["type"] == "server_tool_call"]


def _request(call: Mapping[str, Any]) -> ToolRequest:
    return ToolRequest(call.get("id") or "", call["name"], call.get("args", {}))


def _answer(message: ToolMessage) -> ToolAnswer:
    """A success only means that nothing was raised, so the output may yet tell of a failure."""
    content, failed = message.content, message.status == "error"
    if isinstance(content, str):
        content = without_notes(content)
    elif content and isinstance(content[-1], dict) and str(content[-1].get("text")).startswith(NOTES_OPEN):
        content = content[:-1]
    was_declined = message.additional_kwargs.get("lc_data") == {"decision": "reject"}
    ran = not (failed and (was_declined or is_refusal(content)))
    is_answer = isinstance(content, str) and content.startswith("Returning structured response: ")
    return ToolAnswer(message.tool_call_id, content, False if failed else None, ran and not is_answer)
