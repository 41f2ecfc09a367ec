"""Whether a call failed, where no flag says so: by the text of its result, or for want of one."""

import re
from typing import Any

from tracecheck._util.regex import Regex
from tracecheck._util.values import compact
from tracecheck.trace.outputs import WRAPPER_KEYS, layers, text_of_blocks

# An agent stops by calling one of these, so many formats have no result for it.
CLOSING_TOOLS = frozenset({"done", "final_answer", "finish", "Finish", "mark_task_complete", "submit", "Submit"})

_FAILURE_TEXT = re.compile(r"\s*(?:(?i:error)\b|Traceback|<tool_error>|An error occurred)").match
_MAY_OPEN_FAILURE = frozenset("EeT<A \t\r\n")
# Most outputs are ruled out by this, and never parsed. The quotes may be a repr's, or escaped in a wrapper.
_MAY_STATE_FAILURE = Regex(
    r"""error\\*["']|isError\\*["']\s*:\s*[tT]|(?:success|ok)\\*["']\s*:\s*[fF]|exit_code\\*["']\s*:\s*[-1-9]"""
).search
_MAY_OPEN_DATA = frozenset('{["')
_TELLING_KEYS = frozenset({"error", "isError", "success", "ok", "status", "exit_code", "content", *WRAPPER_KEYS})


def looks_failed(output: Any) -> bool:
    if type(output) is str:
        first = output[0] if output else ""
        if first not in _MAY_OPEN_DATA:
            if first not in _MAY_OPEN_FAILURE:
                return False
            if _FAILURE_TEXT(output):
                return True
        return _MAY_STATE_FAILURE(output) and _states_failure(output)
    if type(output) is dict:
        return not _TELLING_KEYS.isdisjoint(output) and _states_failure(output)
    text = text_of_blocks(output)
    return text is not None and looks_failed(text)


def _states_failure(output: Any) -> bool:
    """A field counts in the outermost layer that has it."""
    fields: dict[str, Any] = {}
    for layer in layers(output):
        if isinstance(layer, dict):
            fields = layer | fields
    exit_code = fields.get("exit_code")
    return (
        bool(fields.get("error"))
        or fields.get("isError") is True
        or fields.get("success") is False
        or fields.get("ok") is False
        or fields.get("status") == "error"
        or (type(exit_code) in (int, float) and exit_code != 0)
    )


def as_text(output: Any) -> str:
    return output if isinstance(output, str) else text_of_blocks(output) or compact(output)
