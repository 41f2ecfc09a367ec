"""Content blocks: Anthropic's, and those of LangChain, Bedrock, Gemini and the Vercel AI SDK."""

from typing import Any

from tracecheck.formats.base import text_of
from tracecheck.formats.messages.items import call_parts
from tracecheck.formats.messages.message import (
    Compaction,
    Part,
    Request,
    Result,
    UnknownToolUseError,
    first,
    output_of,
    request,
    suggests_call,
)

_TEXTS = frozenset({"text", "input_text", "output_text", "refusal"})
_CALLS = frozenset(
    {"tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "server_tool_call", "invalid_tool_call", "tool-call"}
)


def parts_of(content: Any) -> list[Part]:
    if type(content) is str:
        return [content] if content else []
    if content is None:
        return []
    parts: list[Part] = []
    for block in content if type(content) is list else [content]:
        if type(block) is not dict:
            parts += parts_of(block) if type(block) is list else [text_of(block)]
        elif (kind := block.get("type")) in _TEXTS:
            parts.append(text_of(block.get("text") or first(block, "refusal", "content")))
        elif kind == "tool_use" and "input" in block:
            parts.append(request(block["name"], block["input"], block.get("id")))
        elif kind is None:
            parts += _untyped(block)
        else:
            parts += _typed(kind, block)
    return parts


def flat_request(call: dict[str, Any]) -> Request:
    return request(
        first(call, "name", "toolName"),
        first(call, "args", "arguments", "input"),
        first(call, "toolCallId", "toolUseId", "id") or None,
    )


def _typed(kind: str, block: dict[str, Any]) -> list[Part]:
    if kind.endswith("tool_result"):
        return [_result(kind, block)]
    if kind in _CALLS:
        return [flat_request(block)]
    if kind == "tool-result":
        return [_vercel_result(block)]
    if kind.endswith("_call"):
        return call_parts(kind, block)
    if kind == "compaction":
        return [] if block.get("content") is None else [Compaction()]
    if kind == "non_standard":
        return parts_of(block["value"])
    if suggests_call(kind):
        raise UnknownToolUseError(kind)
    return []


def _result(kind: str, block: dict[str, Any]) -> Result:
    content = block.get("content", block.get("output", ""))
    failed = block.get("is_error")
    if failed is None and kind != "tool_result":  # a tool that the server ran
        outcome = content if type(content) is dict else block
        failed = str(outcome.get("type")).endswith("_error") or outcome.get("return_code") or _is_error(block)
    call_id = block.get("tool_use_id") or block.get("tool_call_id")
    return Result(call_id, output_of(content), None if failed is None else not failed)


def _vercel_result(block: dict[str, Any]) -> Result:
    output = first(block, "output", "result")
    failed = block.get("isError")
    if type(output) is dict and "type" in output and "output" in block:
        failed = failed or str(output["type"]).startswith(("error-", "execution-denied"))
        output = output.get("value", output)
    return Result(block.get("toolCallId"), output_of(output), False if failed else None)


def _untyped(block: dict[str, Any]) -> list[Part]:
    if call := block.get("toolUse"):
        return [flat_request(call)]
    if result := block.get("toolResult"):
        ok = not _is_error(result) if "status" in result else None
        return [Result(result.get("toolUseId"), output_of(result.get("content")), ok)]
    if call := first(block, "functionCall", "function_call"):
        return [request(call["name"], call.get("args", {}), call.get("id") or call["name"])]
    if result := first(block, "functionResponse", "function_response"):
        return [Result(result.get("id") or result.get("name"), result.get("response"), None)]
    for key, value in block.items():
        if value and suggests_call(key):
            raise UnknownToolUseError(key)
    return [] if block.get("thought") else parts_of(block.get("text"))


def _is_error(result: dict[str, Any]) -> bool:
    return result.get("status") == "error"
