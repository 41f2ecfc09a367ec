"""The secret within a match, and its hiding wherever it recurs: without its label, or cut short."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol
from urllib.parse import unquote

from tracecheck._util.disguises import COLOUR_CODE
from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import compact

REDACTED = "[redacted]"
# A shorter secret, or a shorter piece of one, cannot be told from ordinary text.
SHORTEST = 4
# Below this length, a secret is hidden only where it is a word of its own.
SHORTEST_WITHIN_A_WORD = 8
_FEW = 64
_WORD = lazy_pattern(r"[^\s\"'`]+")
_REST_OF_TOKEN = lazy_pattern(r"[\w+/-]{0,1000}")
_CORE = lazy_pattern(r"[^\W_](?:.*[^\W_])?")
_LABEL = lazy_pattern(r"[\w.-]*[=:]+(?=[^=])")
_URL_PASSWORD = lazy_pattern(r"://[^\s:/@]*:([^\s/]+)@")
_KEY_LINE = lazy_pattern(r"[A-Za-z0-9+/]{16,}")
_LONGEST_KEY = 16_000
# The marks that shortening leaves.
_CUT = lazy_pattern(r"(\n… [\d,]+ characters left out …\n|…)")


class SecretPattern(Protocol):
    search: Callable[[str], bool]

    def spans(self, text: str) -> Iterator[tuple[int, int]]: ...


def secrets_in(text: str, pattern: SecretPattern) -> Iterator[str]:
    for start, end in pattern.spans(text) if pattern.search(text) else ():
        for word in _secret_words(text, start, end):
            if (core := _CORE.search(word)) and len(core[0]) >= SHORTEST:
                yield core[0]


def _secret_words(text: str, start: int, end: int) -> Iterator[str]:
    """The last word of a match, since what comes before is a label. URLs and PEM blocks have their own layout."""
    if password := _URL_PASSWORD.search(text, start, end):
        yield from (password[1], unquote(password[1]))
        return
    if text.startswith("-----BEGIN", start):
        yield from _KEY_LINE.findall(text[start : start + _LONGEST_KEY].partition("-----END")[0])
    # A pattern may ask only for the start of a long token.
    rest = _REST_OF_TOKEN.match(text, end) if _REST_OF_TOKEN.fullmatch(text, end - 1, end) else None
    for stop in {end, rest.end() if rest else end}:
        words = [word for word in _WORD.findall(text, start, stop) if _CORE.search(word)]
        for word in words[-1:]:
            label = _LABEL.match(word)
            if len(words) > 1:
                yield word
            yield word[label.end() :] if label else word
            yield re.split("[=:]", word.rstrip("=:"))[-1]


class Concealer:
    """Hides these secrets in any text, also where it was shortened before they were known."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = {form for one in secrets for form in (one, compact(one)[1:-1], one.replace("/", "~1"))}
        self._forwards = sorted(self._secrets)
        self._backwards = sorted(secret[::-1] for secret in self._secrets)
        self._longest = max(map(len, self._secrets), default=0)
        self._lengths: dict[str, set[int]] = {}
        for secret in self._secrets:
            self._lengths.setdefault(secret[:SHORTEST], set()).add(len(secret))

    def hide(self, text: str) -> str:
        """The same object, if there is nothing to hide."""
        if not self._secrets:
            return text
        safe = self._hide_whole(text)
        if "…" in safe:
            safe = self._hide_pieces(safe)
        if "[" in safe and (plain := COLOUR_CODE.sub("", safe)) != safe and (hidden := self.hide(plain)) != plain:
            safe = hidden
        return text if safe == text else safe

    def _hide_whole(self, text: str) -> str:
        kept: list[str] = []
        done = 0
        for start, end in sorted(self._occurrences(text)):
            if end - start >= SHORTEST_WITHIN_A_WORD or _stands_alone(text, start, end):
                if start >= done:
                    kept += (text[done:start], REDACTED)
                done = max(done, end)
        return "".join([*kept, text[done:]])

    def _occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        if len(self._secrets) <= _FEW:
            for secret in self._secrets:
                at = -1
                while (at := text.find(secret, at + 1)) >= 0:
                    yield at, at + len(secret)
            return
        for at in range(len(text)):
            for length in self._lengths.get(text[at : at + SHORTEST], ()):
                if text[at : at + length] in self._secrets:
                    yield at, at + length

    def _hide_pieces(self, text: str) -> str:
        parts = _CUT.split(text)
        for index in range(0, len(parts), 2):
            part, is_cut_before, is_cut_after = parts[index], index > 0, index < len(parts) - 1
            if is_cut_before and is_cut_after and len(part) >= SHORTEST and any(part in one for one in self._secrets):
                part = REDACTED
            if is_cut_before and (length := _opening_at_end(part[: self._longest][::-1], self._backwards)):
                part = REDACTED + part[length:]
            if is_cut_after and (length := _opening_at_end(part[-self._longest :], self._forwards)):
                part = part[:-length] + REDACTED
            parts[index] = part
        return "".join(parts)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """A written escape, such as `\\n`, ends in a letter but is no part of the word."""
    before = text[max(start - 2, 0) : start]
    return (not before[-1:].isalnum() or before[:1] == "\\") and not text[end : end + 1].isalnum()


def _opening_at_end(text: str, in_order: list[str]) -> int:
    """The length of the longest end of the text with which one of these secrets opens."""
    word = text[max(text.rfind(" "), text.rfind("\n")) + 1 :]
    for start in range(len(word) - SHORTEST + 1):
        piece = word[start:]
        at = bisect_left(in_order, piece)
        if at < len(in_order) and in_order[at].startswith(piece):
            return len(piece)
    return 0
