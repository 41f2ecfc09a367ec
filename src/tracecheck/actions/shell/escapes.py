"""The backslash escapes of `$'...'`."""

import re
import sys

_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|c.|.)", re.DOTALL)
_NAMED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def decode_ansi_c(body: str) -> str:
    return _ESCAPE.sub(_decode, body).partition("\0")[0]


def _decode(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8) & 0xFF)
    if len(code) == 1:
        return _NAMED.get(code, escape[0])
    if code[0] == "c":
        return chr(ord(code[1]) & 0x1F)
    point = int(code[1:], 16)
    return "\ufffd" if point > sys.maxunicode or 0xD800 <= point <= 0xDFFF else chr(point)
