"""Finds many values as whole tokens in many texts, in one pass over the texts."""

import re
from collections.abc import Iterable, Iterator

Value = str | int | float

# Thai, kana and Chinese are written without spaces, so each of their letters is a token.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
# Splitting gives word, separator, word, ... with an empty word between two separators, so a value that starts or ends
# with punctuation still needs a boundary there. A point between digits is part of its word.
_split = re.compile(r"([\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff](?!(?<=\d\.)\d))").split
_ALONE = rf"(?<!{_LETTER})(?<!\d\.)(-?)({{}})(?!{_LETTER}|\.\d)"
_NUMBER = re.compile(_ALONE.replace("{}", r"(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"))
_GROUPED_NUMBER = re.compile(_ALONE.replace("{}", r"[1-9][0-9]{0,2}(?:,[0-9]{3}){1,20}(?:\.[0-9]+)?"))
# Up to this many strings, a substring test rules a text out sooner than splitting it does.
_FEW = 16


class TokenSearch:
    """An Aho-Corasick automaton over the tokens of the values. Each value is reported once, when it is first seen."""

    def __init__(self, values: Iterable[Value]) -> None:
        self._strings: set[str] = set()
        self._numbers: set[int | float] = set()
        for value in values:
            if isinstance(value, str):
                self._strings.add(value)
            else:
                self._numbers.add(value)
        self._next: dict[tuple[int, str], int] = {}
        self._fallback = [0]
        self._ends: dict[int, str] = {}
        self._build([(text, tokens, 0) for text in self._strings if len(tokens := _split(text)) > 1])
        self._visited = {0}

    @property
    def done(self) -> bool:
        return not self._strings and not self._numbers

    def newly_in(self, source: Value) -> list[Value]:
        """The values that are in this string or number, and were in no earlier one."""
        found: list[Value] = []
        if self._numbers:
            numbers = self._numbers.intersection(_numbers_in(source) if isinstance(source, str) else [source])
            self._numbers -= numbers
            found += numbers
        strings = self._strings
        text = source if isinstance(source, str) else _spellings(source)
        if len(strings) > _FEW or any(map(text.__contains__, strings)):
            tokens = _split(text)
            seen = strings.intersection(tokens[::2])
            if self._ends:
                seen.update(self._phrases_in(tokens))
            strings -= seen
            found += seen
            if seen and len(strings) <= _FEW:
                self._strings = set(strings)  # a set keeps its size when emptied, and looping over it costs that size
        return found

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


def _spellings(number: int | float) -> str:
    return f"{number}\0{int(number)}" if isinstance(number, float) and number.is_integer() else str(number)


def _numbers_in(text: str) -> Iterator[int | float]:
    """In text a dash may be a sign or not, and a comma may group digits or not, so both readings count."""
    for sign, digits in _NUMBER.findall(text) + (_GROUPED_NUMBER.findall(text) if "," in text else []):
        plain = digits.replace(",", "")
        number = int(plain) if plain.isdigit() else float(plain)
        yield number
        if sign:
            yield -number
