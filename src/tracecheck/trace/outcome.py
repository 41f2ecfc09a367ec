"""Whether a call failed, where no flag says so: by the text of its result, or for want of one."""

import re
from typing import Any

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.regex import Regex
from tracecheck._util.truth import Unknown
from tracecheck._util.values import compact, dig
from tracecheck.trace.denials import says_denied
from tracecheck.trace.events import Call
from tracecheck.trace.outputs import WRAPPER_KEYS, layers, text_of_blocks

NO_RESULT_YET = Unknown("it has no result yet")
MAY_HAVE_RUN = Unknown("it has no result, but may have run")
NO_OUTPUT = Unknown("its output was not recorded")
# An agent stops by calling one of these, so many formats have no result for it.
CLOSING_TOOLS = frozenset(
    {"done", "final_answer", "finish", "Finish", "mark_task_complete", "submit", "Submit"}
    | {"attempt_completion", "plan_mode_respond"}
)

_FAILURE_TEXT = re.compile(
    r"\s*(?:(?i:error)\b|Traceback|<tool_error>|An error occurred|Tool '[^'\n]*' failed after \d+ attempt)"
).match
# Claude Code's own words, which outlive its flags in a log that was converted or exported.
_AGENT_SAYS_FAILED = lazy_pattern(
    r"Exit code -?[1-9]\d*(?:\n|\Z)|Command timed out after |<tool_use_error>|The user doesn't want to (?:proceed|take)"
    r"|Permission (?:to use \S+ |for this (?:action|tool use) )[^\n]*?denied"
)
_AGENT_SAYS_LAUNCHED = lazy_pattern(
    r"Command (?:running in background|was manually backgrounded by user|[^\n]{0,120}moved to the background)"
    r"[^\n]{0,20}ID: (\w+)"
)
_MAY_OPEN_FAILURE = frozenset("EeT<ACPUt \t\r\n")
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
            if _FAILURE_TEXT(output) or _AGENT_SAYS_FAILED.match(output) or says_denied(output):
                return True
        elif first == "[" and says_denied(output):
            return True
        return _MAY_STATE_FAILURE(output) and _states_failure(output)
    if type(output) is dict:
        return not _TELLING_KEYS.isdisjoint(output) and _states_failure(output)
    text = text_of_blocks(output)
    return text is not None and looks_failed(text)


def launched_task(output: Any) -> str | None:
    """The id of the task, if the output says that a command was only launched."""
    found = _AGENT_SAYS_LAUNCHED.match(output) if type(output) is str else None
    return found[1] if found else None


def is_only_launch(call: Call, output: Any) -> bool:
    """Whether a success that is flagged on this result may only be that of the launch."""
    return bool(launched_task(output)) and "\n" not in output.rstrip() and dig(call.args, "run_in_background") is True


def has_outcome_in_words(output: Any) -> bool:
    """Whether the agent wrote that the call failed or was only launched, whatever status its exporter then gave it."""
    if type(output) is not str:
        return False
    return bool(_AGENT_SAYS_FAILED.match(output) or _AGENT_SAYS_LAUNCHED.match(output)) or (
        says_denied(output) and looks_failed(output)
    )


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
