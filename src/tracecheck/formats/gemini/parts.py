"""The pieces of a Gemini CLI chat message."""

import re
from typing import Any

from tracecheck._util.values import compact
from tracecheck.formats.gemini import keys
from tracecheck.formats.messages.content import ATTACHMENT, parts_of, text_of
from tracecheck.formats.messages.parts import said
from tracecheck.formats.shared.leftovers import account_quietly, returned, spoken
from tracecheck.trace.malformed import token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_HOOK_CONTEXT = re.compile(r"\s*(<hook_context>.*?(?:</hook_context>|\Z))\s*", re.DOTALL)
_REFERENCED_FILES = "--- Content from referenced files ---"
_WORKSPACE = re.compile(r"Workspace Directories:\*\*\n +- (.+)|working in the directory: (.+)").search


def spoken_text(content: Any) -> str:
    """Without thoughts, media, calls and results."""
    return content if type(content) is str else said(parts_of(content))


def split_prompt(text: str) -> tuple[str, str, list[str]]:
    """What was typed, what `@file` references added, and what hooks added."""
    text, marker, files = text.partition(_REFERENCED_FILES)
    if "<hook_context>" in text:
        return _HOOK_CONTEXT.sub("\n", text).strip(), files, _HOOK_CONTEXT.findall(text)
    return text.rstrip() if marker else text, files, []


def typed_text(run: Recorder, at: Origin, text: str) -> str:
    typed, files, injected = split_prompt(text)
    run.aside(at, ATTACHMENT, files)
    run.aside(at, "injected text", injected)
    return typed


def is_step(part: Any) -> bool:
    return type(part) is dict and bool(part.get("functionResponse") or part.get("functionCall"))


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


def outcome_of(run: Recorder, at: Origin, result: Any, status: Any) -> tuple[str | None, bool | None]:
    """The output of a call and whether it is flagged, from the parts that were sent back to the model."""
    failed = status == "error" or status == "cancelled"
    texts = []
    for part in result if type(result) is list else [] if result is None else [result]:
        if type(part) is not dict or "functionResponse" not in part:
            texts.append(spoken(run, at, part))
            continue
        run.account(at, part, keys.RESULT_PART)
        response = part["functionResponse"].get("response")
        if response is None:
            continue
        if error := response.get("error"):
            failed = True
            texts.append(text_of(error))
        if "output" in response:
            texts.append(returned(run, at, response["output"]))
        if error or "output" in response:
            account_quietly(run, at, response, keys.TOOL_RESPONSE)
        else:
            texts.append(compact(response) if response else "")
    return "\n".join(texts) if texts else None, False if failed else True if status == "success" else None
