"""The words in which agents say that a call was refused before it ran. They outlive a log's flags when it is exported.

Each is tied to the start of a result. A tool's own complaint, such as an edit whose text was not found, is not here.
"""

import re
from typing import Any

from tracecheck._util.patterns import lazy_pattern

_CLAUDE_CODE = (
    r"The user doesn't want to (?:proceed with this tool use|take this action)",
    r"Permission to use \S+ (?:with command (?s:.*?))?has been (?:auto-)?denied",
    r"Permission (?:for this (?:action|command|tool use)|to (?:read|edit|write)) [^\n]*?denied",
    r"Claude requested permissions to ",
    r"This (?:Bash )?command (?:requires approval|contains multiple operations)",
    r"(?:Answer questions|Exit plan mode)\?\Z",
    r"PreToolUse:\S+ hook (?:blocking )?error|Hook PreToolUse:\S+ denied",
    r"InputValidationError: |No such tool available: |Sibling tool call errored|Cancelled: parallel tool call",
    r"(?<=<tool_use_error>)(?:Blocked: |File is in a directory that is denied)",
)
_CODEX = (
    r"(?:patch|exec command) rejected|rejected by user|This action was rejected|Rejected\(\"|`[^\n]+` rejected: ",
    r"(?:exec_command|write_stdin) failed(?: for `(?s:.*?)`)?: CreateProcess \{ message: \"Rejected\(",
    r"approval policy is \w+; reject|(?:Command|Tool call) blocked by PreToolUse hook",
    r"(?:\[\{\"type\":\"text\",\"text\":\")?user (?:rejected|cancelled) MCP tool call",
    r"failed to parse function arguments|unsupported (?:custom tool )?call: ",
)
_GEMINI_CLI = (
    r"\[Operation Cancelled\] Reason: User (?:denied execution|did not allow)",
    r"Tool execution (?:blocked: |denied by policy|for \"[^\n]*\" (?:denied by policy|requires user confirmation))",
    r"Tool \"[^\"\n]*\" not found|params(?:/\S+)? must ",
    r"Command (?:rejected:|injection detected|was cancelled by user before it could start)",
    r"Blocked: command substitution",
)
_MINI_SWE_AGENT = (r"Commands? not executed\. ",)
_FRAMEWORKS = (r"Tool execution was not approved\.", r"User rejected the tool call for ")
# How the guard's own refusals open.
CALL_REFUSED = "tracecheck refused this call, so it did not run."
CALL_UNCHECKED = "tracecheck could not check this call, so it did not run."
CALL_ASKED = "tracecheck needs a person's approval for this call."
STOP_REFUSED = "tracecheck refused to let you stop yet."
_GUARD = (re.escape(CALL_REFUSED), re.escape(CALL_UNCHECKED))
_WRAPPERS = r"(?:<tool_use_error>|<untrusted_context>\s*)?(?:Error: )?"
_WORDINGS = (*_CLAUDE_CODE, *_CODEX, *_GEMINI_CLI, *_MINI_SWE_AGENT, *_FRAMEWORKS, *_GUARD)
_SAYS_DENIED = lazy_pattern(f"{_WRAPPERS}(?:{'|'.join(_WORDINGS)})")


def says_denied(output: Any) -> bool:
    return type(output) is str and _SAYS_DENIED.match(output) is not None
