"""Stops the reading of a file that would take minutes, or all memory, and could not pass anyway."""

import mmap
from contextlib import ExitStack

from tracecheck.inputs import limits
from tracecheck.inputs.encoding import BLOCK, UnreadableError
from tracecheck.report.diagnostics import FileDiagnostics

_ERRORS_LISTED = 10
_PIECE = 256 * limits.MIB


def refusal(cause: str, line: int) -> UnreadableError:
    return UnreadableError(f"{cause}; the rest was not read", line)


def out_of_memory(line: int) -> UnreadableError:
    return refusal("there is not enough memory for the record that starts here", line)


class Junk:
    """What one file has held so far that is no trace."""

    def __init__(self, file: FileDiagnostics) -> None:
        self.tiny_records = 0
        self._diagnostics = file.diagnostics

    def refuse_too_much(self, line: int) -> None:
        if self._diagnostics.error_count > limits.MAX_UNREADABLE:
            cause = f"more than {limits.MAX_UNREADABLE:,} records could not be read"
        elif self.tiny_records > limits.MAX_TINY:
            cause = f"more than {limits.MAX_TINY:,} records are too short to be part of a trace"
        else:
            return
        del self._diagnostics.errors[_ERRORS_LISTED:]  # a full list would have no room for this cause
        raise refusal(cause, line)


def refuse_crowded(record: str | bytes, line: int, start: int = 0) -> None:
    """Counts the arrays and objects in the text of a record, without making them."""
    if len(record) - start <= 2 * limits.MAX_CONTAINERS:
        return
    containers, in_string, escape = 0, False, b""
    for at in range(start, len(record), BLOCK):
        piece = record[at : at + BLOCK]
        block = escape + (piece if isinstance(piece, bytes) else piece.encode(errors="replace"))
        block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if block.endswith(b"\\") else b""
        parts = block.split(b'"')
        outside = b"".join(parts[in_string::2])
        in_string ^= len(parts) % 2 == 0
        containers += outside.count(b"[") + outside.count(b"{")
        if containers > limits.MAX_CONTAINERS:
            raise refusal(f"this record has more than {limits.MAX_CONTAINERS:,} arrays and objects", line)


def has_room(size: int) -> bool:
    """Whether this much more memory could be had. The pages are never touched, so asking is cheap."""
    try:
        with ExitStack() as held:  # in pieces, since Linux refuses one mapping larger than the machine's memory
            for done in range(0, size, _PIECE):
                held.enter_context(mmap.mmap(-1, min(_PIECE, size - done), access=mmap.ACCESS_COPY))
    except OSError:
        return False
    return True
