"""How these formats are told from one record."""

from typing import Any

from tracecheck.formats.base import Format, Match, sure


def _is_message(record: dict[str, Any]) -> bool:
    return record.get("type") in ("user", "assistant") and "content" in record.get("message", ())


def _session(record: dict[str, Any]) -> Match:
    if _is_message(record):
        return sure("sessionId" in record or "parentUuid" in record)
    return Match.MAYBE if "leafUuid" in record or ("sessionId" in record and "parentUuid" in record) else Match.NO


def _stream(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    if kind == "system" and record.get("subtype") == "init":
        # Other agents open their streams in the same way.
        return Match.SURE if "claude_code_version" in record else Match.MAYBE
    if kind == "result":
        return sure("subtype" in record and ("session_id" in record or "num_turns" in record))
    return sure(_is_message(record) and ("session_id" in record or "parent_tool_use_id" in record))


FORMATS = {
    "claude-session": Format("claude.session:SessionReader", _session),
    "claude-stream": Format("claude.stream:StreamReader", _stream),
}
