"""Cuts a stream into JSON records: one a line, until something spans lines."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from orjson import JSONDecodeError, loads

from tracecheck.model.trace import Trace
from tracecheck.model.values import repair
from tracecheck.readers import limits
from tracecheck.readers.documents import DECODER, STRAY, Documents, Record, describe, skip_space
from tracecheck.readers.encoding import BLOCK, UnreadableError, decode


def read_records(stream: BinaryIO, trace: Trace, progress: Callable[[], None]) -> Iterator[Record]:
    """Yield (line, pointer, value). The elements of a top-level array are records of their own."""
    number = 0
    raw = b""
    trace.source_of = lambda line: raw if line == number else b""
    while block := stream.read(BLOCK):
        if number == 0 and block.lstrip().startswith(b"["):
            yield from Documents(block, stream, 1, trace, progress)
            return
        rest = stream.readline(limits.MAX_LINE)
        if len(rest) == limits.MAX_LINE and not rest.endswith(b"\n"):
            too_long = UnreadableError(
                f"this line is longer than the limit of {limits.MAX_LINE // limits.MIB} MiB; the rest was not read",
                number + block.count(b"\n") + 1,
            )
            block, rest = block[: block.rfind(b"\n") + 1], b""
        else:
            too_long = None
        lines = io.BytesIO(block + rest)
        for raw in lines:
            number += 1
            try:
                value = loads(raw)
            except JSONDecodeError:
                if raw.isspace():
                    continue
                values = _read_leniently(raw, number, trace)
                if values is None and too_long is None:
                    yield from Documents(raw + lines.read(), stream, number, trace, progress)
                    return
                for value in values or ():
                    yield number, "", value
            else:
                yield number, "", value
        if too_long is not None:
            raise too_long
        progress()


def _read_leniently(raw: bytes, line: int, trace: Trace) -> list[Any] | None:
    """The values on a line that orjson refuses, or None if one goes on past the line's end."""
    text, stray = decode(raw.rstrip())
    values = []
    at = skip_space(text, 0)
    try:
        while at < len(text):
            value, at = DECODER.raw_decode(text, at)
            values.append(repair(value, text))
            at = skip_space(text, at)
    except json.JSONDecodeError as error:
        if error.pos >= len(text) and raw.endswith(b"\n"):
            return None
        trace.error(line, describe(error))
    except RecursionError:
        trace.error(line, limits.TOO_DEEP)
    except ValueError:
        trace.error(line, "not readable JSON: a number has too many digits")
    if stray is not None and values:
        trace.warn(line, STRAY)
    return values
