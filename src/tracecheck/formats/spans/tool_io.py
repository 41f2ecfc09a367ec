"""A tool's arguments, result and error, out of the envelopes that tracing SDKs put around them."""

import ast
import re
import warnings
from typing import Any

from tracecheck._util.values import compact, decoded, parse_json
from tracecheck.formats.base import text_of
from tracecheck.formats.spans.span import Span

_LONGEST_REPR = 200_000
# LangGraph hands off and pauses by raising, and both platforms have logged that as an error.
_HANDOFF = re.compile(r"\W*(ParentCommand\b|Command\()")
_PAUSE = re.compile(r"\W*((Graph|Node)Interrupt\b|Interrupt\()")


def arguments_of(recorded: Any) -> Any:
    """The arguments as an object, or None if they were not recorded."""
    if recorded is None:
        return None
    value = _structured(recorded)
    if type(value) is not dict:
        return {"input": value}
    if value.keys() == {"input"}:
        inner = _structured(value["input"])
        return inner if type(inner) is dict else value
    if value.keys() == {"args", "kwargs"} and type(value["kwargs"]) is dict:
        return {"args": value["args"], **value["kwargs"]} if value["args"] else value["kwargs"]
    return value


def set_result(span: Span, output: Any) -> None:
    """LangChain tools return a whole message, which has the call's id and a status."""
    message = _tool_message(decoded(output))
    if message is not None:
        span.call_id = message.get("tool_call_id") or span.call_id
        span.ok = {"success": True, "error": False}.get(message.get("status", ""))
        output = message.get("content")
    elif type(output) is dict and type(output.get("content")) is list:  # an MCP result
        if output.get("isError") or output.get("is_error"):
            span.ok = False
        output = output["content"]
    span.output = text_of(output) if _is_text_parts(output) else output


def set_error(span: Span, error: Any) -> None:
    text = text_of(error)
    if _PAUSE.match(text):
        span.end = None
    elif not _HANDOFF.match(text):
        span.ok = False
        if span.tool is not None and not span.output:
            span.output = text or None


def _tool_message(value: Any) -> dict[str, Any] | None:
    if type(value) is not dict:
        return None
    update = value.get("update")
    if type(update) is dict and type(update.get("messages")) is list and update["messages"]:  # a LangGraph Command
        return _tool_message(update["messages"][-1])
    message = value.get("kwargs") if "lc" in value else value
    return message if type(message) is dict and "tool_call_id" in message and "content" in message else None


def _is_text_parts(value: Any) -> bool:
    if type(value) is not list or not value:
        return False
    return all(type(part) is dict and part.get("type") == "text" and "text" in part for part in value)


def _structured(value: Any) -> Any:
    """The object that a string holds, as JSON or as a Python repr; anything else unchanged."""
    if type(value) is not str or not value.startswith("{'") or len(value) > _LONGEST_REPR:
        return decoded(value)
    if '"' not in value and "\\" not in value:
        # Most reprs are JSON but for their quotes, and compiling one is far slower.
        requoted = decoded(value.replace("'", '"'))
        if type(requoted) is dict:
            return requoted
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_json(compact(ast.literal_eval(value)))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return value
