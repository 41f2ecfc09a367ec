"""A rollout has no failure flag: the outcome is in a header that Codex puts before a tool's own output."""

import re
from typing import Any

from tracecheck._util.values import decoded, dig
from tracecheck.formats.messages.content import text_of

_HEADER = re.compile(
    r"(?:(?:(?:Exit code:|Process exited with code) (-?\d+)"
    r"|Process running with session ID (\d+)"
    r"|Script (completed|failed|terminated)"
    r"|Script running with cell ID ([\w-]+)[^\n]*"
    r"|(?:Chunk ID:|Wall time|Original token count:|Total output lines:|Script running)[^\n]*"
    r")(?:\n|\Z))++(?:Output:\n?|\Z)"
).match
_MCP_REFUSAL = r"user (?:rejected|cancelled) MCP tool call|(?:err: )?tool call error:"
_REFUSAL = re.compile(
    r"failed in sandbox|execution error|(?:patch|exec command) rejected|rejected by user|Script failed"
    r"|(?:apply_patch verification|exec_command|write_stdin) failed|failed to parse function arguments"
    r"|unsupported (?:custom tool )?call|command timed out|(?:Wall time[^\n]*\n)?aborted(?: by user|\Z)"
    r"|(?:Command|Tool call) blocked by \w+ hook|This action was rejected|approval policy is|`.+` rejected: "
    r"|unable to (?:locate|read|process|attach) image|image path `.*` is not a file|collab \w+ failed"
    r"|(?:view_image|request_user_input) (?:is unavailable|is not allowed|was cancelled)"
    rf"|{_MCP_REFUSAL}"
).match
_WRAPPED_REFUSAL = re.compile(rf'(?:\[{{"type":"text","text":")?(?:{_MCP_REFUSAL})|Exit code: -?[1-9]').match
EXITED = ""


def read_output(output: Any) -> tuple[str | None, bool | None, str | None]:
    """The tool's own text, whether it succeeded, and its process: a session id while it runs, EXITED, or None."""
    if type(output) is not str:
        if output is None:
            return None, None, None
        if type(output) is dict and "content" in output:
            text, ok, session = read_output(output["content"])
            return text, False if output.get("success") is False or output.get("isError") is True else ok, session
        output = text_of(output)
    if header := _HEADER(output):
        code, session, script, cell = header.groups()
        text = output[header.end() :]
        if code is not None:
            return text, code == "0", EXITED
        if script is not None:
            return text, script == "completed", EXITED
        if session or cell:
            return text, None, session or f"cell {cell}"
        return text, False if _WRAPPED_REFUSAL(text) or _is_mcp_error(text) else None, None
    if output[:1] == "{" and '"exit_code"' in output:
        wrapper = decoded(output)
        metadata = wrapper.get("metadata") if type(wrapper) is dict else None
        if type(metadata) is dict and type(metadata.get("exit_code")) is int and "output" in wrapper:
            return text_of(wrapper["output"]), metadata["exit_code"] == 0, EXITED
    return output, False if _REFUSAL(output) or _is_mcp_error(output) else None, None


def _is_mcp_error(text: str) -> bool:
    return text[:1] == "{" and '"isError"' in text and dig(decoded(text), "isError") is True


def reported_outcome(event: dict[str, Any]) -> bool | None:
    """The outcome in an event that marks the end of a command, a patch or an MCP call."""
    if type(event.get("exit_code")) is int:
        return bool(event["exit_code"] == 0)
    if event.get("success") is False or event.get("status") in ("failed", "declined"):
        return False
    result = event.get("result")
    if type(result) is dict and ("Err" in result or result.get("isError") or dig(result, "Ok", "isError")):
        return False
    return True if event.get("success") is True else None
