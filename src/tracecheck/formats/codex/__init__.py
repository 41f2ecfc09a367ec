"""Codex's rollouts and `exec --json` streams."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import EVERYTHING


def _rollout(record: dict[str, Any]) -> Match:
    if record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context"):
        return sure("payload" in record)
    is_bare_header = record.keys() - {"git"} == {"id", "timestamp", "instructions"}
    return sure(record.get("record_type") == "state" or is_bare_header)


def _exec(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    if kind in ("item.started", "item.updated", "item.completed"):
        return sure("item" in record)
    if kind in ("turn.started", "turn.completed", "turn.failed"):
        return Match.MAYBE
    return sure(kind == "thread.started" and "thread_id" in record)


def _rollout_reader(file: TraceFile) -> Reader:
    from tracecheck.formats.codex.rollout import RolloutReader

    return RolloutReader(file)


def _exec_reader(file: TraceFile) -> Reader:
    from tracecheck.formats.codex.exec_stream import ExecReader

    return ExecReader(file)


ROLLOUT = Format(
    name="codex-rollout",
    reader=_rollout_reader,
    recognises=_rollout,
    records=EVERYTHING,
    saved_by="Codex saves it under `~/.codex/sessions/`",
    failures="exit codes",
    tokens="yes",
    end="marked in newer versions",
    limits="[Code mode](#codexs-code-mode) may hide calls.",
    tried_on="real files",
)
EXEC = Format(
    name="codex-exec",
    remedy="Check the rollout that Codex saves under ~/.codex/sessions/.",
    reader=_exec_reader,
    recognises=_exec,
    records=frozenset({"tool_calls", "model_text", "tool_outputs"}),
    lacks={
        "model_calls": "codex exec does not mark where one model call ends and the next starts",
        "user": "codex exec does not print the prompt",
    },
    saved_by="`codex exec --json`",
    failures="flagged",
    tokens="run total",
    end="marked",
    limits="A patch gives only its paths.",
    tried_on="real files",
)
