"""A tool's arguments and result, taken out of the envelopes that frameworks put them in."""

import ast
import warnings
from typing import Any

from tracecheck._util.values import compact, decoded, parse_json
from tracecheck.formats.base import text_of

REDACTED = "__REDACTED__"
_SMOLAGENTS_KEYS = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})
_MCP_KEYS = frozenset({"content", "isError", "structuredContent", "meta", "_meta"})


def arguments(value: Any) -> Any:
    """The argument object of a tool span; None if it is not recorded."""
    if value is None or value == REDACTED:
        return None
    args = decoded(value)
    if type(args) is str and args.startswith("{"):
        args = _python_literal(args)
        if type(args) is str:  # cut short by a limit on the length of attributes
            return None
    if type(args) is not dict:
        return {"input": args}
    if "input_str" in args:  # OpenLLMetry, for LangChain
        return args["inputs"] if type(args.get("inputs")) is dict else arguments(args["input_str"])
    if "kwargs" in args and _SMOLAGENTS_KEYS.issuperset(args) and type(args["kwargs"]) is dict:
        positional, named = args.get("args"), args["kwargs"]
        if not positional:
            return named
        if type(positional) is list and len(positional) == 1:
            return {**positional[0], **named} if type(positional[0]) is dict else {"input": positional[0], **named}
    return args


def _python_literal(text: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_json(compact(ast.literal_eval(text)))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return text


def outcome(value: Any) -> tuple[Any, bool | None]:
    """A result's output, and whether its envelope flags it as good or bad."""
    if value is None or value == REDACTED:
        return None, None
    result = decoded(value)
    if type(result) is list:
        return _block_text(result) or value, None
    if type(result) is not dict:
        return value, None
    if "output" in result and result.keys() == {"output", "kwargs"}:  # OpenLLMetry, for LangChain
        return outcome(result["output"])
    message = result.get("data") or result.get("kwargs") or result
    if type(message) is dict and "tool_call_id" in message and "content" in message:  # a LangChain ToolMessage
        return text_of(message["content"]), {"error": False, "success": True}.get(str(message.get("status")))
    if "isError" in result or ("content" in result and _MCP_KEYS.issuperset(result)):
        flag = result.get("isError")
        return _block_text(result.get("content")) or value, None if flag is None else not flag
    return value, None


def _block_text(blocks: Any) -> str | None:
    """The text of a list that holds only text blocks."""
    if type(blocks) is list and all(type(block) is dict and _is_text_block(block) for block in blocks):
        return text_of(blocks)
    return None


def _is_text_block(block: dict[str, Any]) -> bool:
    return "text" in block and (len(block) == 1 or block.get("type") == "text")
