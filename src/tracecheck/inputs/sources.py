"""One trace to read: a file, a URL, standard input or bytes in memory."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

from msgspec import Struct

from tracecheck._util.values import well_formed
from tracecheck.inputs.changes import Stamp, open_watched
from tracecheck.inputs.remote import open_remote, remote_stamp, shown

STDIN = "-"
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".eval")
_WORK_A_FILE = 16 << 10
_OWN = ("/dev/fd/", "/dev/stdin", "/proc/self/")


class Source(Struct, frozen=True):
    path: str
    size: int = 0
    folder: str | None = None
    data: bytes | None = None
    # What a relative path starts from, where that may not be the working directory.
    base: str = ""
    # A subagent's file, which is no run of its own if an earlier file's run has taken it in.
    is_subagents: bool = False
    # For a folder that is one trace, its files in order.
    parts: tuple["Source", ...] = ()
    # For a copy of what git holds: the names there of this file and of those beside it, by their paths.
    names: Mapping[str, str] | None = None

    @property
    def is_remote(self) -> bool:
        return is_url(self.path)

    @property
    def name(self) -> str:
        if self.names is not None:
            return self.names[self.path]
        if self.is_remote:
            return shown(self.path)
        return "<stdin>" if self.path == STDIN else well_formed(self.path)

    @property
    def can_be_reopened(self) -> bool:
        """By another process. A pipe cannot, and a name under /dev stands for this process's own descriptor."""
        is_own = self.path == STDIN or self.path.startswith(_OWN)
        return self.is_remote or (not is_own and os.path.isfile(self.path))

    @property
    def is_local_file(self) -> bool:
        is_named = self.data is None and self.path != STDIN and not self.path.startswith(_OWN)
        return is_named and os.path.isfile(os.path.join(self.base, self.path))

    @property
    def work(self) -> int:
        """A guess at the cost of checking it, in bytes of plain JSONL."""
        return self.size * (5 if self.path.endswith((".gz", ".zst")) else 1) + _WORK_A_FILE

    def stamp(self) -> Stamp:
        """Of the file that has this name now. Raises OSError."""
        return remote_stamp(self.path) if self.is_remote else Stamp.of(os.path.join(self.base, self.path))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Raises OSError, also at the end if the file has changed other than by growing."""
        if self.data is not None:
            yield io.BytesIO(self.data)
        elif self.path == STDIN:
            if sys.stdin is None:
                raise OSError("standard input is closed")
            yield sys.stdin.buffer
        elif self.is_remote:
            with open_remote(self.path, self.size) as remote:
                yield remote
        elif os.path.isfile(path := os.path.join(self.base, self.path)) and not self.path.startswith(_OWN):
            with open_watched(path, self.size) as stream:
                yield stream
        else:
            with open(path, "rb") as stream:
                yield stream


def is_url(path: str) -> bool:
    return "://" in path and not os.path.lexists(path)


def is_trace_name(name: str) -> bool:
    # macOS leaves a binary "._name" beside each file that it copies to another file system.
    return name.lower().removesuffix(".gz").removesuffix(".zst").endswith(_SUFFIXES) and not name.startswith("._")
