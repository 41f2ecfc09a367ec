"""Where values stand in a JSON text, so that one can be changed or taken out while the others keep their bytes."""

import json
import re
from typing import Any

JsonPath = tuple[str | int, ...]
_BETWEEN_VALUES = re.compile(r"[\ufeff \t\r\n,:]*")
# Python refuses to convert a very long number, which is then kept as text.
DECODER = json.JSONDecoder(strict=False, parse_int=lambda digits: int(digits) if len(digits) < 4000 else digits)


def as_text(line: bytes) -> str:
    return line.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def members(text: str, start: int = 0) -> list[tuple[Any, slice]]:
    """The items of the valid array at `start`, or an object's keys and values in turn, each with its place."""
    found = []
    at = _next_value(text, start) + 1
    while text[at := _next_value(text, at)] not in "]}":
        value, end = DECODER.raw_decode(text, at)
        found.append((value, slice(at, end)))
        at = end
    return found


def _place_of(text: str, path: JsonPath) -> slice:
    """The value must be there. Of a key that is repeated, it is the last."""
    place = slice(0, len(text))
    for step in path:
        inside = members(text, place.start)
        if isinstance(step, int):
            place = inside[step][1]
        else:
            place = {key: at for (key, _), (_, at) in zip(inside[::2], inside[1::2], strict=True)}[step]
    return place


def extended(text: str, path: JsonPath, addition: str) -> str:
    """With this JSON text at the end of the string, array or object at `path`."""
    place = _place_of(text, path)
    end = place.stop - 1
    needs_comma = text[end] != '"' and _next_value(text, place.start + 1) < end
    return f"{text[:end]}{',' * needs_comma}{addition}{text[end:]}"


def _next_value(text: str, start: int) -> int:
    between = _BETWEEN_VALUES.match(text, start)
    assert between is not None
    return between.end()
