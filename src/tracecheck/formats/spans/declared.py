"""The tools that a request declares."""

import re
from functools import lru_cache
from typing import Any

from tracecheck._util.values import decoded
from tracecheck.trace.unread import sightings

is_tool_list = re.compile(r"(?i)(^|[._])(tools|functions)$|definitions$|declarations$").search
_ARGUMENTS = frozenset({"arguments", "args", "input", "tool_input", "command", "action", "tool_calls"})


def is_declaration(item: Any) -> bool:
    """For an item in a list of tools, where an application might also keep their calls."""
    item = decoded(item)
    if type(item) is not dict:
        return type(item) is not list or all(map(is_declaration, item))
    if not _ARGUMENTS.isdisjoint(item):
        return False
    if type(item.get("function")) is dict:
        return is_declaration(item["function"])
    return "name" in item or not sightings(list(item.values()))


def tool_names(tools: Any) -> tuple[str, ...]:
    """In the shapes of OpenAI, Anthropic, Bedrock and Gemini, each perhaps as JSON text."""
    if type(tools) is str:
        return _names_in_text(tools)
    if type(tools) is list:
        return tuple(name for tool in tools for name in tool_names(tool))
    if type(tools) is not dict:
        return ()
    if type(name := tools.get("name")) is str:
        return (name,)
    for key in ("function", "custom", "toolSpec", "function_declarations", "functionDeclarations", "tools"):
        if tools.get(key):
            return tool_names(tools[key])
    return (kind,) if type(kind := tools.get("type")) is str else ()


@lru_cache(maxsize=256)
def _names_in_text(text: str) -> tuple[str, ...]:
    value = decoded(text)
    return tool_names(value) if value is not text else (text,) if text.isidentifier() else ()
