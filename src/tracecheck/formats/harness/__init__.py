"""The session log of harness-rs."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import EVERYTHING


def _recognises(record: dict[str, Any]) -> Match:
    return sure("kind" in record and ("ts_ms" in record or record["kind"] in ("pre_tool", "post_model")))


def _reader(file: TraceFile) -> Reader:
    from tracecheck.formats.harness.reader import HarnessReader

    return HarnessReader(file)


FORMAT = Format(
    name="harness",
    reader=_reader,
    recognises=_recognises,
    records=EVERYTHING - {"user"},
    lacks={"user": "a harness-rs log holds no user text"},
    saved_by="harness-rs's session recorder",
    failures="flagged",
    tokens="yes",
    end="marked",
)
