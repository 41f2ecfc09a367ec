"""The end of an agent's own transcript, for what its payloads leave out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tracecheck._util.values import parse_json

_FIRST_READ = 1 << 15
# One record may hold a megabyte of output, escaped and more than once.
FAR = 1 << 24
NEAR = 1 << 19


def latest_records(path: Any, holding: str, most_bytes: int) -> Iterator[dict[str, Any]]:
    """The records whose line holds this text, from the last. A file or a line that cannot be read gives none."""
    wanted = holding.encode(errors="replace")
    if type(path) is not str or not os.path.isfile(path):
        return
    with suppress(OSError), open(path, "rb") as file:
        start = file.seek(0, os.SEEK_END)
        earliest, size, rest = max(0, start - most_bytes), _FIRST_READ, b""
        while start > earliest:
            end, start = start, max(earliest, start - size)
            file.seek(start)
            lines, size = file.read(end - start) + rest, size * 4
            if start:
                rest, _, lines = lines.partition(b"\n")
            yield from _records_in(lines, wanted)


def latest_of_types(path: Any, types: Sequence[str]) -> dict[str, Any]:
    """Empty if there is none near the end."""
    return next((record for record in latest_records(path, '"type"', NEAR) if record.get("type") in types), {})


def _records_in(lines: bytes, wanted: bytes) -> Iterator[dict[str, Any]]:
    end = len(lines)
    while (found := lines.rfind(wanted, 0, end)) >= 0:
        start = lines.rfind(b"\n", 0, found) + 1
        try:
            record = parse_json(lines[start:end].partition(b"\n")[0].decode(errors="replace"))
        except ValueError:  # it is still being written
            record = None
        if type(record) is dict:
            yield record
        end = start
