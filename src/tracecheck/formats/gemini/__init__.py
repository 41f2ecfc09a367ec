"""Gemini CLI's chat files and streams."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT, EVERYTHING


def _chat(record: dict[str, Any]) -> Match:
    return sure(
        ("sessionId" in record and "projectHash" in record) or (record.get("type") == "gemini" and "id" in record)
    )


def _stream(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    return sure((kind == "init" and "session_id" in record) or (kind == "tool_use" and "tool_id" in record))


def _chat_reader(file: TraceFile) -> Reader:
    from tracecheck.formats.gemini.chat import GeminiChatReader

    return GeminiChatReader(file)


def _stream_reader(file: TraceFile) -> Reader:
    from tracecheck.formats.gemini.stream import GeminiStreamReader

    return GeminiStreamReader(file)


CHAT = Format(
    name="gemini-chat",
    reader=_chat_reader,
    recognises=_chat,
    records=EVERYTHING,
    saved_by="Gemini CLI's saved `session-*.json` or `.jsonl`",
    failures="flagged, and exit codes",
    tokens="yes",
    tried_on="real files",
)
STREAM = Format(
    name="gemini-stream",
    remedy="Check the chat file that Gemini CLI saves under ~/.gemini/tmp/.",
    reader=_stream_reader,
    recognises=_stream,
    records=frozenset(CONTENT),
    saved_by="`gemini --output-format stream-json`",
    failures="flagged",
    tokens="run total",
    end="marked",
    limits="A failing command may look fine.",
)
