"""The values of expressions, and the budget that all work on them draws from.

They are JSON's, with sets, times and durations. A tuple is a list. A number is a Fraction if no float is exactly it.
"""

import ast
import math
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

from msgspec import Struct

from tracecheck._util.values import RawText

MOST_STEPS = 1_000_000
CHARACTERS_A_STEP = 20
_MOST_BITS = 4_096
# JSON's parser turns a longer integer into a float, so two that differ may look alike.
_ROUNDED_FROM = 2.0**63
Shape = str | tuple[str, ...]
Number = int | float | Fraction


class UndecidedError(Exception):
    """A value is unknown. `reason` holds no text of the trace, and `node` is the part whose value it is."""

    def __init__(self, reason: str, *, is_unrecorded: bool = False) -> None:
        self.reason = reason
        self.is_unrecorded = is_unrecorded
        self.node: ast.expr | None = None
        self.variables: dict[str, Any] = {}


class OverBudgetError(Exception):
    """It ends the whole expression, whatever `and` and `or` could have made of the rest."""


class Budget:
    __slots__ = ("left",)

    def __init__(self) -> None:
        self.left = MOST_STEPS

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OverBudgetError

    def spend_on(self, text: str) -> str:
        self.spend(len(text) // CHARACTERS_A_STEP)
        return text


class Time(Struct, frozen=True, order=True):
    seconds: Fraction


class Duration(Struct, frozen=True, order=True):
    seconds: Fraction


class ValueSet(dict[Any, None]):
    """Its members as keys, in the order in which they came, so that every check reads it alike."""

    __slots__ = ("shapes",)
    # Worked out when it is first needed, by when the set is complete.
    shapes: "set[Shape]"


class _Flag(Struct, frozen=True):
    """A boolean as a key, where Python would take it for 0 or 1."""

    value: bool


_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "a boolean",
    _Flag: "a boolean",
    int: "a number",
    float: "a number",
    Fraction: "a number",
    str: "a string",
    RawText: "a string",
    list: "a list",
    tuple: "a list",
    ValueSet: "a set",
    Time: "a time",
    Duration: "a duration",
}
NUMBERS = (int, float, Fraction)


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "an object")


def shape_of(key: Any) -> Shape:
    """The kind of a key, or of each of its parts."""
    return tuple(map(kind_of, key)) if type(key) is tuple else kind_of(key)


def wrong_type(needed: str, value: Any) -> UndecidedError:
    return UndecidedError(f"it needs {needed}, but got {kind_of(value)}")


def exact(number: Any) -> int | Fraction:
    """A float stands for the decimal that it is written as."""
    if type(number) is int or type(number) is Fraction:
        return number
    if type(number) is not float:
        raise wrong_type("a number", number)
    return Fraction(repr(sound(number)))


def sound(number: float) -> float:
    if not abs(number) < _ROUNDED_FROM:
        raise UndecidedError("a number is too large to be read exactly" if math.isfinite(number) else "it is no number")
    return number


def as_number(value: int | Fraction, *, is_whole: bool) -> Number:
    """`is_whole` says whether Python would give an int."""
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MOST_BITS:
        raise OverBudgetError
    if is_whole:
        return int(value)
    if -_ROUNDED_FROM < value < _ROUNDED_FROM and Fraction(repr(near := float(value))) == value:
        return near
    return Fraction(value)


def as_key(value: Any, budget: Budget) -> Any:
    """What stands for it in a set, or among an object's keys. Equal values have equal keys."""
    kind = type(value)
    if kind is str:
        return budget.spend_on(value)
    if kind is bool:
        return _Flag(value)
    if kind is float:
        return int(number) if (number := exact(value)).denominator == 1 else number
    if kind is list:
        budget.spend(len(value))
        return tuple([as_key(item, budget) for item in value])
    if kind_of(value) in ("an object", "a set"):
        raise UndecidedError(f"{kind_of(value)} cannot be a key, or a member of a set")
    return value


def from_key(key: Any, budget: Budget) -> Any:
    if type(key) is tuple:
        budget.spend(len(key))
        return [from_key(item, budget) for item in key]
    if type(key) is Fraction:
        return as_number(key, is_whole=False)
    return key.value if type(key) is _Flag else key


def is_true(value: Any) -> bool:
    return bool(value.seconds if type(value) is Duration else value)


def time_text(time: Time) -> str:
    try:
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=float(time.seconds))
    except OverflowError:
        return "a time beyond the calendar"
    return moment.isoformat().replace("+00:00", "Z")


def duration_text(duration: Duration) -> str:
    minutes, seconds = divmod(abs(duration.seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = zip((*divmod(hours, 24), minutes, round(float(seconds), 3)), ("d", "h", "min", "s"), strict=True)
    text = " ".join(f"{count:g} {unit}" if unit == "s" else f"{count} {unit}" for count, unit in parts if count)
    return f"{'-' if duration.seconds < 0 else ''}{text or '0 s'}"
