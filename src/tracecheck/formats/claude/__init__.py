"""Claude Code's transcripts and streams."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import EVERYTHING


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


def _session_reader(file: TraceFile) -> Reader:
    from tracecheck.formats.claude.session import SessionReader

    return SessionReader(file)


def _stream_reader(file: TraceFile) -> Reader:
    from tracecheck.formats.claude.stream import StreamReader

    return StreamReader(file)


SESSION = Format(
    name="claude-session",
    reader=_session_reader,
    recognises=_session,
    records=EVERYTHING,
    saved_by="Claude Code saves it under `~/.claude/projects/`",
    failures="flagged",
    tokens="yes",
    tried_on="real files",
)
STREAM = Format(
    name="claude-stream",
    reader=_stream_reader,
    recognises=_stream,
    records=EVERYTHING,
    saved_by="`claude -p --output-format stream-json --verbose`, also as one array",
    failures="flagged",
    tokens="output is unknown if subagents are streamed",
    end="marked",
    limits="User text only if it is replayed. A bare result object holds no calls.",
    tried_on="real files",
)
