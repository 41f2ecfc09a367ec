"""A look at the files beside a trace. What cannot be opened is taken as absent: reading it as a trace says why.

A name from a trace becomes part of a path only through `plain_name`, so it cannot lead out of a folder.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracecheck.formats.files.long_lists import LONG_LISTS
from tracecheck.inputs.compression import decompressed
from tracecheck.inputs.encoding import UnreadableError, as_utf8
from tracecheck.inputs.records import Records
from tracecheck.report.diagnostics import FileDiagnostics

_PACKINGS = ("", ".gz", ".zst")
_PLAIN = r"\w[\w@.-]{0,200}"
_BLOCK = 1 << 18
_LONGEST_MATCH = 4096


def plain_name(name: Any) -> str | None:
    return name if type(name) is str and re.fullmatch(_PLAIN, name, re.ASCII) else None


def unpacked(name: str) -> str:
    return name.removesuffix(".gz").removesuffix(".zst")


def stem_of(path: str) -> str:
    return os.path.splitext(unpacked(os.path.basename(path)))[0]


def file_at(path: str) -> str | None:
    """This file or a compressed copy, if it is a regular one and not empty."""
    for packing in _PACKINGS:
        with suppress(OSError, ValueError):
            if os.path.isfile(path + packing) and os.path.getsize(path + packing):
                return path + packing
    return None


def files_in(folder: str, start: str = "", end: str = "") -> list[str]:
    """The files whose names, less any ending for compression, start and end so."""
    try:
        names = sorted(name for name in os.listdir(folder or ".") if name.startswith(start))
    except OSError:
        return []
    paths = (os.path.join(folder, name) for name in names if unpacked(name).endswith(end))
    return [path for path in paths if file_at(path) == path]


def first_record(path: str, having: str = "") -> dict[str, Any]:
    """The first object, or the first near the start that has this key."""
    with suppress(OSError, UnreadableError), open(path, "rb") as stream:
        for batch in filter(None, Records(as_utf8(decompressed(stream)), FileDiagnostics(path), LONG_LISTS)):
            return next((one for _, one in batch if type(one) is dict and (not having or having in one)), {})
    return {}


def first_bytes(path: str, count: int) -> bytes:
    with suppress(OSError, UnreadableError), open(path, "rb", buffering=0) as raw:
        if (head := raw.read(count))[:1] == b"{" and b"\0" not in head:
            return head
        with open(path, "rb") as stream:
            return as_utf8(decompressed(stream)).read(count)
    return b""


def matches_in(path: str, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
    """The pattern's one group, perhaps twice for one place."""
    with suppress(OSError, UnreadableError), open(path, "rb") as stream:
        text, tail = as_utf8(decompressed(stream)), b""
        while block := text.read(_BLOCK):
            yield from pattern.findall(tail + block)
            tail = block[-_LONGEST_MATCH:]
