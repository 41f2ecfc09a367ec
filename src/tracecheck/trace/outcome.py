"""Whether a call failed, where no flag says so: by the text of its result, or for want of one."""

import re
from typing import Any

from tracecheck._util.regex import Regex
from tracecheck._util.values import compact, decoded

# An agent stops by calling one of these, so many formats have no result for it.
CLOSING_TOOLS = frozenset({"done", "final_answer", "finish", "Finish", "mark_task_complete", "submit", "Submit"})

_FAILURE_TEXT = re.compile(r"\s*(?:(?i:error)\b|Traceback|<tool_error>|An error occurred)").match
_MAY_OPEN_FAILURE = frozenset("EeT<A \t\r\n")
_HAS_ERROR_KEY = Regex('"error"').search  # twice as fast as `in` on JSON text


def looks_failed(output: Any) -> bool:
    if type(output) is str:
        first = output[0] if output else ""
        if first != "{":
            if first not in _MAY_OPEN_FAILURE:
                return False
            if _FAILURE_TEXT(output):
                return True
        if not _HAS_ERROR_KEY(output):
            return False
        output = decoded(output)
    elif (text := text_of_blocks(output)) is not None:
        return looks_failed(text)
    return type(output) is dict and bool(output.get("error"))


def text_of_blocks(output: Any) -> str | None:
    """The text of an output that is a list of text blocks, as MCP tools return."""
    if type(output) is list and output and all(type(block) is dict and block.get("type") == "text" for block in output):
        return "\n".join(str(block.get("text", "")) for block in output)
    return None


def as_text(output: Any) -> str:
    return output if isinstance(output, str) else text_of_blocks(output) or compact(output)
