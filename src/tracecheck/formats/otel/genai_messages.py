"""Where each GenAI dialect keeps the prompt and the reply of a model span."""

from typing import Any

from tracecheck._util.values import decoded, first
from tracecheck.formats.otel.attributes import Attributes, indexed
from tracecheck.formats.otel.containers import SpanEvent, events_of
from tracecheck.formats.spans.content import message_list, prompt_of, read_reply
from tracecheck.formats.spans.history import Histories
from tracecheck.formats.spans.span import Span

Exchange = tuple[list[Any] | None, list[Any] | None]
_PROMPT = ("gen_ai.input.messages", "gen_ai.prompt")
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "tool")}
_BEDROCK_PARTS = frozenset({"text", "toolUse", "toolResult", "reasoningContent", "image", "document", "cachePoint"})
_HOLDERS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")


def read_messages(span: Span, raw: Any, attributes: Attributes, histories: Histories) -> None:
    prompt, reply = histories.read(span.trace_id, first(attributes, *_PROMPT)), _standard_reply(attributes)
    if prompt is None and not reply and "ai.operationId" in attributes:
        prompt, reply = histories.read(span.trace_id, attributes.get("ai.prompt.messages")), _vercel_reply(attributes)
    if prompt is None and not reply:
        asked, reply = _adk(attributes)
        if not (asked or reply):
            asked, reply = _numbered(attributes)
        prompt = prompt_of(asked) if asked else None
    if prompt is None or not reply:
        asked, said = _in_events(raw, attributes)
        reply = reply or said
        if prompt is None:
            prompt = prompt_of(asked or [])
    if "gen_ai.system_instructions" in attributes:
        instructions = _content(attributes["gen_ai.system_instructions"])
        prompt = prompt_of([{"role": "system", "content": instructions}]) + prompt
    span.prompt = prompt
    read_reply(span, reply or None)


def _standard_reply(attributes: Attributes) -> list[Any] | None:
    output = attributes.get("gen_ai.output")  # any-agent
    if type(output) is str:
        calls = message_list(output) if '"tool.name"' in output else None
        if calls:
            return [{"tool_calls": [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in calls]}]
        return [{"content": output}]
    return message_list(first(attributes, "gen_ai.output.messages", "gen_ai.completion"))


def _vercel_reply(attributes: Attributes) -> list[Any] | None:
    text = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
    calls = message_list(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    return None if text is None and calls is None else [{"content": text, "tool_calls": calls}]


def _adk(attributes: Attributes) -> Exchange:
    request = decoded(attributes.get("gcp.vertex.agent.llm_request"))
    response = decoded(attributes.get("gcp.vertex.agent.llm_response"))
    prompt = None
    if type(request) is dict and request:
        instruction = (request.get("config") or {}).get("system_instruction")
        prompt = [{"role": "system", "content": instruction}, *(request.get("contents") or ())]
    return prompt, [response["content"]] if type(response) is dict and response.get("content") else None


def _numbered(attributes: Attributes) -> Exchange:
    """OpenLLMetry's `gen_ai.prompt.N.*` and `gen_ai.completion.N.*`."""
    prompt = [{**item, "content": _content(item.get("content"))} for item in indexed(attributes, "gen_ai.prompt.")]
    reply = []
    for item in indexed(attributes, "gen_ai.completion."):
        calls = [
            {**call, "name": first(call, "name", "function.name"), "args": call.get("function.arguments")}
            for call in indexed(item, "tool_calls.")
        ]
        if not calls and "function_call.name" in item:
            calls = [{"name": item["function_call.name"], "arguments": item.get("function_call.arguments")}]
        if item.get("role") != "thinking":
            reply.append({"content": _content(item.get("content")), "tool_calls": calls})
    return prompt, reply


def _in_events(raw: Any, attributes: Attributes) -> Exchange:
    events: list[SpanEvent] = events_of(raw)
    if "events" in attributes:  # older pydantic-ai
        events += [(event.get("event.name"), event) for event in message_list(attributes["events"]) or ()]
    prompt: list[Any] = []
    reply: list[Any] = []
    for name, fields in events:
        if name in _ROLES:
            prompt.append(
                {"role": _ROLES[name], "content": _content(fields.get("content")), "tool_call_id": fields.get("id")}
            )
        elif name == "gen_ai.choice" and (message := _content(fields.get("message"))) is not None:
            body = decoded(message)
            is_whole = type(body) is dict and ("role" in body or "tool_calls" in body)
            reply.append(body if is_whole else {"content": message})
        elif name in _HOLDERS:
            prompt += message_list(first(fields, *_PROMPT)) or ()
            reply += _standard_reply(fields) or ()
    return prompt, reply


def _content(value: Any) -> Any:
    """The parts that a string holds as JSON. Other JSON is what somebody wrote, and stays text."""
    if type(value) is str and value.startswith("[{"):
        parts = decoded(value)
        if type(parts) is list and all(type(part) is dict and _is_part(part) for part in parts):
            return parts
    return value


def _is_part(part: dict[str, Any]) -> bool:
    return "type" in part or _BEDROCK_PARTS.issuperset(part)
