"""Regexes in the dialect of Rust's `regex` crate, which runs in linear time. pydantic-core ships that engine."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from pydantic_core import SchemaError, SchemaValidator, core_schema

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.text import shorten

_FIRST_REACH = 256
# How far a match is followed beyond its shortest form.
_WIDEST = 2000
_SPACE = lazy_pattern(r"\s|$")
_LINE_END = lazy_pattern(r"[\r\n]|$")
_WORD_EDGE = lazy_pattern(r"(?=[\W_])|(?<=[\W_])|$")


class Regex:
    __slots__ = ("_fits", "pattern", "search")

    def __init__(self, pattern: str, *, at_start: bool = False) -> None:
        self.pattern = pattern
        self._fits: Callable[[str], bool] | None = None
        self.search = _compile(pattern, pattern)
        if at_start:
            self.search = _compile(f"^{_as_group(pattern)}", pattern)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the matches are. The engine only says whether there is one, so this asks it about parts of the text."""
        done = 0
        while done < len(text) and (end := self._first_end(text, done)) is not None:
            start, done = self._widened(text, done, self._last_start(text, done, end), end)
            yield start, done

    def _first_end(self, text: str, start: int) -> int | None:
        """The reach doubles, so that the work goes by the distance to the match and not by the length of the text."""
        low, high = start, start + _FIRST_REACH
        while not self.search(text[start:high]):
            if high >= len(text):
                return None
            low, high = high, start + 2 * (high - start)
        ends = range(low + 1, min(high, len(text)) + 1)
        return ends[bisect_left(ends, True, key=lambda end: self.search(text[start:end]))]

    def _last_start(self, text: str, floor: int, end: int) -> int:
        starts = range(end - 1, floor - 1, -1)
        return starts[bisect_left(starts, True, hi=len(starts) - 1, key=lambda start: self.search(text[start:end]))]

    def _widened(self, text: str, floor: int, start: int, end: int) -> tuple[int, int]:
        """From the shortest match to the longest that stays within its words, or else ends with its line."""
        fits = self._fits = self._fits or _compile(f"\\A{_as_group(self.pattern)}\\z", self.pattern)
        word_end, line_end = (_next(mark, text, end) for mark in (_SPACE, _LINE_END))
        edges = [edge.start() for edge in _WORD_EDGE.finditer(text, end, word_end)]
        end = next((stop for stop in (line_end, *reversed(edges)) if fits(text[start:stop])), end)
        while start > floor and not text[start - 1].isspace() and fits(text[start - 1 : end]) and end - start < _WIDEST:
            start -= 1
        return start, end

    def __str__(self) -> str:
        """For a message. A long pattern would bury the finding, so a verbose one may name itself in a comment."""
        title = re.match(r"\(\?[a-z]*x[a-z]*\) *# *(.+)", self.pattern)
        return title[1].strip() if title else f"'{shorten(self.pattern.strip(), 60)}'"


def may_match_any(regexes: Sequence[Regex]) -> Callable[[str], bool] | None:
    """One search for several. None if they cannot be joined, as when two have a group of one name."""
    try:
        return _compile("|".join(_as_group(regex.pattern) for regex in regexes), "") if len(regexes) > 1 else None
    except ValueError:
        return None


def _as_group(pattern: str) -> str:
    """The line break ends a trailing comment in verbose mode, where it is itself ignored."""
    return f"(?:{pattern}(?x)\n)"


def _next(mark: re.Pattern[str], text: str, start: int) -> int:
    found = mark.search(text, start, start + _WIDEST)
    return found.start() if found else start


def _compile(source: str, written: str) -> Callable[[str], bool]:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=source, regex_engine="rust-regex")).isinstance_python
    except SchemaError as error:
        causes = re.findall(r"^error: (.*)", str(error), re.MULTILINE)
        cause = causes[-1] if causes else str(error).splitlines()[-1].strip().removeprefix("SchemaError: ")
        raise ValueError(f"invalid regex '{written}': {cause}") from None


def escape(text: str) -> str:
    """The text as a literal in a Rust regex."""
    return re.sub(r"[\\.+*?()|\[\]{}^$#&~-]", r"\\\g<0>", text)
