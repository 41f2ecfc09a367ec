"""The guard as a capability of a pydantic-ai agent."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from tracecheck._util.values import compact
from tracecheck.api.checks import Report, Rules, StrPath
from tracecheck.integrations._conversation import GuardedConversation, warn_of_hosted
from tracecheck.integrations._conversations import Conversations
from tracecheck.integrations._history import (
    ANSWER_CALLS,
    MARK,
    Happening,
    ModelTurn,
    Told,
    ToolAnswer,
    ToolRequest,
    arguments_in,
    failure_text,
    is_refusal,
    new_marks,
    tagged,
)
from tracecheck.integrations._missing import missing

try:
    from pydantic_ai import CallToolsNode, DeferredToolRequests, ModelRequestNode, RunContext
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, HandleDeferredToolCalls
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
    from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolReturn, UserPromptPart
    from pydantic_graph import End
except ImportError as error:
    raise missing("pydantic-ai-slim", "2.82", error) from error

__all__ = ["GuardCapability"]


class GuardCapability(AbstractCapability[Any]):
    """`Agent(model, capabilities=[GuardCapability("rules.toml")])`."""

    def __init__(self, rules: Rules | StrPath, *, meta: Mapping[str, Any] | None = None) -> None:
        self._conversations = Conversations(rules, meta)
        # These are set only in the copy that each run gets.
        self._unprocessed: list[ModelMessage] = []
        self._conversation: GuardedConversation | None = None
        self._latest_marks: dict[str, Any] = {}

    def report(self, result: Any) -> Report:
        """Every rule's verdict on the conversation. `result` is that of a run, or its messages."""
        messages = result if isinstance(result, Sequence) else result.all_messages()
        return self._conversations.begin(_history(messages)).guard.finish()

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """So that a call which another capability's wrapper turns away is not counted."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy.copy(self)

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        return self._coming(ctx, node)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        warn_of_hosted([tool.kind for tool in request_context.model_request_parameters.native_tools])
        request = request_context.messages[-1]
        if not isinstance(request, ModelRequest):  # a suspended response goes on
            return request_context
        if self._conversation is None:
            self._conversation = self._conversations.begin(_history(self._unprocessed), request.instructions)
        self._conversation.instruct(request.instructions)
        # The request is another if a message was enqueued.
        self._conversation.follow(_history([*_since_last_response(self._unprocessed), request], ctx.prompt))
        if notes := self._conversation.take_notes():
            request.parts = [*request.parts, UserPromptPart(tagged(notes))]
        return request_context

    async def after_model_request(self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse) -> Any:
        output_tools = {tool.name for tool in request_context.model_request_parameters.output_tools}
        answer_calls = [call.tool_call_id for call in response.tool_calls if call.tool_name in output_tools]
        marks = new_marks(answer_calls)
        response.metadata, self._latest_marks = (response.metadata or {}) | marks, marks
        conversation = self._of(ctx)
        conversation.responded(turn := _turn(response))
        self._conversations.remember(conversation, turn.mark, _mark_by_time(ctx.run_id, response))
        return response

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        conversation = self._of(ctx)
        request = _request(call)
        decision = conversation.before(request, can_ask=_can_ask(ctx), approved=ctx.tool_call_approved)
        if decision.action == "ask":
            conversation.pause(request, decision)
            raise ApprovalRequired({"tracecheck": decision.reason})
        if not decision.allowed:
            raise ToolFailed(decision.reason)
        try:
            with self._conversations.inside(conversation, request):
                result = await handler(args)
        except ApprovalRequired:
            conversation.pause(request, decision)
            raise
        except CallDeferred:  # its result will come with the history
            raise
        except Exception as error:
            conversation.follow([ToolAnswer(request.id, failure_text(error), ok=False)])
            raise
        conversation.follow([ToolAnswer(request.id, result.return_value if isinstance(result, ToolReturn) else result)])
        return result

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        self._keep_marks(ctx.messages)
        has_responded = bool(self._latest_marks)
        if isinstance(result, ModelRequestNode | End):
            self._latest_marks = {}
        if not isinstance(result, End) or isinstance(result.data.output, DeferredToolRequests) or ctx.pending_messages:
            return self._coming(ctx, result)
        # Another capability may have answered, as for a blocked prompt. With `run_stream`, the caller has the answer.
        can_go_on = has_responded and isinstance(node, CallToolsNode | ModelRequestNode)
        reason = await asyncio.to_thread(self._of(ctx).stop, can_go_on=can_go_on)
        return result if reason is None else self._coming(ctx, ModelRequestNode(ModelRequest([UserPromptPart(reason)])))

    def _coming(self, ctx: RunContext[Any], node: Any) -> Any:
        """A history processor may yet trim the messages, or put a summary in as a user's prompt.

        With `node.stream`, the request is made before `before_node_run`, so the node before it calls this too.
        """
        if isinstance(node, ModelRequestNode):
            self._unprocessed = [*ctx.messages, node.request]
        return node

    def _keep_marks(self, messages: Sequence[ModelMessage]) -> None:
        """Another capability may have replaced the response."""
        response = next((one for one in reversed(messages) if isinstance(one, ModelResponse)), None)
        if response is not None and self._latest_marks:
            response.metadata = self._latest_marks | (response.metadata or {})

    def _of(self, ctx: RunContext[Any]) -> GuardedConversation:
        """A run that goes on after an approval begins with calls."""
        if self._conversation is None:
            self._conversation = self._conversations.begin(_history(ctx.messages))
        return self._conversation


def _can_ask(ctx: RunContext[Any]) -> bool:
    """Otherwise a request for approval ends the run with an error."""
    if any(isinstance(one, HandleDeferredToolCalls) for one in ctx.capabilities.values()):
        return True
    # The output type that was given to this run has no public name.
    with suppress(AttributeError):
        return bool(getattr(ctx, "_output_submitter").deps().output_schema.allows_deferred_tools)  # noqa: B009
    return False


def _since_last_response(messages: Sequence[ModelMessage]) -> Sequence[ModelMessage]:
    start = len(messages)
    while start and not isinstance(messages[start - 1], ModelResponse):
        start -= 1
    return messages[start:]


def _history(messages: Sequence[ModelMessage], prompt: Any = None) -> list[Happening]:
    history: list[Happening] = []
    for message in messages:
        history += [_turn(message)] if isinstance(message, ModelResponse) else _given(message, prompt)
    return history


def _given(request: ModelRequest, prompt: Any) -> Iterator[Happening]:
    parts: Sequence[Any] = request.parts
    # Files that a tool returns follow its result as a user's prompt. So does `prompt`, in a run that was paused.
    has_results = any(part.part_kind == "tool-return" and _answer(part).ran for part in parts)
    for part in parts:
        if part.part_kind == "system-prompt":
            yield Told(part.content, by_person=False)
        elif part.part_kind == "user-prompt":
            texts = [part.content] if isinstance(part.content, str) else part.content
            text = "\n".join(filter(None, (one if isinstance(one, str) else _text_in(one) for one in texts)))
            yield Told(text, by_person=not has_results or part.content is prompt)
        elif hasattr(part, "outcome"):
            yield _answer(part)


def _text_in(content: Any) -> str:
    return content.content if getattr(content, "kind", None) == "text-content" else ""


def _answer(part: Any) -> ToolAnswer:
    """A success only means that nothing was raised, so the output may yet tell of a failure."""
    failed = part.outcome != "success"
    ran = part.outcome not in ("denied", "skipped") and not (failed and is_refusal(part.content))
    is_answer = isinstance(part.content, str) and part.content == "Final result processed."
    return ToolAnswer(part.tool_call_id, part.content, False if failed else None, ran and not is_answer)


def _turn(response: ModelResponse) -> ModelTurn:
    metadata, usage = response.metadata or {}, response.usage
    answer_calls = metadata.get(ANSWER_CALLS, ())
    calls = [_request(call) for call in response.tool_calls]
    answers = [compact(call.args) for call in calls if call.id in answer_calls]
    parts: Sequence[Any] = response.parts
    hosted_answers = {part.tool_call_id: _answer(part) for part in parts if part.part_kind == "builtin-tool-return"}
    hosted = [_request(part) for part in parts if part.part_kind == "builtin-tool-call"]
    has_usage = bool(usage.input_tokens or usage.output_tokens)
    return ModelTurn(
        metadata.get(MARK) or _mark_by_time(response.run_id, response),
        "\n".join(filter(None, [response.text, *answers])),
        [call for call in calls if call.id not in answer_calls],
        response.model_name,
        usage.input_tokens if has_usage else None,
        usage.output_tokens if has_usage else None,
        [(call, hosted_answers.get(call.id)) for call in hosted],
    )


def _mark_by_time(run_id: str | None, response: ModelResponse) -> str | None:
    """`run_stream` stores a copy of its last response, without the metadata."""
    return f"{run_id}:{response.timestamp.timestamp()}" if run_id else None


def _request(part: Any) -> ToolRequest:
    return ToolRequest(part.tool_call_id, part.tool_name, arguments_in(part.args))
