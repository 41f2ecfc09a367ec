"""The functions and methods, other than `any`, `all` and `matches`, which the compiler builds in."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cmp_to_key, partial
from typing import Any, NamedTuple

from tracecheck.predicates.expressions.operators import (
    add,
    item_at,
    members,
    negated,
    refuse_other_kinds,
    sign_of_order,
)
from tracecheck.predicates.expressions.table import TableView
from tracecheck.predicates.expressions.values import (
    NUMBERS,
    Budget,
    Duration,
    OverBudgetError,
    Time,
    UndecidedError,
    ValueSet,
    as_key,
    as_number,
    exact,
    is_true,
    wrong_type,
)
from tracecheck.predicates.ordering import instant_of

_WHOLE = re.compile(r"\s*[+-]?\d{1,1000}\s*", re.ASCII).fullmatch
_DECIMAL = re.compile(r"\s*[+-]?(?:\d{1,500}(?:\.\d{0,500})?|\.\d{1,500})(?:[eE][+-]?\d{1,3})?\s*", re.ASCII).fullmatch
_MOST_DIGITS = 100
_NO_DEFAULT: Any = object()


class Function(NamedTuple):
    """`apply` takes the budget first, and a method's takes its subject next."""

    apply: Callable[..., Any]
    fewest: int = 1
    most: int = 1
    keyword: str | None = None


def text(value: Any, budget: Budget) -> str:
    if type(value) is not str:
        raise wrong_type("a string", value)
    return budget.spend_on(value)


def _length(budget: Budget, value: Any) -> int:
    if type(value) not in (str, list, dict, ValueSet, TableView):
        raise wrong_type("a string, a list, a set or an object", value)
    budget.spend(len(value.table.entries) if type(value) is TableView and not value.table.is_plain else 0)
    return len(value)


def _sum(budget: Budget, values: Any, total: Any = 0) -> Any:
    """Booleans are counted, as in `sum(x.is_gift for x in items)`."""
    for value in members(values, budget):
        is_first_duration = type(value) is Duration and type(total) is int and total == 0
        total = value if is_first_duration else add(total, int(value) if type(value) is bool else value, budget)
    return total


def _extreme(sign: int, budget: Budget, *values: Any, default: Any = _NO_DEFAULT) -> Any:
    rest = members(values[0] if len(values) == 1 else list(values), budget)
    best = next(rest, default)
    if best is _NO_DEFAULT:
        raise UndecidedError("the list is empty, and no default is given")
    for value in rest:
        if sign_of_order(value, best, budget) == sign:
            best = value
    return best


def _absolute(budget: Budget, value: Any) -> Any:
    return negated(value) if (value.seconds if type(value) is Duration else exact(value)) < 0 else value


def _round(budget: Budget, value: Any, digits: Any = None) -> Any:
    if digits is None:
        return round(exact(value))
    if type(digits) is not int:
        raise wrong_type("a whole number of digits", digits)
    if abs(digits) > _MOST_DIGITS:
        raise OverBudgetError
    return as_number(round(Fraction(exact(value)), digits), is_whole=type(value) is int)


def _sorted(budget: Budget, values: Any, reverse: Any = False) -> list[Any]:
    def order(left: Any, right: Any) -> int:
        budget.spend(2)
        return sign_of_order(left, right, budget)

    return sorted(members(values, budget), key=cmp_to_key(order), reverse=is_true(reverse))


def as_set(budget: Budget, values: Any = _NO_DEFAULT) -> ValueSet:
    return ValueSet((as_key(one, budget), None) for one in members([] if values is _NO_DEFAULT else values, budget))


def _string(budget: Budget, value: Any) -> str:
    """Python and JSON spell the other values differently, so a test on their text could miss."""
    if type(value) not in (str, int, float):
        raise wrong_type("a string or a decimal number", value)
    if type(value) is not str:
        as_number(exact(value), is_whole=False)
    return str(value)


def _number(is_whole: bool, budget: Budget, value: Any) -> Any:
    if type(value) is str:
        if (_WHOLE if is_whole else _DECIMAL)(budget.spend_on(value)) is None:
            raise UndecidedError(f"the string is no {'whole' if is_whole else 'plain decimal'} number")
        value = Fraction(value)
    elif type(value) is not bool and type(value) not in NUMBERS:
        raise wrong_type("a number or a string", value)
    return as_number(exact(int(value) if type(value) is bool else value), is_whole=is_whole)


def _time(budget: Budget, value: Any) -> Time:
    instant = instant_of(value) if len(text(value, budget)) < _MOST_DIGITS else None
    if instant is None:
        raise UndecidedError("the string is no ISO time, such as 2024-05-15T15:00:00Z")
    budget.spend(20)
    return Time(instant.seconds + Fraction(instant.fraction))


def _duration(seconds: int, budget: Budget, count: Any) -> Duration:
    return Duration(Fraction(exact(count) * seconds))


def _object(value: Any) -> Any:
    if type(value) not in (dict, TableView):
        raise wrong_type("an object", value)
    return value


def _get(budget: Budget, holder: Any, key: Any, default: Any = None) -> Any:
    if as_key(key, budget) in _object(holder):
        return item_at(holder, key, budget)
    refuse_other_kinds(key, holder, budget)
    return default


def _values(budget: Budget, holder: Any) -> list[Any]:
    return [item_at(holder, key, budget) for key in members(_object(holder), budget)]


def _strip(budget: Budget, value: Any, characters: Any = None) -> str:
    if characters is not None:
        budget.spend(len(text(value, budget)) * len(text(characters, budget)) // 1000)
    return text(value, budget).strip(characters)


def _split(budget: Budget, value: Any, separator: Any = None, most: Any = -1) -> list[str]:
    if separator is not None and not text(separator, budget):
        raise UndecidedError("the separator is empty")
    if type(most) is not int:
        raise wrong_type("a whole number of splits", most)
    parts = text(value, budget).split(separator, budget.left + 1 if most < 0 else min(most, budget.left + 1))
    budget.spend(len(parts))
    return parts


def _has_edge(test: Callable[[str, tuple[str, ...]], bool], budget: Budget, value: Any, edges: Any) -> bool:
    choices = [edges] if type(edges) is str else members(edges, budget)
    if type(value) is not str:
        raise wrong_type("a string", value)
    return test(value, tuple(text(edge, budget) for edge in choices))


FUNCTIONS = {
    "len": Function(_length),
    "sum": Function(_sum, 1, 2),
    "min": Function(partial(_extreme, -1), 1, 100, "default"),
    "max": Function(partial(_extreme, 1), 1, 100, "default"),
    "abs": Function(_absolute),
    "round": Function(_round, 1, 2),
    "sorted": Function(_sorted, keyword="reverse"),
    "set": Function(as_set, 0, 1),
    "str": Function(_string),
    "int": Function(partial(_number, True)),
    "float": Function(partial(_number, False)),
    "time": Function(_time),
    "days": Function(partial(_duration, 86_400)),
    "hours": Function(partial(_duration, 3_600)),
    "minutes": Function(partial(_duration, 60)),
}
METHODS = {
    "get": Function(_get, 1, 2),
    "keys": Function(lambda budget, holder: as_set(budget, _object(holder)), 0, 0),
    "values": Function(_values, 0, 0),
    "lower": Function(lambda budget, value: text(value, budget).lower(), 0, 0),
    "upper": Function(lambda budget, value: text(value, budget).upper(), 0, 0),
    "strip": Function(_strip, 0, 1),
    "split": Function(_split, 0, 2),
    "startswith": Function(partial(_has_edge, str.startswith)),
    "endswith": Function(partial(_has_edge, str.endswith)),
}
