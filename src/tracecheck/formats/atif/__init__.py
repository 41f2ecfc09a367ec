"""ATIF v1, the Agent Trajectory Interchange Format of Harbor: one JSON object a run."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import EVERYTHING


def _recognises(record: dict[str, Any]) -> Match:
    """Every version, so that the reader can refuse by name those that it does not know."""
    header = record["meta"] if record.get("type") == "meta" else record
    version = header.get("schema_version")
    return sure(version and (str(version).startswith("ATIF-") or ("steps" in record and "agent" in record)))


def _reader(file: TraceFile) -> Reader:
    from tracecheck.formats.atif.reader import AtifReader

    return AtifReader(file)


FORMAT = Format(
    name="atif",
    reader=_reader,
    recognises=_recognises,
    records=EVERYTHING,
    answers_closing_calls=False,
    saved_by="Harbor's `trajectory.json`, v1",
    failures="flags if any, else guessed",
    tokens="yes",
    limits="v2 is refused. Calls kept only in message text are hidden.",
    tried_on="real files",
)
