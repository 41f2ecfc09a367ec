"""Finds many values as whole tokens in many texts, in one pass over the texts."""

import re
from collections.abc import Iterable, Iterator

from tracecheck.rules.kinds.grounded.addresses import LETTER, UNSPACED, addresses_in, is_address
from tracecheck.rules.kinds.grounded.dates import DateSearch, is_iso_date

Value = str | int | float

# Splitting gives word, separator, word, ... with an empty word between two separators, so a value that starts or ends
# with punctuation still needs a boundary there. A point between digits is part of its word.
_split = re.compile(rf"([\W{UNSPACED}](?!(?<=\d\.)\d))").split
_STARTS, _ENDS = rf"(?<!{LETTER})(?<!\d\.)", rf"(?!{LETTER}|\.\d)"
_NUMBER = re.compile(rf"{_STARTS}(-?)((?:0|[1-9][0-9]{{0,300}})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?){_ENDS}")
# In a row of CSV, in a list, or after a date or a time, a comma parts two numbers.
_GROUPED_DIGITS = re.compile(
    rf"{_STARTS}(?<![,\[])(?<!\d:)(?<!\d{{4}}-\d\d-)[1-9][0-9]{{0,2}}(?:,[0-9]{{3}}){{1,20}}+(?![0-9]|(?:\.[0-9]+)?,\w)"
)
_may_be_grouped = re.compile(r",[0-9]{3}").search
# Up to this many strings, a substring test rules a text out sooner than splitting it does.
_FEW = 16


class TokenSearch:
    """Each value is reported once, when it is first seen. Numbers, dates and addresses each have their own reading."""

    def __init__(self, values: Iterable[Value]) -> None:
        self._numbers: set[int | float] = set()
        self._addresses: set[str] = set()
        self._spelt: dict[str, set[str]] = {}  # by their form without grouping commas
        dates = set()
        for value in values:
            if not isinstance(value, str):
                self._numbers.add(value)
            elif is_iso_date(value):
                dates.add(value)
            elif is_address(value):
                self._addresses.add(value)
            else:
                self._spelt.setdefault(_ungrouped(value), set()).add(value)
        self._dates = DateSearch(dates)
        self._phrases = _PhraseSearch(self._spelt)

    @property
    def done(self) -> bool:
        return not (self._spelt or self._numbers or self._addresses or self._dates.wanted)

    def newly_in(self, source: Value) -> list[Value]:
        """The values that are in this string or number, and were in no earlier one."""
        found: list[Value] = []
        text = _ungrouped(source) if isinstance(source, str) else _spellings(source)
        if self._numbers:
            numbers = self._numbers.intersection(_numbers_in(text) if isinstance(source, str) else [source])
            self._numbers -= numbers
            found += numbers
        if self._spelt:
            for phrase in self._phrases.newly_in(text):
                found += self._spelt.pop(phrase)
        if isinstance(source, str):
            if self._dates.wanted:
                found += self._dates.newly_in(source)
            if _may_hold(source, self._addresses) and (seen := self._addresses.intersection(addresses_in(source))):
                self._addresses = _without(self._addresses, seen)
                found += seen
        return found


class _PhraseSearch:
    """An Aho-Corasick automaton over the tokens of the strings."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = set(strings)
        self._next: dict[tuple[int, str], int] = {}
        self._fallback = [0]
        self._ends: dict[int, str] = {}
        self._build([(text, tokens, 0) for text in self._strings if len(tokens := _split(text)) > 1])
        self._visited = {0}

    def newly_in(self, text: str) -> set[str]:
        if not _may_hold(text, self._strings):
            return set()
        tokens = _split(text)
        seen = self._strings.intersection(tokens[::2])
        if self._ends:
            seen.update(self._phrases_in(tokens))
        if seen:
            self._strings = _without(self._strings, seen)
        return seen

    def _build(self, phrases: list[tuple[str, list[str], int]]) -> None:
        """Level by level, since a state falls back to a shallower one."""
        depth = 0
        while phrases:
            longer = []
            for text, tokens, parent in phrases:
                state = self._next.get((parent, tokens[depth]))
                if state is None:
                    state = len(self._fallback)
                    self._fallback.append(self._step(self._fallback[parent], tokens[depth]) if parent else 0)
                    self._next[parent, tokens[depth]] = state
                if depth + 1 < len(tokens):
                    longer.append((text, tokens, state))
                else:
                    self._ends[state] = text
            phrases = longer
            depth += 1

    def _step(self, state: int, token: str) -> int:
        while state and (state, token) not in self._next:
            state = self._fallback[state]
        return self._next.get((state, token), 0)

    def _phrases_in(self, tokens: list[str]) -> Iterator[str]:
        state = 0
        for token in tokens:
            state = suffix = self._step(state, token)
            while suffix not in self._visited:
                self._visited.add(suffix)
                if suffix in self._ends:
                    yield self._ends.pop(suffix)
                suffix = self._fallback[suffix]


def _may_hold(text: str, strings: set[str]) -> bool:
    return len(strings) > _FEW or any(map(text.__contains__, strings))


def _without(strings: set[str], seen: set[str]) -> set[str]:
    """A set keeps its size when emptied, and looping over it costs that size."""
    strings -= seen
    return set(strings) if len(strings) <= _FEW else strings


def _ungrouped(text: str) -> str:
    """With `1,200` as `1200`."""
    return _GROUPED_DIGITS.sub(lambda digits: digits[0].replace(",", ""), text) if _may_be_grouped(text) else text


def _spellings(number: int | float) -> str:
    return f"{number}\0{int(number)}" if isinstance(number, float) and number.is_integer() else str(number)


def _numbers_in(text: str) -> Iterator[int | float]:
    """In text a dash may be a sign or not, so both readings count."""
    for sign, digits in _NUMBER.findall(text):
        number = int(digits) if digits.isdigit() else float(digits)
        yield number
        if sign:
            yield -number
