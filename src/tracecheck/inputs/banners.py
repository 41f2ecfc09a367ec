"""The lines for people that some agents print around their JSON. They are blanked, so that line numbers hold."""

from collections.abc import Iterator
from typing import BinaryIO

from tracecheck._util.patterns import lazy_pattern
from tracecheck.inputs.encoding import BLOCK, peek, stream_of

_OPENS_WITH_BANNER = lazy_pattern(
    rb"(?:\s|\x1b\[[\d;?]*[A-Za-z])*"
    rb"(?:Exporting session: |OpenHands CLI terminal UI|Initializing agent\.\.\.|Agent is working|--JSON Event--)"
)
# Older versions of OpenCode do not end this line, so the export starts on it.
_EXPORTING = lazy_pattern(rb"Exporting session: \w*")
_LOOKS_LIKE_JSON = lazy_pattern(rb'\s*(?:\{|\[\s*(?:\{|$))|.*"(?:kind|type|role)":')
_HEAD = 256


def without_banners(stream: BinaryIO) -> BinaryIO:
    """Any stream that does not open with such a line is left as it is."""
    head, stream = peek(stream, _HEAD)
    if not _OPENS_WITH_BANNER.match(head):
        return stream
    pieces = _json_only(stream)
    return stream_of(lambda: next(pieces, b""))


def _json_only(stream: BinaryIO) -> Iterator[bytes]:
    """A value that spans lines goes on until a bracket closes it at the start of a line."""
    is_in_value, starts_line, keeps = False, True, True
    while piece := stream.readline(BLOCK):
        if starts_line:
            if not is_in_value and (banner := _EXPORTING.match(piece)):
                piece = piece[banner.end() :] or b"\n"
            keeps = is_in_value or _LOOKS_LIKE_JSON.match(piece) is not None
            is_in_value = piece[:1] not in b"}]" if is_in_value else piece.strip() in (b"{", b"[")
        starts_line = piece.endswith(b"\n")
        if keeps or starts_line:
            yield piece if keeps else b"\n"
