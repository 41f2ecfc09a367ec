"""Tells a file's format from its first records, or says why it has none."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import kind_of, leaves
from tracecheck.formats.base import Format, Match
from tracecheck.formats.files.lookalikes import advice_on, shape_of
from tracecheck.formats.lists.shapes import is_row
from tracecheck.formats.mapped import InputMap
from tracecheck.formats.registry import FORMATS
from tracecheck.inputs.documents import Record
from tracecheck.inputs.own_files import is_own_document
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS

RECORDS_TO_DETECT = 1000
# They take a record for its role or its type alone.
_LOOSE = ("openai-chat", "openai-responses")
_TRACE_WORDS = frozenset(
    {"assistant", "functioncall", "messages", "role", "spanid", "spans", "steps", "tool", "toolcall", "toolcalls"}
    | {"toolname", "tooluse", "trajectory"}
)


def detect(batches: Iterator[list[Record]], input_map: InputMap | None) -> tuple[Format | None, list[Record]]:
    """The format, and the records that were taken to tell it."""
    head: list[Record] = []
    fallback = None
    for batch in batches:
        room = RECORDS_TO_DETECT - len(head)
        head += batch
        for _, record in batch[:room]:
            if input_map is not None and input_map.recognises(record):
                return input_map.fitted_to([record for _, record in head]).as_format(), head
            for known, match in _matches(record):
                if match is Match.SURE:
                    return known, head
                fallback = fallback or known
        if len(head) >= RECORDS_TO_DETECT:
            break
    return fallback, head


def forced_format(name: str | None, input_map: InputMap | None) -> Format | None:
    if name == "map" and input_map is not None:
        return input_map.as_format()
    return None if name is None else FORMATS[name]


def _matches(value: Any) -> Iterator[tuple[Format, Match]]:
    if (record := _first_object(value)) is not None:
        for known in FORMATS.values():
            try:
                if (match := known.recognises(record)) and not (known.name in _LOOSE and _only_looks_alike(record)):
                    yield known, match
            except SHAPE_ERRORS:
                continue


def _only_looks_alike(record: dict[str, Any]) -> bool:
    says_something = is_row(record) or bool(record.get("role") and record.get("content"))
    return not says_something and shape_of(record) is not None


def _first_object(value: Any, depth: int = 3) -> dict[str, Any] | None:
    """A stream's chunk may be a tuple, with a name or a namespace before its data."""
    if type(value) is list and depth:
        return next(filter(None, (_first_object(item, depth - 1) for item in value[:3])), None)
    return value if type(value) is dict else None


def is_plainly_no_trace(file: TraceFile, head: list[Record]) -> bool:
    """For a file of no known format. In doubt it is a trace, so that it is an error and not a silent gap."""
    if file.diagnostics.error_count or not head:
        return False
    records = [record for _, record in head]
    if file.name.endswith(".meta.json") or all(map(is_own_document, records)):
        return True
    is_event_log = len(records) > 1 and any(
        type(record) is dict and not record.keys().isdisjoint(("type", "event", "kind")) for record in records
    )
    words = (leaf.replace("_", "").lower() for leaf in leaves(records) if type(leaf) is str and len(leaf) < 16)
    return not is_event_log and _TRACE_WORDS.isdisjoint(words)


def explain_no_format(file: TraceFile, head: list[Record], *, has_array: bool, has_map: bool) -> None:
    diagnostics = file.diagnostics
    if diagnostics.errors:
        # One cause serves better than an error for each line of a file that is no trace.
        del diagnostics.errors[1:]
        diagnostics.error_count = 1
    elif not head:
        file.error(None, "this file holds only an empty array" if has_array else "this file is empty")
    else:
        at, value = head[0]
        keys = file.quote.text(", ".join(file.quote.redact(list(value))), 100) if type(value) is dict else ""
        shape = f"has the keys {keys}" if keys else f"is {kind_of(value)}"
        advice = "no record fits [input.map]" if has_map else advice_on(_first_object(value) or {})
        advice = advice or "[input.map] can describe a home-made log"
        file.error(at.line, f"unknown trace format: the first record {shape}; {advice}")
