"""Cuts a stream into JSON records: one a line, until something spans lines."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count, repeat
from typing import Any, BinaryIO

from orjson import JSONDecodeError, loads

from tracecheck._util.values import repair
from tracecheck.inputs import limits
from tracecheck.inputs.documents import DECODER, STRAY, Documents, Record, describe, skip_space
from tracecheck.inputs.encoding import UnreadableError, decode
from tracecheck.report.diagnostics import FileDiagnostics
from tracecheck.trace.malformed import TOO_DEEP
from tracecheck.trace.origin import Origin

# Small enough that the records of one block stay in the processor's cache.
LINES_BLOCK = 1 << 17


class Records:
    """The records of a stream, a few at a time. The elements of a top-level array are records of their own."""

    def __init__(self, stream: BinaryIO, file: FileDiagnostics, progress: Callable[[], None] = lambda: None) -> None:
        self._stream = stream
        self._file = file
        self._progress = progress
        # Known at the end. `lines` stays None unless every record was on a line of its own.
        self.lines: int | None = None
        self.has_array = False

    def __iter__(self) -> Iterator[list[Record]]:
        first = 1
        while block := self._stream.read(LINES_BLOCK):
            if first == 1 and block.lstrip().startswith(b"["):
                yield from self._documents(block, first)
                return
            lines = io.BytesIO(block).readlines()
            too_long = False
            if not block.endswith(b"\n"):
                rest = self._stream.readline(limits.MAX_LINE)
                too_long = len(rest) == limits.MAX_LINE and not rest.endswith(b"\n")
                lines[-1:] = [] if too_long else [lines[-1] + rest]
            records, parsed = self._parse(lines, first, may_span=not too_long)
            yield records
            if parsed < len(lines):
                yield from self._documents(b"".join(lines[parsed:]), first + parsed)
                return
            first += len(lines)
            if too_long:
                limit = limits.MAX_LINE // limits.MIB
                raise UnreadableError(
                    f"this line is longer than the limit of {limit} MiB; the rest was not read", first
                )
            self._progress()
        self.lines = first - 1

    def _parse(self, lines: list[bytes], first: int, *, may_span: bool) -> tuple[list[Record], int]:
        """The records, and how many lines precede one that spans lines. No Python runs for a line that orjson takes."""
        name = self._file.name
        records: list[Record] = []
        unparsed = iter(lines)
        texts = iter(lines)
        done = 0
        while done < len(lines):
            values: list[Any] = []
            with suppress(JSONDecodeError):
                values.extend(map(loads, unparsed))  # what came before a refusal stays
            origins = map(Origin, repeat(name, len(values)), count(first + done), repeat(""), texts)
            records += zip(origins, values, strict=True)
            done += len(values)
            if done < len(lines) and not (refused := next(texts)).isspace():
                lenient = _read_leniently(refused, first + done, self._file)
                if lenient is None and may_span:
                    return records, done
                records += zip(repeat(Origin(name, first + done)), lenient or ())
            done += 1
        return records, len(lines)

    def _documents(self, head: bytes, line: int) -> Iterator[list[Record]]:
        documents = Documents(head, self._stream, line, self._file, self._progress)
        for record in documents:
            yield [record]
        self.has_array = documents.arrays > 0


def _read_leniently(raw: bytes, line: int, file: FileDiagnostics) -> list[Any] | None:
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
        file.error(line, describe(error))
    except RecursionError:
        file.error(line, TOO_DEEP)
    except ValueError:
        file.error(line, "not readable JSON: a number has too many digits")
    if stray is not None and values:
        file.warn(line, STRAY)
    return values
