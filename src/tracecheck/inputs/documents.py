"""Records that are not one a line: arrays, and pretty-printed or concatenated documents.

orjson cannot say where a value ends, so these are cut by the standard library's decoder.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, BinaryIO

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import repair, value_at
from tracecheck.inputs import limits
from tracecheck.inputs.encoding import BLOCK, STRAY_BYTES
from tracecheck.inputs.junk import Junk, has_room, out_of_memory, refusal, refuse_crowded
from tracecheck.inputs.long_lists import AfterList, LaterItem, ListOpening, LongLists, opening_in
from tracecheck.report.diagnostics import FileDiagnostics
from tracecheck.trace.malformed import TOO_DEEP
from tracecheck.trace.origin import Document, Origin

Record = tuple[Origin, Any]
STRAY = "bytes that are not UTF-8 were read as Windows-1252"
TOO_MANY_DIGITS = "not readable JSON: a number has too many digits"
# A BOM counts as space: files joined with `cat` have one at each seam.
_SPACE = lazy_pattern("[ \t\r\n\ufeff]*")
_STAND_IN = "the list that was read"
_LONGEST_LITERAL = len("-Infinity")


def skip_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at


def describe(error: json.JSONDecodeError, column: int | None = None) -> str:
    """Name the cause of a syntax error without quoting the text, which may hold a secret."""
    text, at = error.doc, error.pos
    found = text[at : at + 1]
    if not found or error.msg.startswith("Unterminated"):
        return "not valid JSON: the record is cut off"
    if (found in "}]" and text[max(0, at - 200) : at].rstrip().endswith(",")) or "trailing comma" in error.msg:
        cause = "a trailing comma"
    elif text.startswith("```", at):
        cause = "a Markdown fence"
    elif text.startswith(("//", "/*", "#"), at):
        cause = "JSON has no comments"
    elif found in "'“”‘’":  # noqa: RUF001
        cause = "strings need straight double quotes"
    elif text.startswith(("True", "False", "None"), at):
        cause = "a Python literal; JSON has true, false and null"
    elif found == "\0":
        cause = "a NUL byte"
    elif found == "\r" and error.msg.startswith("Invalid control"):
        cause = "a line break inside a string"
    elif not found.isprintable() and not error.msg.startswith("Invalid control"):
        cause = f"the invisible character U+{ord(found):04X}"
    else:
        cause = error.msg.removesuffix(" at").replace("Expecting", "expected").replace("Invalid", "invalid")
    return f"not valid JSON: {cause} (column {column or error.colno})"


class _DamagedError(Exception):
    """The value at the cursor was reported as unreadable."""


class _LongListError(Exception):
    """The value at the cursor is too large to be one record."""

    def __init__(self, opening: ListOpening) -> None:
        self.opening = opening


class Documents:
    """Holds one record's text at a time, so an array may be of any size."""

    def __init__(
        self,
        stream: BinaryIO,
        line: int,
        file: FileDiagnostics,
        junk: Junk,
        progress: Callable[[], None],
        long_lists: LongLists,
    ) -> None:
        self._long_lists = long_lists
        self._stream = stream
        self._file = file
        self._junk = junk
        self.arrays = 0
        self._progress = progress
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._text = ""
        self._at = 0
        self._line = line
        self._indent: int | None = 0  # of the value at the cursor; None if it does not open its line
        self._exhausted = False

    def records(self, head: bytes) -> Iterator[Record]:
        """`head` is what was already taken from the stream."""
        try:
            self._append(head)
            yield from self._values()
        except MemoryError:
            self._text = ""
            raise out_of_memory(self._line) from None

    def _values(self) -> Iterator[Record]:
        while char := self._next_char():
            self._junk.refuse_too_much(self._line)
            try:
                if char == "[":
                    yield from self._elements()
                else:
                    yield self._record("", self._line, self._long_lists)
            except _LongListError as found:
                yield from self._parts(found.opening)
            except _DamagedError:
                self._skip_to_next(indent=0)

    def _elements(self) -> Iterator[Record]:
        """An element that opens its line is the record that starts there. Otherwise the array is."""
        self.arrays += 1
        opened = self._line
        self._step()
        index = 0
        char = self._next_char()
        self._junk.tiny_records += char == "]"
        while char and char != "]":
            self._junk.refuse_too_much(self._line)
            line, indent = self._line, self._indent
            try:
                yield self._record(f"/{index}" if line == opened else "", line)
                char = self._after_element()
            except _DamagedError:
                if indent is None:
                    raise
                if not self._skip_to_next(indent):
                    return
                char = self._next_char()
            index += 1
        if not char:
            self._file.error(opened, "not valid JSON: the array that opens here is cut off")
        self._step()

    def _parts(self, opening: ListOpening) -> Iterator[Record]:
        """Each has the line and the pointer that it would have in the whole. Past damage, the rest is skipped."""
        opened, key = self._line, opening.key
        # The brackets that are put in add no line.
        self._text, self._at = f"{self._text[self._at : opening.end]}]}}{self._text[opening.end :]}", 0
        try:
            yield self._record("", opened)
            for index in count(1):
                if self._next_char() != ",":
                    break
                self._step()
                self._next_char()
                at, item = self._record(f"/{key}/{index}", opened)
                yield at, LaterItem(item, opening.before)
            self._text, self._at, self._indent = f'{{"{_STAND_IN}":[null{self._text[self._at :]}', 0, None
            at, members = self._record("", opened)
            del members[_STAND_IN]
            if key in members:
                self._file.error(opened, f'this record has the key "{key}" twice')
            yield at, AfterList(members | {key: []})
        except _DamagedError:
            self._skip_to_next(indent=0)

    def _after_element(self) -> str:
        char = self._next_char()
        line = self._line
        if char == ",":
            self._step()
            char = self._next_char()
            if char == "]":
                self._file.error(line, "not valid JSON: a trailing comma")
        elif char and char != "]":
            self._file.error(line, "not valid JSON: expected ',' or ']' after an element of the array")
            if char != "{":
                raise _DamagedError
        return char

    def _record(self, pointer: str, line: int, long_lists: LongLists | None = None) -> Record:
        """The value at the cursor, which is what `pointer` leads to in the record that starts on `line`."""
        while True:
            try:
                value, end = value_at(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or error.pos >= len(self._text) - _LONGEST_LITERAL
                if may_be_cut and not self._exhausted:
                    is_large = len(self._text) - self._at > limits.LARGE_DOCUMENT
                    if long_lists and is_large and (opening := opening_in(self._text, self._at, long_lists)):
                        raise _LongListError(opening) from None
                    self._read_more()
                    continue
                self._report(error)
            except RecursionError:
                self._file.error(self._line, TOO_DEEP)
            except ValueError:
                self._file.error(self._line, TOO_MANY_DIGITS)
            else:
                source = self._text[self._at : end]
                if len(source) <= limits.TINY:
                    self._junk.tiny_records += 1
                elif len(source) > BLOCK and not has_room(limits.WORKING_MEMORY_A_BYTE * len(source)):
                    raise out_of_memory(self._line)
                at = Origin(self._file.name, line, pointer, Document(source, pointer, self.arrays, self._line - line))
                self._line += source.count("\n")
                self._at, self._indent = end, None
                return at, repair(value, source)
            raise _DamagedError

    def _report(self, error: json.JSONDecodeError) -> None:
        sibling = _opening(self._indent or 0).search(self._text, self._at, error.pos + 2)
        if sibling or error.pos >= len(self._text):
            self._file.error(self._line, "not valid JSON: the record is cut off")
        else:
            self._file.error(self._line + self._text.count("\n", self._at, error.pos), describe(error))

    def _skip_to_next(self, indent: int) -> bool:
        """Go to the next line that opens a value at this indent, so that the rest is still checked."""
        opening = _opening(indent)
        while (match := opening.search(self._text, self._at)) is None:
            self._move(len(self._text) if self._exhausted else max(self._at, len(self._text) - indent - 1))
            if self._exhausted:
                return False
            self._read_more()
        self._move(match.start())
        if self._at > BLOCK:  # each syntax error counts the lines of all the text before it
            self._text, self._at = self._text[self._at :], 0
        return True

    def _next_char(self) -> str:
        while True:
            end = skip_space(self._text, self._at)
            last_break = self._text.rfind("\n", self._at, end)
            if last_break >= 0:
                self._indent = end - last_break - 1
            elif self._indent is not None:
                self._indent += end - self._at
            self._move(end)
            if end < len(self._text) or self._exhausted:
                return self._text[end : end + 1]
            self._read_more()

    def _step(self) -> None:
        self._at += 1
        self._indent = None

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> None:
        held = len(self._text) - self._at
        if held > limits.MAX_DOCUMENT:
            raise refusal(
                f"this record is larger than the limit of {limits.MAX_DOCUMENT // limits.MIB} MiB", self._line
            )
        refuse_crowded(self._text, self._line, self._at)
        # Growing fourfold keeps the cost of decoding a large record again and again linear.
        data = self._stream.read(max(BLOCK, min(3 * held, limits.MAX_DOCUMENT + 1 - held)))
        self._exhausted = not data
        self._append(data)
        self._progress()

    def _append(self, data: bytes) -> None:
        try:
            text = self._decoder.decode(data, self._exhausted)
        except UnicodeDecodeError as error:
            self._file.warn(self._line + self._text.count("\n", self._at) + data.count(b"\n", 0, error.start), STRAY)
            self._decoder.errors = STRAY_BYTES
            text = self._decoder.decode(data, self._exhausted)
        self._text = self._text[self._at :] + text
        self._at = 0


def _opening(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n[ \t]{{{indent}}}[{{\[]")
