"""Tells a file that only grew while it was read from one that was cut short or rewritten."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO
from zlib import crc32

from msgspec import Struct

from tracecheck.inputs.encoding import BLOCK

CHANGED = "it was replaced, cut short or rewritten during the check"
_BUFFER = 1 << 15


class Stamp(Struct, frozen=True):
    """A file at one moment. Any write gives it another `version`. An object in a store has no `inode`."""

    size: int
    version: object
    inode: int | None = None

    @classmethod
    def of(cls, file: str | int) -> "Stamp":
        status = os.stat(file)
        return cls(status.st_size, (status.st_mtime_ns, status.st_ctime_ns), status.st_ino)

    def may_continue(self, earlier: "Stamp") -> bool:
        return self.inode == earlier.inode and self.size >= earlier.size


@contextmanager
def watched(from_start: Callable[[], Any], stamp: Callable[[], Stamp], size_when_found: int) -> Iterator[BinaryIO]:
    """Buffers the raw stream that `from_start` opens. Raises OSError at the end unless what was read is still there."""
    before = stamp()
    if before.size < size_when_found:
        raise OSError(CHANGED)
    with from_start() as raw:
        summing = _Summing(raw)
        yield io.BufferedReader(summing, _BUFFER)
    if (after := stamp()) != before:
        with from_start() as raw:
            if not (after.may_continue(before) and summing.is_start_of(raw)):
                raise OSError(CHANGED)


@contextmanager
def open_watched(path: str, size_when_found: int) -> Iterator[BinaryIO]:
    """A regular file. It is held open, so it is read whole even if another takes its name."""
    with io.FileIO(path) as held:

        def from_start() -> io.FileIO:
            held.seek(0)
            return io.FileIO(held.fileno(), closefd=False)

        with watched(from_start, lambda: Stamp.of(held.fileno()), size_when_found) as stream:
            yield stream


class _Summing(io.RawIOBase):
    """Keeps a checksum of the bytes from the start, as far as they were read without a gap."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self._at = self._summed = self._sum = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._raw.readinto(buffer)
        if self._at <= self._summed < self._at + size:
            self._sum = crc32(buffer[self._summed - self._at : size], self._sum)
            self._summed = self._at + size
        self._at += size
        return size

    def seekable(self) -> bool:
        return bool(self._raw.seekable())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = int(self._raw.seek(offset, whence))
        return self._at

    def tell(self) -> int:
        return self._at

    def is_start_of(self, raw: Any) -> bool:
        checksum, left = 0, self._summed
        while left and (block := raw.read(min(left, BLOCK))):
            checksum, left = crc32(block, checksum), left - len(block)
        return not left and checksum == self._sum
