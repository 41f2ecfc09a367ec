"""One trace to read: a file, a URL, standard input or bytes in memory."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from msgspec import Struct

from tracecheck._util.values import well_formed
from tracecheck.inputs.remote import open_remote, shown

STDIN = "-"
_WORK_A_FILE = 16 << 10


class Source(Struct, frozen=True):
    path: str
    size: int = 0
    folder: str | None = None
    data: bytes | None = None
    # What a relative path starts from, where that may not be the working directory.
    base: str = ""

    @property
    def is_remote(self) -> bool:
        return is_url(self.path)

    @property
    def name(self) -> str:
        if self.is_remote:
            return shown(self.path)
        return "<stdin>" if self.path == STDIN else well_formed(self.path)

    @property
    def can_be_reopened(self) -> bool:
        """By another process. A pipe cannot, and a name under /dev stands for this process's own descriptor."""
        is_own = self.path == STDIN or self.path.startswith(("/dev/fd/", "/dev/stdin", "/proc/self/"))
        return self.is_remote or (not is_own and os.path.isfile(self.path))

    @property
    def work(self) -> int:
        """A guess at the cost of checking it, in bytes of plain JSONL."""
        return self.size * (5 if self.path.endswith((".gz", ".zst")) else 1) + _WORK_A_FILE

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.data is not None:
            yield io.BytesIO(self.data)
        elif self.path == STDIN:
            if sys.stdin is None:
                raise OSError("standard input is closed")
            yield sys.stdin.buffer
        elif self.is_remote:
            with open_remote(self.path) as remote:
                yield remote
        else:
            with open(os.path.join(self.base, self.path), "rb") as stream:
                yield stream


def is_url(path: str) -> bool:
    return "://" in path and not os.path.lexists(path)
