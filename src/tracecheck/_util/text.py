"""Untrusted text on its way into a report: redacted, shortened and made printable."""

import difflib
import re
from collections.abc import Callable, Iterable
from typing import Any

from tracecheck._util.values import RawText, compact, map_leaves, strings_in

REDACTED = "[redacted]"
QUOTE_LENGTH = 200
_QUOTED = r""""(?:[^"\\]|\\.)*"|(?<!\w)'[^']*\'"""
Test = Callable[[str], bool]


class Quoter:
    """The one way by which a value from a trace gets into a message."""

    __slots__ = ("is_secret",)

    def __init__(self, is_secret: Test | None = None) -> None:
        self.is_secret = is_secret

    def holds_secret(self, value: Any) -> bool:
        return self.is_secret is not None and any(map(self.is_secret, strings_in(value)))

    def redact(self, value: Any) -> Any:
        """The value with each string or number that holds a secret replaced whole."""
        if self.is_secret is None:
            return value
        return map_leaves(value, lambda leaf: REDACTED if self.holds_secret(leaf) else leaf)

    def without_quoted_secrets(self, message: str) -> str:
        """For a finished message, which may quote a secret that the rule file itself names."""
        if self.is_secret is None:
            return message
        return re.sub(_QUOTED, lambda quoted: REDACTED if self.holds_secret(quoted[0][1:-1]) else quoted[0], message)

    def value(self, value: Any, around: Test | None = None, length: int = QUOTE_LENGTH, *, part_of: Any = None) -> str:
        """The value as JSON. A long one is cut down to the part where `around` matches."""
        if self.holds_secret(part_of):
            return REDACTED
        safe = self.redact(value)
        if isinstance(value, RawText):
            return printable(shorten(safe, length, around))
        if isinstance(safe, str):
            return printable(compact(shorten(safe, length, around)))
        return printable(shorten(compact(safe), length, around))

    def text(self, text: str, length: int = QUOTE_LENGTH, *, part_of: Any = None) -> str:
        """Bare text, such as a name. Text cut out of a value that holds a secret is hidden too."""
        if self.holds_secret(part_of):
            return REDACTED
        return printable(shorten(self.redact(text), length))


def shorten(text: str, length: int, around: Test | None = None) -> str:
    if len(text) <= length:
        return text
    start = 0
    if around is not None and around(text):
        start = min(max(0, _match_end(text, around) - length * 3 // 4), len(text) - length)
    return ("…" if start > 0 else "") + text[start : start + length] + ("…" if start + length < len(text) else "")


def _match_end(text: str, matches: Test) -> int:
    """The regex engine gives no position, so bisect for the shortest prefix that matches."""
    low, high = 0, len(text)
    while high - low > 8:
        middle = (low + high) // 2
        low, high = (low, middle) if matches(text[:middle]) else (middle, high)
    return high


def printable(text: str) -> str:
    """Spell out control, format and other invisible characters, line breaks included."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suffix for an error message, or nothing if no choice is close."""
    by_fold = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold()[:100], by_fold, n=1, cutoff=0.7)
    return f'; did you mean "{by_fold[close[0]]}"?' if close else ""
