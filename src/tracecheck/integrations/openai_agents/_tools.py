"""Copies of an agent's function tools, which ask the guard first and tell it the result."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from agents import FunctionTool, ToolGuardrailFunctionOutput, ToolInputGuardrail, ToolOutputGuardrail
from agents.tool import default_tool_timeout_error_message
from agents.tool_context import ToolContext

from tracecheck.integrations._history import ToolAnswer, ToolRequest, arguments_in, failure_text
from tracecheck.integrations.openai_agents._items import plain
from tracecheck.integrations.openai_agents._run import CURRENT_CALL, CURRENT_RUN, SdkRun
from tracecheck.trace.denials import CALL_UNCHECKED


def guarded(original: FunctionTool) -> FunctionTool:
    tool = copy.copy(original)
    tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), ToolInputGuardrail(_before, "tracecheck")]
    tool.tool_output_guardrails = [ToolOutputGuardrail(_after, "tracecheck"), *(tool.tool_output_guardrails or ())]
    # The SDK turns an exception into a text for the model, and flags it nowhere. Each copy has an invoker of its own.
    invoker: Any = tool.on_invoke_tool
    if invoker is not original.on_invoke_tool and hasattr(invoker, "_on_handled_error"):
        invoker._on_handled_error = _noting_errors(invoker._on_handled_error)
    if tool.timeout_seconds is not None:
        tool.timeout_error_function = _noting_timeouts(tool.timeout_error_function)
    if subagent_of(tool) is not None:
        tool.on_invoke_tool = _as_subagent(invoker)
    return tool


def subagent_of(tool: Any) -> Any:
    """The agent behind `Agent.as_tool`."""
    return getattr(tool, "_agent_instance", None)


def ask_about(tool: FunctionTool, call_id: str) -> None:
    """Only when there is something to ask: with a function here, the SDK also asks about arguments that it converts."""
    earlier = tool.needs_approval

    async def needs_approval(context: Any, args: dict[str, Any], asked_id: str) -> bool:
        if asked_id == call_id:
            return True
        return bool(await _settled(earlier(context, args, asked_id)) if callable(earlier) else earlier)

    tool.needs_approval = needs_approval


def watch_errors_of(server: Any) -> None:
    """The SDK drops the `isError` of an MCP result."""
    call_tool = server.call_tool

    async def noting_errors(*args: Any, **keys: Any) -> Any:
        result = await call_tool(*args, **keys)
        if result.is_error if hasattr(result, "is_error") else result.isError:
            _note_failure(None)
        return result

    if "call_tool" not in vars(server):
        server.call_tool = noting_errors


def _before(data: Any) -> ToolGuardrailFunctionOutput:
    run, context = CURRENT_RUN.get(), data.context
    if run is None:
        return ToolGuardrailFunctionOutput.reject_content(
            f"{CALL_UNCHECKED} Tell the user: resume it with GuardedRunner."
        )
    call, conversation = _request(context), run.begun()
    approved = context.is_tool_approved(context.qualified_tool_name, call.id) is True
    decision = conversation.before(call, can_ask=False, approved=approved)
    if not decision.allowed:
        return ToolGuardrailFunctionOutput.reject_content(decision.reason)
    CURRENT_CALL.set(call)
    run.conversations.enter(conversation, call)
    return ToolGuardrailFunctionOutput.allow()


def _after(data: Any) -> ToolGuardrailFunctionOutput:
    if (run := CURRENT_RUN.get()) is not None:
        call_id = data.context.tool_call_id
        failure = run.failures.pop(call_id, None)
        output = plain(data.output) if failure is None or failure.output is None else failure.output
        run.begun().follow([ToolAnswer(call_id, output, None if failure is None else False)])
    return ToolGuardrailFunctionOutput.allow()


def _request(context: ToolContext[Any]) -> ToolRequest:
    return ToolRequest(context.tool_call_id, context.tool_name, arguments_in(context.tool_arguments))


def _note_failure(text: str | None) -> None:
    run, call = CURRENT_RUN.get(), CURRENT_CALL.get()
    if run is not None and call is not None:
        run.failures[call.id] = ToolAnswer(call.id, text, ok=False)


def _noting_errors(on_handled_error: Callable[..., None]) -> Callable[..., None]:
    def noting(tool: FunctionTool, error: Exception, *rest: Any) -> None:
        _note_failure(failure_text(error))
        on_handled_error(tool, error, *rest)

    return noting


def _noting_timeouts(worded: Callable[..., Any] | None) -> Callable[..., Any]:
    def noting(context: Any, error: Any) -> Any:
        _note_failure(failure_text(error))
        if worded is not None:
            return worded(context, error)
        return default_tool_timeout_error_message(tool_name=error.tool_name, timeout_seconds=error.timeout_seconds)

    return noting


def _as_subagent(invoke: Callable[..., Any]) -> Callable[..., Any]:
    """Here and not in the guardrail, which is skipped when a paused subagent goes on."""

    async def invoke_subagent(context: ToolContext[Any], arguments: str) -> Any:
        if (run := CURRENT_RUN.get()) is None:
            return await invoke(context, arguments)
        subagent = SdkRun(run.conversations)
        subagent.failures = run.failures  # its own failure is noted before this returns
        token = CURRENT_RUN.set(subagent)
        try:
            with run.conversations.inside(run.begun(), _request(context)):
                return await invoke(context, arguments)
        finally:
            CURRENT_RUN.reset(token)

    return invoke_subagent


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
