"""The table of trace formats, and how each is told from one of its records.

The tests live here and in each `signs` module, apart from the readers, so that a check imports only the reader
that it uses.
"""

from typing import Any

from tracecheck.formats import agent_signs as agents
from tracecheck.formats import platform_signs as platforms
from tracecheck.formats.base import Format, Match, sure
from tracecheck.formats.claude import signs as claude
from tracecheck.formats.codex import signs as codex
from tracecheck.formats.lists import signs as messages
from tracecheck.formats.otel import signs as spans


def _native(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    if kind == "tool_call" and "tool" in record:
        return Match.SURE
    if kind in ("system", "user", "model") and "text" in record:
        return Match.SURE
    if kind in ("start", "model", "tool_call", "tool_result", "todos", "compaction", "end"):
        return Match.MAYBE
    return Match.NO


def _harness(record: dict[str, Any]) -> Match:
    return sure("kind" in record and ("ts_ms" in record or record["kind"] in ("pre_tool", "post_model")))


# The first format to be sure of a record wins. Message lists come last, since other formats wrap them.
FORMATS = {
    "map": Format("mapped:MappedReader", lambda record: Match.NO),  # only the rule file can tell
    "harness": Format("harness:HarnessReader", _harness),
    "native": Format("native:NativeReader", _native),
    **claude.FORMATS,
    **codex.FORMATS,
    **agents.FORMATS,
    **spans.FORMATS,
    **platforms.FORMATS,
    **messages.FORMATS,
}

# These would not show it if the agent compacted its context, so a count of 0 says nothing.
WITHOUT_COMPACTIONS = frozenset(
    {"codex-exec", "gemini-stream", "langfuse", "langsmith", "map", "openinference", "otel-genai"}
)
