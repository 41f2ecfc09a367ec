"""gzip, Zstandard and Inspect's zip files, told by their first bytes."""

import sys
from collections.abc import Callable
from typing import BinaryIO

from tracecheck.inputs.encoding import BLOCK, UnreadableError, peek, stream_of

_UNSUPPORTED = {b"BZh9": "compressed with bzip2", b"\xfd7zX": "compressed with xz"}


def decompressed(stream: BinaryIO) -> BinaryIO:
    head, stream = peek(stream, 4)
    if head.startswith(b"\x1f\x8b"):
        import gzip
        import zlib

        return _guarded(gzip.GzipFile(fileobj=stream).read1, "gzip", (gzip.BadGzipFile, zlib.error))
    if head == b"\x28\xb5\x2f\xfd" or head[1:] == b"\x2a\x4d\x18":  # a frame, or the skippable one that pzstd writes
        return unzstd(stream)
    if head == b"PK\x03\x04":
        from tracecheck.inputs.eval_archive import as_lines

        return as_lines(stream, unzstd)
    if head in _UNSUPPORTED:
        raise UnreadableError(f"this file is {_UNSUPPORTED[head]}; unpack it, or use gzip or Zstandard")
    return stream


def unzstd(stream: BinaryIO) -> BinaryIO:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return _guarded(zstd.ZstdFile(stream).read1, "Zstandard", (zstd.ZstdError,))


def _guarded(read: Callable[[int], bytes], name: str, damage: tuple[type[Exception], ...]) -> BinaryIO:
    def more() -> bytes:
        try:
            return read(BLOCK)
        except EOFError:
            raise UnreadableError(f"the {name} data is cut off") from None
        except damage as error:
            raise UnreadableError(f"the {name} data is damaged: {error}") from None

    return stream_of(more)
