"""Cuts a stream into JSON records: one a line, until something spans lines."""

import io
import json
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import compress, count, repeat
from typing import Any, BinaryIO

from orjson import JSONDecodeError, loads

from tracecheck._util.values import repair, value_at
from tracecheck.inputs import limits
from tracecheck.inputs.documents import STRAY, TOO_MANY_DIGITS, Documents, Record, describe, skip_space
from tracecheck.inputs.encoding import decode
from tracecheck.inputs.junk import Junk, has_room, out_of_memory, refusal, refuse_crowded
from tracecheck.inputs.long_lists import LongLists, opening_in
from tracecheck.report.diagnostics import FileDiagnostics
from tracecheck.trace.malformed import TOO_DEEP
from tracecheck.trace.origin import Origin

# Small enough that the records of one block stay in the processor's cache.
LINES_BLOCK = 1 << 17


class Records:
    """The records of a stream, a few at a time. The elements of a top-level array are records of their own."""

    def __init__(
        self,
        stream: BinaryIO,
        file: FileDiagnostics,
        long_lists: LongLists,
        progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._long_lists = long_lists
        self._stream = stream
        self._file = file
        self._progress = progress
        # Known at the end. `lines` stays None unless every record was on a line of its own.
        self.lines: int | None = None
        self.has_array = False
        self._junk = Junk(file)
        self._line = 1  # the first that is not yet parsed

    def __iter__(self) -> Iterator[list[Record]]:
        try:
            yield from self._batches()
        except MemoryError:
            raise out_of_memory(self._line) from None

    def _batches(self) -> Iterator[list[Record]]:
        while block := self._stream.read(LINES_BLOCK):
            self._junk.refuse_too_much(self._line)
            if self._line == 1 and block.lstrip().startswith(b"["):
                yield from self._documents(block)
                return
            if block.isspace():
                self._line += block.count(b"\n")
                block = block[block.rfind(b"\n") + 1 :]
            lines = io.BytesIO(block).readlines()
            unfinished = lines.pop() if lines and not block.endswith(b"\n") else b""
            if unfinished:
                rest = self._stream.readline(LINES_BLOCK)
                unfinished += rest
                if len(rest) < LINES_BLOCK or rest.endswith(b"\n"):
                    lines.append(unfinished)
                    unfinished = b""
            records, parsed = self._parse(lines)
            if len(block) < (limits.TINY + 1) * len(records):
                self._junk.tiny_records += len(records)
            self._line += parsed
            yield records
            if parsed < len(lines):
                yield from self._documents(b"".join([*lines[parsed:], unfinished]))
                return
            if unfinished and (spanning := (yield from self._long_line(unfinished))):
                yield from self._documents(spanning)
                return
            self._progress()
        self.lines = self._line - 1

    def _long_line(self, start: bytes) -> Generator[list[Record], None, bytes]:
        """Returns what was read of it, if its record goes on past that."""
        line, size = start, limits.LARGE_DOCUMENT
        while self._line == 1 and size < limits.MAX_LINE:
            line += self._stream.readline(max(size - len(line), 0))
            if len(line) < size or line.endswith(b"\n"):
                break
            if opening_in(line.decode(errors="ignore"), 0, self._long_lists):
                return line
            size *= 4
        if not line.endswith(b"\n"):
            line += self._stream.readline(max(limits.MAX_LINE + 1 - len(line), 0))
        if len(line) > limits.MAX_LINE and not line.endswith(b"\n"):
            raise refusal(f"this line is longer than the limit of {limits.MAX_LINE // limits.MIB} MiB", self._line)
        refuse_crowded(line, self._line)
        # orjson ends the process if an allocation fails, where the standard library raises MemoryError.
        if has_room(limits.PARSING_MEMORY_A_BYTE * len(line)):
            records, parsed = self._parse([line])
        else:
            values = self._read_leniently(line, self._line)
            if not has_room(limits.WORKING_MEMORY_A_BYTE * len(line)):
                raise out_of_memory(self._line)
            records, parsed = [(Origin(self._file.name, self._line), one) for one in values or ()], values is not None
        if not parsed:
            return line
        del line
        self._line += 1
        yield records
        return b""

    def _parse(self, lines: list[bytes]) -> tuple[list[Record], int]:
        """The records, and how many lines precede one that spans lines. No Python runs for a line that orjson takes."""
        name, first, total = self._file.name, self._line, len(lines)
        records: list[Record] = []
        unparsed, texts = iter(lines), iter(lines)
        numbers: Iterator[int] = count(first)
        has_blanks = True
        while True:
            values: list[Any] = []
            with suppress(JSONDecodeError):
                values.extend(map(loads, unparsed))  # what came before a refusal stays
            records += zip(map(Origin, repeat(name, len(values)), numbers, repeat(""), texts), values, strict=True)
            if (refused := next(texts, None)) is None:
                return records, total
            number = next(numbers)
            if has_blanks and not refused.removeprefix(BOM_UTF8).strip():
                # All are dropped at once, since a refusal costs as much as several records.
                rest, has_blanks = list(texts), False
                filled = list(map(bytes.strip, map(bytes.removeprefix, rest, repeat(BOM_UTF8))))
                unparsed, texts, numbers = compress(rest, filled), compress(rest, filled), compress(numbers, filled)
            elif (lenient := self._read_leniently(refused, number)) is None:
                return records, number - first
            else:
                records += zip(repeat(Origin(name, number)), lenient)

    def _documents(self, head: bytes) -> Iterator[list[Record]]:
        documents = Documents(self._stream, self._line, self._file, self._junk, self._progress, self._long_lists)
        for record in documents.records(head):
            yield [record]
        self.has_array = documents.arrays > 0

    def _read_leniently(self, raw: bytes, line: int) -> list[Any] | None:
        """The values on a line that orjson refuses, or None if one goes on past the line's end."""
        file = self._file
        text, stray = decode(raw.rstrip())
        values = []
        at = skip_space(text, 0)
        try:
            while at < len(text):
                value, end = value_at(text, at)
                values.append(repair(value, text[at:end]))
                if end - at <= limits.TINY and len(values) > 1:
                    self._junk.tiny_records += 1
                    self._junk.refuse_too_much(line)
                at = skip_space(text, end)
        except json.JSONDecodeError as error:
            if error.pos >= len(text) and raw.endswith(b"\n"):
                return None
            file.error(line, describe(error))
        except RecursionError:
            file.error(line, TOO_DEEP)
        except ValueError:
            file.error(line, TOO_MANY_DIGITS)
        if stray is not None and values:
            file.warn(line, STRAY)
        return values
