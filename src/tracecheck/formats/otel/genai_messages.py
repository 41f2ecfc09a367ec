"""Where each GenAI dialect keeps the prompt and the reply of a model span."""

from typing import Any

from tracecheck._util.values import decoded, dig, first, other_keys
from tracecheck.formats.otel.attributes import Attributes, KeyPattern, indexed, take
from tracecheck.formats.otel.containers import SpanEvent
from tracecheck.formats.spans.content import message_list, prompt_of, read_fuller_reply, read_reply, read_stop
from tracecheck.formats.spans.declared import tool_names
from tracecheck.formats.spans.history import Histories
from tracecheck.formats.spans.span import Span

Exchange = tuple[list[Any] | None, list[Any] | None]
_PROMPT = ("gen_ai.input.messages", "gen_ai.prompt")
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "tool")}
_BEDROCK_PARTS = frozenset({"text", "toolUse", "toolResult", "reasoningContent", "image", "document", "cachePoint"})
_HOLDERS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")
_NUMBERED_PROMPT = KeyPattern(
    r"gen_ai\.prompt\.\d+\.(role|content|tool_call_id|tool_calls\.\d+\.(id|type|(function\.)?(name|arguments)))"
)
_NUMBERED_REPLY = KeyPattern(
    r"gen_ai\.completion\.\d+\.(role|content|finish_reason|function_call\.(name|arguments)"
    r"|tool_calls\.\d+\.(id|type|(function\.)?(name|arguments)))"
)
_FIRST_NUMBERED = frozenset(
    f"gen_ai.completion.0.{key}" for key in ("role", "content", "tool_calls.0.name", "function_call.name")
)


def read_messages(span: Span, attributes: Attributes, events: list[SpanEvent], histories: Histories) -> None:
    prompt, reply = histories.read(span.trace_id, take(attributes, *_PROMPT)), _standard_reply(attributes)
    if prompt is None and not reply and "ai.operationId" in attributes:
        prompt, reply = histories.read(span.trace_id, take(attributes, "ai.prompt.messages")), _vercel_reply(attributes)
    if prompt is None and not reply:
        asked, reply = _adk(span, attributes)
        if not (asked or reply):
            asked, reply = _numbered_prompt(attributes), _numbered_reply(attributes)
        prompt = prompt_of(asked) if asked else None
    if prompt is None or not reply:
        if "events" in attributes:  # older pydantic-ai
            events += [(event.get("event.name"), event) for event in message_list(take(attributes, "events")) or ()]
        reply = reply or _reply_in_events(span, events)
        if prompt is None:
            prompt = prompt_of(_prompt_in_events(events))
    if "gen_ai.system_instructions" in attributes:
        instructions = _content(take(attributes, "gen_ai.system_instructions"))
        prompt = prompt_of([{"role": "system", "content": instructions}]) + prompt
    span.prompt = prompt
    read_reply(span, reply or None)
    if not _FIRST_NUMBERED.isdisjoint(attributes):  # LiteLLM has the calls only there
        numbered = _numbered_reply(attributes)
        if not read_fuller_reply(span, numbered):
            span.leave("copy", {"gen_ai.completion": numbered})


def _standard_reply(attributes: Attributes) -> list[Any] | None:
    output = take(attributes, "gen_ai.output")  # any-agent
    if type(output) is str:
        calls = message_list(output) if '"tool.name"' in output else None
        if calls:
            return [{"tool_calls": [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in calls]}]
        return [{"content": output}]
    return message_list(take(attributes, "gen_ai.output.messages", "gen_ai.completion"))


def _vercel_reply(attributes: Attributes) -> list[Any] | None:
    if "ai.response.object" in attributes:  # it may be got through a tool that never runs
        attributes.pop("ai.response.finishReason", None)
        attributes.pop("gen_ai.response.finish_reasons", None)
    thought = take(attributes, "ai.response.reasoning")
    text = take(attributes, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
    calls = message_list(take(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    return None if text is None and calls is None else [{"content": text, "tool_calls": calls, "reasoning": thought}]


def _adk(span: Span, attributes: Attributes) -> Exchange:
    request = decoded(take(attributes, "gcp.vertex.agent.llm_request"))
    response = decoded(take(attributes, "gcp.vertex.agent.llm_response"))
    prompt = None
    if type(request) is dict and request:
        instruction = (request.get("config") or {}).get("system_instruction")
        prompt = [{"role": "system", "content": instruction}, *(request.get("contents") or ())]
        span.offered += tool_names(dig(request, "config", "tools"))
        span.leave("copy", other_keys(request, ("contents",)))
    if type(response) is not dict:
        return prompt, None
    read_stop(span, response.get("finish_reason"))
    span.leave("free", other_keys(response, ("content",)))
    return prompt, [response["content"]] if response.get("content") else None


def _numbered_prompt(attributes: Attributes) -> list[Any]:
    """OpenLLMetry's `gen_ai.prompt.N.*`."""
    prompt = [
        _message(item.get("role"), item.get("content"), item.get("tool_call_id"))
        for item in indexed(attributes, "gen_ai.prompt.")
    ]
    _NUMBERED_PROMPT.drop(attributes)
    return prompt


def _numbered_reply(attributes: Attributes) -> list[Any]:
    reply = []
    for item in indexed(attributes, "gen_ai.completion."):
        calls = [
            {
                "id": call.get("id"),
                "name": first(call, "name", "function.name"),
                "arguments": first(call, "function.arguments", "arguments"),
            }
            for call in indexed(item, "tool_calls.")
        ]
        if not calls and "function_call.name" in item:
            calls = [{"name": item["function_call.name"], "arguments": item.get("function_call.arguments")}]
        content = _content(item.get("content"))
        if item.get("role") == "thinking":
            content = [{"type": "thinking", "thinking": content}]
        reply.append({"content": content, "tool_calls": calls, "finish_reason": item.get("finish_reason")})
    _NUMBERED_REPLY.drop(attributes)
    return reply


def _prompt_in_events(events: list[SpanEvent]) -> list[Any]:
    prompt: list[Any] = []
    for name, fields in events:
        if name in _ROLES:
            fields.pop("role", None)
            prompt.append(_message(_ROLES[name], take(fields, "content"), take(fields, "id")))
        elif name in _HOLDERS:
            prompt += message_list(take(fields, *_PROMPT)) or ()
    return prompt


def _reply_in_events(span: Span, events: list[SpanEvent]) -> list[Any]:
    reply: list[Any] = []
    for name, fields in events:
        if name == "gen_ai.choice":
            read_stop(span, fields.get("finish_reason"))
            if (message := _content(take(fields, "message"))) is not None:
                body = decoded(message)
                is_whole = type(body) is dict and ("role" in body or "tool_calls" in body)
                reply.append(body if is_whole else {"content": message})
        elif name in _HOLDERS:
            reply += _standard_reply(fields) or ()
    return reply


def _message(role: Any, content: Any, call_id: Any) -> dict[str, Any]:
    """A result with no content was not recorded, which is not to be empty."""
    message = {"role": role} if content is None else {"role": role, "content": _content(content)}
    return message if call_id is None or role != "tool" else {**message, "tool_call_id": call_id}


def _content(value: Any) -> Any:
    """The parts that a string holds as JSON. Other JSON is what somebody wrote, and stays text."""
    if type(value) is str and value.startswith("[{"):
        parts = decoded(value)
        if type(parts) is list and all(type(part) is dict and _is_part(part) for part in parts):
            return parts
    return value


def _is_part(part: dict[str, Any]) -> bool:
    return "type" in part or _BEDROCK_PARTS.issuperset(part)
