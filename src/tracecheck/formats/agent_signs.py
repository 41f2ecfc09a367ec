"""How these formats are told from one record."""

from typing import Any

from tracecheck.formats.base import Format, Match, sure


def _gemini_chat(record: dict[str, Any]) -> Match:
    return sure(
        ("sessionId" in record and "projectHash" in record) or (record.get("type") == "gemini" and "id" in record)
    )


def _gemini_stream(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    return sure((kind == "init" and "session_id" in record) or (kind == "tool_use" and "tool_id" in record))


def _atif(record: dict[str, Any]) -> Match:
    """Every version, so that the reader can refuse by name those that it does not know."""
    header = record["meta"] if record.get("type") == "meta" else record
    version = header.get("schema_version")
    return sure(version and (str(version).startswith("ATIF-") or ("steps" in record and "agent" in record)))


def _swe_agent(record: dict[str, Any]) -> Match:
    if record.get("role") == "system":  # a bare list of mini-swe-agent messages names its fence in the prompt
        return sure("```mswea_bash_command" in str(record.get("content")))
    if "messages" in record and "trajectory" not in record:
        return sure(
            str(record.get("trajectory_format")).startswith("mini-swe-agent") or "mini_version" in record["info"]
        )
    first = record["attempts"][0] if "attempts" in record else record
    return sure(
        type(first.get("trajectory")) is list and "info" in first and ("history" in first or "environment" in first)
    )


FORMATS = {
    "gemini-chat": Format("gemini.chat:GeminiChatReader", _gemini_chat),
    "gemini-stream": Format("gemini.stream:GeminiStreamReader", _gemini_stream),
    "atif": Format("atif.reader:AtifReader", _atif),
    "swe-agent": Format("swe_agent.reader:SweAgentReader", _swe_agent),
}
