"""How these formats are told from one record."""

from typing import Any

from tracecheck.formats.base import Format, Match, sure


def is_bare_header(record: dict[str, Any]) -> bool:
    """The first line of a rollout from before records had an envelope."""
    return "id" in record and "timestamp" in record and record.keys() <= {"id", "timestamp", "instructions", "git"}


def _rollout(record: dict[str, Any]) -> Match:
    if record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context"):
        return sure("payload" in record)
    return sure(record.get("record_type") == "state" or ("instructions" in record and is_bare_header(record)))


def _exec(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    if kind in ("item.started", "item.updated", "item.completed"):
        return sure("item" in record)
    if kind in ("turn.started", "turn.completed", "turn.failed"):
        return Match.MAYBE
    return sure(kind == "thread.started" and "thread_id" in record)


FORMATS = {
    "codex-rollout": Format("codex.rollout:RolloutReader", _rollout),
    "codex-exec": Format("codex.exec_stream:ExecReader", _exec),
}
