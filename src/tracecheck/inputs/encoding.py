"""Bytes as people save them, turned into a stream of UTF-8."""

import codecs
import io
from collections.abc import Callable
from typing import Any, BinaryIO

BLOCK = 1 << 18
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class UnreadableError(Exception):
    """The rest of a file cannot be read."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class _Chunks(io.RawIOBase):
    def __init__(self, more: Callable[[], bytes], first: bytes) -> None:
        self._more = more
        self._held = memoryview(first)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._held:
            self._held = memoryview(self._more())
        size = min(len(buffer), len(self._held))
        buffer[:size] = self._held[:size]
        self._held = self._held[size:]
        return size


def stream_of(more: Callable[[], bytes], first: bytes = b"") -> BinaryIO:
    """`first`, and then whatever `more` returns, until it returns nothing."""
    return io.BufferedReader(_Chunks(more, first), BLOCK)


def peek(stream: BinaryIO, size: int) -> tuple[bytes, BinaryIO]:
    """The first bytes, and a stream that still holds them. It works on pipes too."""
    head = stream.read(size)
    if isinstance(stream, io.BufferedReader | io.BytesIO) and stream.seekable():
        stream.seek(-len(head), io.SEEK_CUR)
        return head, stream
    return head, stream_of(lambda: stream.read(BLOCK), head)


def as_utf8(stream: BinaryIO) -> BinaryIO:
    head, stream = peek(stream, 4)
    if head.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
        return stream
    codec = wide_codec(head)
    if codec is None:
        return stream
    text = io.TextIOWrapper(stream, codec, errors="replace", newline="")
    return stream_of(lambda: text.read(BLOCK).encode())


def wide_codec(head: bytes) -> str | None:
    """The codec of UTF-16 or UTF-32 text. With no BOM, the zero bytes of its first characters give it away."""
    for bom, codec in _BOMS:
        if head.startswith(bom):
            return codec
    zeros = [byte == 0 for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# The commonest source of stray bytes is Windows-1252, and reading them so lets a rule on "café" still match.
STRAY_BYTES = "tracecheck.stray"
codecs.register_error(STRAY_BYTES, _as_windows_1252)


def decode(data: bytes) -> tuple[str, int | None]:
    """The text, and the offset of the first byte that was not UTF-8."""
    try:
        return data.decode(), None
    except UnicodeDecodeError as error:
        return data.decode(errors=STRAY_BYTES), error.start
