"""The values that a script writes out in full. Nothing in it is run."""

from collections import Counter
from itertools import pairwise
from typing import Any

from tracecheck.formats.codex.code_mode.tokens import END, Token

_WORDS = {"true": True, "false": False, "null": None}
_DECLARERS = frozenset(Token("name", word) for word in ("const", "let", "var", "function"))
_DEEPEST = 40
# How many times over a script's text may be copied out of its constants.
_MOST_COPIES = 20


class NotLiteralError(Exception):
    """The value is worked out as the script runs."""


class Literals:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._position = 0
        self._uses = Counter(token.text for token in tokens if token.kind == "name")
        self._declarations = Counter(name.text for word, name in pairwise(tokens) if word in _DECLARERS)
        self._constants: dict[str, tuple[Any, int]] = {}
        self._allowance = _MOST_COPIES * _size(tokens)

    def declare(self, position: int) -> None:
        """Note the `const` whose name is here. An object could be changed, so it counts only if it is used once."""
        self._position, allowance = position, self._allowance
        name = self._next().text
        try:
            self._expect("=")
            value = self._value(0)
        except NotLiteralError:
            return
        after = self._peek()
        is_whole = after == Token("mark", ";") or (after.kind == "name" and after.text not in ("in", "instanceof"))
        if is_whole and self._declarations[name] == 1 and (type(value) not in (dict, list) or self._uses[name] == 2):
            size = _size(self._tokens[position : self._position]) + allowance - self._allowance
            self._constants[name] = (value, size)

    def argument(self, position: int) -> Any:
        """The only argument of the call whose `(` is just before this position."""
        self._position = position
        if self._take(")"):
            return {}
        value = self._value(0)
        self._take(",")
        self._expect(")")
        return value

    def _value(self, depth: int) -> Any:
        value = self._operand(depth)
        if type(value) is not str:
            return value
        pieces = [value]
        while self._take("+"):
            pieces.append(self._operand(depth))
        return _joined("", pieces)

    def _operand(self, depth: int) -> Any:
        if depth > _DEEPEST:
            raise NotLiteralError
        if self._take("{"):
            return self._object(depth + 1)
        if self._take("["):
            return self._array(depth + 1)
        sign = -1 if self._take("-") else 1
        kind, text = self._next()
        if kind == "number":
            return sign * _number(text)
        if sign == 1 and kind == "string":
            return text
        if sign == 1 and kind == "name":
            return _WORDS[text] if text in _WORDS else self._constant(text)
        raise NotLiteralError

    def _object(self, depth: int) -> dict[str, Any]:
        members = {}
        while not self._take("}"):
            kind, key = self._next()
            if kind not in ("name", "string"):
                raise NotLiteralError
            members[key] = self._value(depth) if self._take(":") else self._constant(key)
            self._end_member("}")
        return members

    def _array(self, depth: int) -> Any:
        items = []
        while not self._take("]"):
            items.append(self._value(depth))
            self._end_member("]")
        if not self._take("."):
            return items
        if self._next() != Token("name", "join"):
            raise NotLiteralError
        self._expect("(")
        kind, separator = self._next()
        self._expect(")")
        if kind != "string":
            raise NotLiteralError
        self._spend(len(separator) * len(items))
        return _joined(separator, items)

    def _constant(self, name: str) -> Any:
        if name not in self._constants:
            raise NotLiteralError
        value, size = self._constants[name]
        self._spend(size)
        return value

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise NotLiteralError

    def _end_member(self, closing: str) -> None:
        if self._peek() != Token("mark", closing):
            self._expect(",")

    def _peek(self) -> Token:
        return self._tokens[self._position] if self._position < len(self._tokens) else END

    def _next(self) -> Token:
        token = self._peek()
        self._position += 1
        return token

    def _take(self, mark: str) -> bool:
        is_there = self._peek() == Token("mark", mark)
        self._position += is_there
        return is_there

    def _expect(self, mark: str) -> None:
        if not self._take(mark):
            raise NotLiteralError


def _size(tokens: list[Token]) -> int:
    return sum(len(token.text) + 1 for token in tokens)


def _joined(separator: str, pieces: list[Any]) -> str:
    if not all(type(piece) is str for piece in pieces):
        raise NotLiteralError
    return separator.join(pieces)


def _number(text: str) -> int | float:
    whole, point, fraction = text.replace("_", "").partition(".")
    if len(text) > 18 or not (whole + fraction).isdecimal():
        raise NotLiteralError
    return float(f"{whole}.{fraction}") if point else int(whole)
