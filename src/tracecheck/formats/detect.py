"""Tells a file's format from its first records, or says why it has none."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import kind_of, leaves
from tracecheck.formats.base import SHAPE_ERRORS, Match
from tracecheck.formats.registry import FORMATS
from tracecheck.inputs.documents import Record
from tracecheck.trace.file import Trace

RECORDS_TO_DETECT = 1000
# Each record that was read to tell, with the number of the array that it is in.
Head = list[tuple[int, Record]]
_TRACE_WORDS = frozenset(
    {"assistant", "functioncall", "messages", "role", "spanid", "spans", "steps", "tool", "toolcall", "toolcalls"}
    | {"toolname", "tooluse", "trajectory"}
)


def detect(records: Iterator[Record], trace: Trace) -> tuple[str | None, Head]:
    head: Head = []
    fallback = None
    input_map = trace.options.input_map
    for record in records:
        head.append((trace.arrays, record))
        if input_map is not None and input_map.recognises(record[2]):
            return "map", head
        for name, match in _matches(record[2]):
            if match is Match.SURE:
                return name, head
            fallback = fallback or name
        if len(head) == RECORDS_TO_DETECT:
            break
    return fallback, head


def _matches(value: Any) -> Iterator[tuple[str, Match]]:
    record = value[0] if type(value) is list and value else value
    if type(record) is dict:
        for name, known in FORMATS.items():
            try:
                if match := known.recognises(record):
                    yield name, match
            except SHAPE_ERRORS:
                continue


def is_plainly_no_trace(trace: Trace, head: Head) -> bool:
    """For a file of no known format. In doubt it is a trace, so that it is an error and not a silent gap."""
    if trace.log.error_count or not head:
        return False
    if trace.file.endswith(".meta.json"):
        return True
    records = [record for _, (_, _, record) in head]
    is_event_log = len(records) > 1 and any(
        type(record) is dict and not record.keys().isdisjoint(("type", "event", "kind")) for record in records
    )
    words = (leaf.replace("_", "").lower() for leaf in leaves(records) if type(leaf) is str and len(leaf) < 16)
    return not is_event_log and _TRACE_WORDS.isdisjoint(words)


def explain_no_format(trace: Trace, head: Head) -> None:
    log = trace.log
    if log.errors:
        # One cause serves better than an error for each line of a file that is no trace.
        del log.errors[1:]
        log.error_count = 1
    elif not head:
        trace.error(None, "this file holds only an empty array" if trace.arrays else "this file is empty")
    else:
        line, _, value = head[0][1]
        keys = trace.quote.text(", ".join(trace.quote.redact(list(value))), 100) if type(value) is dict else ""
        shape = f"has the keys {keys}" if keys else f"is {kind_of(value)}"
        advice = "no record fits [input.map]" if trace.options.input_map else "[input.map] can describe a home-made log"
        trace.error(line, f"unknown trace format: the first record {shape}; {advice}")
