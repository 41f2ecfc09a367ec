"""How `gt`, `ge`, `lt` and `le` order a value against their bound."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from tracecheck._util.truth import Truth, Unknown
from tracecheck._util.values import kind_of

Compare = Callable[[Any, Any], bool]
_DAY = 86_400
_DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d", re.ASCII)
_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))? ?(Z|[+-]\d\d(?::?\d\d)?)?)?", re.ASCII | re.IGNORECASE
)
NOT_A_DECIMAL = Unknown("it has digits, but is not a plain decimal number")
NO_TIME_OF_DAY = Unknown("it is a date with no time, and the limit falls within that day")


class Instant(NamedTuple):
    seconds: int
    fraction: Decimal


def ordering(compare: Compare, bound: Any) -> Callable[[Any], Truth]:
    number = Decimal(bound) if type(bound) is str and _DECIMAL.fullmatch(bound) else None
    instant = instant_of(bound) if type(bound) is str else None

    def test(value: Any) -> Truth:
        if value is None:
            return False
        if kind_of(value) != kind_of(bound) or value != value:
            return Unknown(f"{'NaN' if value != value else kind_of(value)} cannot be ordered against {kind_of(bound)}")
        if number is not None:
            if _DECIMAL.fullmatch(value):
                return compare(Decimal(value), number)
            if not _DATE.match(value) and any(map(str.isdigit, value)):  # by its letters, "1,000" is less than "200"
                return NOT_A_DECIMAL
        elif instant is not None and (when := instant_of(value)) is not None:
            is_bare_date = len(value) == len("YYYY-MM-DD")
            if is_bare_date and when < instant and instant.seconds < when.seconds + _DAY:
                return NO_TIME_OF_DAY
            return compare(when, instant)
        return compare(value, bound)

    return test


def instant_of(text: str) -> Instant | None:
    """No zone is UTC, and a bare date is the start of its day."""
    parts = _TIME.fullmatch(text)
    if parts is None:
        return None
    date, time, fraction, zone = parts.groups("")
    try:
        moment = datetime.fromisoformat(f"{date}T{time or '00:00'}{zone.upper()}")
    except ValueError:
        return None
    return Instant(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), Decimal(f"0.{fraction}"))
