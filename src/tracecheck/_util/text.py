"""Untrusted text on its way into a report: redacted, shortened and made printable."""

import difflib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tracecheck._util.disguises import keyed_leaves, searched_texts
from tracecheck._util.secrets import REDACTED, Concealer, SecretPattern, secrets_in
from tracecheck._util.values import RawText, compact, map_leaves, strings_in

QUOTE_LENGTH = 200
# In a short text, one search for all the secrets is quicker. In a long one, each pattern alone can skip ahead.
_SHORT_TEXT = 2000
_QUOTED = r""""(?:[^"\\]|\\.)*"|(?<!\w)'[^']*\'"""
Test = Callable[[str], bool]


class Quoter:
    """The one way by which a value from a trace gets into a message."""

    __slots__ = ("_for_identity", "_known", "_known_secrets", "_may_match", "_patterns", "seeks_secrets")

    def __init__(
        self,
        patterns: Sequence[SecretPattern] = (),
        former: Sequence[SecretPattern] = (),
        may_match: Test | None = None,
    ) -> None:
        """What only a `former` pattern matches is no secret, but is still left out of identities.

        `may_match` is one search for all the patterns.
        """
        self._may_match = may_match
        self._patterns = patterns
        self._for_identity = (*patterns, *former)
        self._known_secrets: set[str] = set()
        self._known: Concealer | None = None
        self.seeks_secrets = bool(patterns)

    def know(self, secrets: set[str]) -> None:
        """From now on, hide these as well, even where no pattern matches."""
        if not secrets <= self._known_secrets:
            self._known_secrets |= secrets
            self._known = Concealer(self._known_secrets)

    def texts_with_secrets(self, value: Any) -> list[str]:
        suspects, may_match = [], self._may_match
        for text in searched_texts(value):
            if may_match is None or len(text) > _SHORT_TEXT or may_match(text):
                suspects.append(text)
        return [text for pattern in self._patterns for text in suspects if pattern.search(text)] if suspects else []

    def secrets_of(self, texts: Iterable[str]) -> set[str]:
        return {secret for text in set(texts) for pattern in self._patterns for secret in secrets_in(text, pattern)}

    def secrets_in(self, value: Any) -> set[str]:
        return self.secrets_of(self.texts_with_secrets(value))

    def holds_secret(self, value: Any) -> bool:
        if not self.seeks_secrets:
            return False
        if self._known is not None and any(self._known.hide(text) is not text for text in strings_in(value)):
            return True
        return bool(self.texts_with_secrets(value))

    def redact(self, value: Any) -> Any:
        """The value with each string or number that holds a secret replaced whole."""
        if not self.holds_secret(value):
            return value
        keyed = {leaf for key, leaf in keyed_leaves(value) if self._is_secret_under(key, leaf)}
        return map_leaves(value, lambda leaf: REDACTED if leaf in keyed or self.holds_secret(leaf) else leaf)

    def redact_for_identity(self, value: Any) -> Any:
        """As `redact`, but blind to disguises. Stored digests rest on this, so it must never find more or less."""
        if not self.seeks_secrets:
            return value

        def matches(leaf: Any) -> bool:
            return any(pattern.search(text) for text in strings_in(leaf) for pattern in self._for_identity)

        return map_leaves(value, lambda leaf: REDACTED if matches(leaf) else leaf)

    def _is_secret_under(self, key: Any, leaf: Any) -> bool:
        return bool(self.texts_with_secrets({key: leaf})) and not self.texts_with_secrets(key)

    def without_quoted_secrets(self, message: str) -> str:
        """For a finished message, which may quote a secret that the rule file itself names."""
        if not self.seeks_secrets:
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


def as_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3f}".rstrip("0").rstrip(".") + " s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min"), (rest, "s"))
    return " ".join(f"{count:,} {unit}" for count, unit in parts if count)


def as_dollars(dollars: float) -> str:
    """Small sums keep three digits that count."""
    places = 2 if dollars >= 1 or not dollars else min(2 - math.floor(math.log10(dollars)), 9)
    whole, _, cents = f"{dollars:,.{places}f}".partition(".")
    return f"${whole}.{cents.rstrip('0'):0<2}"
