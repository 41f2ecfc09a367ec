"""Whether a result that carries no flag is a failure."""

import re
from typing import Any

from tracecheck.model.values import decoded

_FAILURE_TEXT = re.compile(r"\s*(?:(?i:error)\b|Traceback|<tool_error>|An error occurred)").match
_MAY_OPEN_FAILURE = frozenset("EeT<A{ \t\r\n")


def looks_failed(output: Any) -> bool:
    if type(output) is str:
        if not output or (first := output[0]) not in _MAY_OPEN_FAILURE:
            return False
        if first != "{" and _FAILURE_TEXT(output):
            return True
        if "error" not in output:  # without its quotes, which would slow the search in JSON text
            return False
        output = decoded(output)
    return type(output) is dict and bool(output.get("error"))
