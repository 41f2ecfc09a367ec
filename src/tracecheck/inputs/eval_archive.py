"""Inspect's `.eval` log, a zip file, as JSONL: its header on line 1, and then a sample a line.

`zipfile` only lists the members. It cannot unpack Zstandard before Python 3.14, and sets no bound on it since.
"""

import io
import json
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from tracecheck.inputs import limits
from tracecheck.inputs.encoding import BLOCK, UnreadableError, stream_of

Unpack = Callable[[BinaryIO], BinaryIO]

# The only key of the line that stands for a sample which cannot be unpacked.
FAULT = "unreadable_sample"
_ZSTANDARD = 93
_ENCRYPTED = 1
# The second is all that a log has while its evaluation runs.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLES = "samples/"
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_SPOOLED_IN_MEMORY = 8 * limits.MIB
_DAMAGED = "the zip data is damaged"


def as_lines(stream: BinaryIO, unzstd: Unpack) -> BinaryIO:
    pieces = _pieces(stream, unzstd)
    return stream_of(lambda: next(pieces, b""))


def _pieces(stream: BinaryIO, unzstd: Unpack) -> Iterator[bytes]:
    if stream.seekable():
        yield from _lines(stream, unzstd)
        return
    with SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as copy:  # the list of members is at the end
        shutil.copyfileobj(stream, copy, BLOCK)
        yield from _lines(copy, unzstd)


def _lines(archive: IO[bytes], unzstd: Unpack) -> Iterator[bytes]:
    """A member is checked whole before it is given out. One that is at fault does not take the others with it."""
    for line, member in enumerate(_members(archive), 1):
        try:
            text = _text_of(archive, member, unzstd)
        except UnreadableError as error:
            if line == 1:
                raise UnreadableError(f"the header of this .eval log cannot be read: {error}", line) from None
            text = json.dumps({FAULT: f"this sample cannot be read: {error}"}).encode()
        yield text.replace(b"\n", b" ") + b"\n"


def _members(archive: IO[bytes]) -> list[ZipInfo]:
    """The header and the samples. Of two members with one name, the later replaces the earlier."""
    try:
        with ZipFile(archive) as listed:
            by_name = {member.filename: member for member in listed.infolist() if not member.is_dir()}
    except (BadZipFile, ValueError, NotImplementedError, IndexError, OverflowError, struct.error):
        raise UnreadableError("the zip data is cut off or damaged: its list of members cannot be read") from None
    header = next((by_name[name] for name in _HEADERS if name in by_name), None)
    if header is None:
        raise UnreadableError("this file is a zip archive, but no Inspect log; unpack it, or use gzip or Zstandard")
    samples = [member for name, member in by_name.items() if name.startswith(_SAMPLES)]
    if any(member.filename.endswith("/skeleton.json") for member in samples):
        raise UnreadableError("this .eval log has chunked samples; check the log that it was converted from")
    samples.sort(key=lambda member: member.header_offset)
    if any(one.header_offset + one.compress_size >= after.header_offset for one, after in pairwise(samples)):
        raise UnreadableError(f"{_DAMAGED}: its members overlap")
    for member in by_name.values():  # a sample whose name is damaged would be passed over
        if member is not header and not member.filename.startswith(_SAMPLES):
            _seek_data(archive, member)
    return [header, *samples]


def _seek_data(archive: IO[bytes], member: ZipInfo) -> None:
    if not 0 <= member.header_offset < 2**63:
        raise UnreadableError(_DAMAGED)
    archive.seek(member.header_offset)
    signature, name_length, extra_length = _LOCAL_HEADER.unpack(archive.read(30).ljust(30))
    name = archive.read(name_length + extra_length)[:name_length]
    if signature != b"PK\x03\x04" or member.orig_filename not in (name.decode(errors="replace"), name.decode("cp437")):
        raise UnreadableError(_DAMAGED)


def _text_of(archive: IO[bytes], member: ZipInfo, unzstd: Unpack) -> bytes:
    if member.flag_bits & _ENCRYPTED:
        raise UnreadableError("it is encrypted")
    if max(member.file_size, member.compress_size) > limits.MAX_LINE:
        raise UnreadableError(f"it is larger than the limit of {limits.MAX_LINE // limits.MIB} MiB")
    _seek_data(archive, member)
    text = _unpacked(archive.read(member.compress_size), member, unzstd)
    if len(text) != member.file_size or zlib.crc32(text) != member.CRC:
        raise UnreadableError(_DAMAGED)
    if not text.lstrip().startswith(b"{"):
        raise UnreadableError("it is not a JSON object")
    return text


def _unpacked(data: bytes, member: ZipInfo, unzstd: Unpack) -> bytes:
    """No more than one byte past the size that the member states."""
    if member.compress_type == ZIP_STORED:
        return data
    if member.compress_type == _ZSTANDARD:
        return unzstd(io.BytesIO(data)).read(member.file_size + 1)
    if member.compress_type != ZIP_DEFLATED:
        raise UnreadableError(f"it is compressed by method {member.compress_type}, not by deflate or Zstandard")
    try:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.file_size + 1)
    except zlib.error:
        raise UnreadableError(_DAMAGED) from None
