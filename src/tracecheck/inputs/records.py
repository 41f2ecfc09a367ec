"""Cuts a stream into JSON records: one a line, until something spans lines."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, repeat
from typing import Any, BinaryIO

from orjson import JSONDecodeError, loads

from tracecheck._util.values import repair
from tracecheck.inputs import limits
from tracecheck.inputs.documents import DECODER, STRAY, Documents, Record, describe, skip_space
from tracecheck.inputs.encoding import UnreadableError, decode
from tracecheck.trace.file import Trace

# Small enough that the records of one block stay in the processor's cache.
LINES_BLOCK = 1 << 17


def read_records(stream: BinaryIO, trace: Trace, progress: Callable[[], None]) -> Iterator[Record]:
    """Yield (line, pointer, value). The elements of a top-level array are records of their own."""
    return chain.from_iterable(_batches(stream, trace, progress))


def _batches(stream: BinaryIO, trace: Trace, progress: Callable[[], None]) -> Iterator[Iterable[Record]]:
    """Lines are parsed a block at a time, so that no Python code runs for a line that orjson accepts."""
    first = 1
    lines: list[bytes] = []
    trace.source_of = lambda line: lines[line - first] if 0 <= line - first < len(lines) else b""
    while block := stream.read(LINES_BLOCK):
        first += len(lines)
        if first == 1 and block.lstrip().startswith(b"["):
            yield Documents(block, stream, 1, trace, progress)
            return
        lines = io.BytesIO(block).readlines()
        too_long = False
        if not block.endswith(b"\n"):
            rest = stream.readline(limits.MAX_LINE)
            too_long = len(rest) == limits.MAX_LINE and not rest.endswith(b"\n")
            lines[-1:] = [] if too_long else [lines[-1] + rest]
        parsed = map(loads, lines)
        done = 0
        while done < len(lines):
            values: list[Any] = []
            with suppress(JSONDecodeError):
                values.extend(parsed)  # what came before a refusal stays, and `parsed` goes on after it
            yield zip(count(first + done), repeat(""), values)
            done += len(values)
            if done < len(lines) and not lines[done].isspace():
                lenient = _read_leniently(lines[done], first + done, trace)
                if lenient is None and not too_long:
                    yield Documents(b"".join(lines[done:]), stream, first + done, trace, progress)
                    return
                yield zip(repeat(first + done), repeat(""), lenient or ())
            done += 1
        if too_long:
            message = (
                f"this line is longer than the limit of {limits.MAX_LINE // limits.MIB} MiB; the rest was not read"
            )
            raise UnreadableError(message, first + len(lines))
        progress()
    trace.lines = first + len(lines) - 1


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
