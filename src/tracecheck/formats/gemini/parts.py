"""The pieces of a Gemini CLI chat message."""

import re
from typing import Any

from tracecheck._util.values import compact
from tracecheck.formats.exit_codes import gemini_shell_failed
from tracecheck.formats.messages.content import parts_of, text_of
from tracecheck.formats.messages.parts import said
from tracecheck.trace.malformed import token_count

_WORKSPACE = re.compile(r"Workspace Directories:\*\*\n +- (.+)|working in the directory: (.+)").search


def spoken_text(content: Any) -> str:
    """Without thoughts, media, calls and results."""
    return content if type(content) is str else said(parts_of(content))


def workspace_in(context: str) -> str | None:
    found = _WORKSPACE(context)
    return found[1] or found[2] if found else None


def usage_of(tokens: Any) -> tuple[int | None, int | None]:
    """Tool-use prompts are billed as input and thoughts as output, but each is recorded apart."""
    if not tokens:
        return None, None
    return _plus(tokens.get("input"), tokens.get("tool")), _plus(tokens.get("output"), tokens.get("thoughts"))


def _plus(count: Any, more: Any) -> int | None:
    if type(count) is int and type(more) is int:
        return count + more
    known = token_count(count)
    return None if known is None else known + (token_count(more) or 0)


def outcome_of(tool: str, result: Any, status: Any) -> tuple[str | None, bool | None]:
    """The output of a call and whether it worked, from the parts that were sent back to the model."""
    failed = status == "error" or status == "cancelled"
    texts = []
    for part in result if type(result) is list else [] if result is None else [result]:
        if type(part) is not dict or "functionResponse" not in part:
            texts.append(spoken_text(part))
            continue
        response = part["functionResponse"].get("response") or {}
        if error := response.get("error"):
            failed = True
            texts.append(text_of(error))
        if "output" in response:
            texts.append(text_of(response["output"]))
        elif response and not error:
            texts.append(compact(response))
    output = "\n".join(texts) if texts else None
    if failed or (output and tool == "run_shell_command" and gemini_shell_failed(output)):
        return output, False
    return output, True if status == "success" else None
