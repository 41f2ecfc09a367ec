"""What the operators do. Each raises UndecidedError where Python would raise, or would pass over a wrong type."""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any, TypeVar

from tracecheck.predicates.expressions.table import TableView
from tracecheck.predicates.expressions.values import (
    CHARACTERS_A_STEP,
    NUMBERS,
    Budget,
    Duration,
    Shape,
    Time,
    UndecidedError,
    ValueSet,
    as_key,
    as_number,
    exact,
    from_key,
    kind_of,
    shape_of,
    sound,
    wrong_type,
)

T = TypeVar("T")
Binary = Callable[[Any, Any, Budget], Any]
NO_KEY = "there is no such key"
_OBJECTS = (dict, TableView)


def some(items: Iterable[T], test: Callable[[T], bool], wanted: bool = True) -> bool:
    """Whether the test gives `wanted` for some item. An unknown counts only if it gives that for none."""
    doubt = None
    for item in items:
        try:
            if test(item) is wanted:
                return True
        except UndecidedError as error:
            doubt = doubt or error
    if doubt is not None:
        raise doubt
    return False


def members(value: Any, budget: Budget) -> Iterator[Any]:
    """What a loop goes over. A string is no list: an argument of that type is nearly always a slip."""
    if type(value) is list:
        budget.spend(len(value))
        return iter(value)
    if type(value) not in (dict, ValueSet, TableView):
        raise wrong_type("a list, a set or an object", value)
    budget.spend(len(value.table.entries if type(value) is TableView else value))
    return iter([from_key(key, budget) for key in value])


def equal(left: Any, right: Any, budget: Budget) -> bool:
    kind = type(left)
    if kind is type(right) and (kind is int or kind is str):
        return bool(left == (budget.spend_on(right) if kind is str else right))
    kinds = kind_of(left), kind_of(right)
    if kinds[0] != kinds[1]:
        if "null" in kinds or set(kinds) == {"a boolean", "a number"}:
            return False
        raise _mismatch("compared with", left, right)
    if kind in NUMBERS:
        return sound(left) == sound(right) if kind is float is type(right) else exact(left) == exact(right)
    if kind is list:
        pairs = zip(members(left, budget), right, strict=False)
        return len(left) == len(right) and not some(pairs, lambda pair: equal(pair[0], pair[1], budget), False)
    if kind is ValueSet:
        return _is_subset(left, right, budget) and _is_subset(right, left, budget)
    if kind in _OBJECTS:
        budget.spend(len(left) + len(right))
        return left.keys() == right.keys() and not some(left, lambda key: equal(left[key], right[key], budget), False)
    return bool(left == right)


def sign_of_order(left: Any, right: Any, budget: Budget) -> int:
    kind = type(left)
    if kind_of(left) != kind_of(right):
        raise _mismatch("ordered against", left, right)
    if kind is list:
        for one, other in zip(members(left, budget), right, strict=False):
            if not equal(one, other, budget):
                return sign_of_order(one, other, budget)
        left, right = len(left), len(right)
    elif kind is float is type(right):
        left, right = sound(left), sound(right)
    elif kind in NUMBERS:
        left, right = exact(left), exact(right)
    elif kind is str:
        budget.spend_on(left)
    elif kind is not Time and kind is not Duration:
        raise _mismatch("ordered against", left, right)
    return int(left > right) - int(left < right)


def _ordering(compare: Callable[[int, int], bool]) -> Binary:
    def holds(left: Any, right: Any, budget: Budget) -> bool:
        if type(left) is int is type(right):
            return compare(left, right)
        if type(left) is ValueSet is type(right):
            inner, outer = (left, right) if compare(0, 1) else (right, left)
            return _is_subset(inner, outer, budget) and compare(len(left), len(right))
        return compare(sign_of_order(left, right, budget), 0)

    return holds


def _is_subset(inner: ValueSet, outer: ValueSet, budget: Budget) -> bool:
    return not some(members(inner, budget), lambda member: contains(member, outer, budget), False)


def contains(item: Any, holder: Any, budget: Budget) -> bool:
    if type(holder) is list:
        return some(members(holder, budget), lambda member: equal(item, member, budget))
    if type(holder) is str:
        if type(item) is not str:
            raise wrong_type("a string to look for in a string", item)
        return item in budget.spend_on(holder)
    if type(holder) not in (dict, ValueSet, TableView):
        raise wrong_type("a list, a set, an object or a string to look in", holder)
    if as_key(item, budget) in holder:
        return True
    refuse_other_kinds(item, holder, budget)
    return False


def refuse_other_kinds(absent: Any, holder: Any, budget: Budget) -> None:
    """That 5 is not among some keys says nothing if "5" may be."""
    shape = shape_of(as_key(absent, budget))
    for other in sorted(_shapes_in(holder, budget) - {shape}, key=str):
        if type(shape) is tuple and type(other) is tuple:
            pairs = list(zip(shape, other, strict=True)) if len(shape) == len(other) else []
        else:
            pairs = [(kind_of(absent), other if isinstance(other, str) else "a list")]
        for one, two in pairs:
            if one != two and "null" not in (one, two) and {one, two} != {"a boolean", "a number"}:
                raise UndecidedError(f"{one} cannot be compared with {two}")


def _shapes_in(holder: Any, budget: Budget) -> set[Shape]:
    if type(holder) is TableView:
        return holder.table.key_shapes
    if type(holder) is ValueSet:
        if not hasattr(holder, "shapes"):
            holder.shapes = set(map(shape_of, holder))
        return holder.shapes
    budget.spend(len(holder) // 50)
    if set(map(type, holder)) == {str}:
        return {"a string"}
    budget.spend(len(holder))
    return set(map(shape_of, holder))


def item_at(holder: Any, key: Any, budget: Budget) -> Any:
    if type(holder) in _OBJECTS:
        try:
            return holder[as_key(key, budget)]
        except KeyError:
            raise UndecidedError("no earlier result gave that key" if type(holder) is TableView else NO_KEY) from None
    if type(key) is str or type(holder) not in (list, str):
        raise wrong_type("an object" if type(key) is str else "a list", holder)
    if not -len(holder) <= (index := _index(key)) < len(holder):
        raise UndecidedError("there is no such index")
    return holder[index]


def sliced(holder: Any, bounds: list[Any], budget: Budget) -> Any:
    if type(holder) not in (list, str):
        raise wrong_type("a list or a string", holder)
    start, stop, step = (None if bound is None else _index(bound) for bound in bounds)
    if step == 0:
        raise UndecidedError("a slice's step is 0")
    part = holder[start:stop:step]
    budget.spend(_size(part))
    return part


def _index(value: Any) -> int:
    if (number := exact(value)).denominator != 1:
        raise UndecidedError("it needs a whole number")
    return int(number)


def _size(sequence: Any) -> int:
    return len(sequence) // CHARACTERS_A_STEP if type(sequence) is str else len(sequence)


def _arithmetic(apply: Callable[[Any, Any], Any], verb: str, others: Binary) -> Binary:
    def work_out(left: Any, right: Any, budget: Budget) -> Any:
        if type(left) not in NUMBERS or type(right) not in NUMBERS:
            if (result := others(left, right, budget)) is None:
                raise UndecidedError(f"{kind_of(left)} and {kind_of(right)} cannot be {verb}")
            return result
        if type(left) is int is type(right) and apply is not operator.truediv:
            return as_number(_divided(apply, left, right), is_whole=True)
        budget.spend(10)
        return as_number(_divided(apply, Fraction(exact(left)), exact(right)), is_whole=False)

    return work_out


def _divided(apply: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    try:
        return apply(left, right)
    except ZeroDivisionError:
        raise UndecidedError("it divides by zero") from None


def _bounded(seconds: Fraction) -> Fraction:
    as_number(seconds, is_whole=False)
    return seconds


def _added(left: Any, right: Any, budget: Budget) -> Any:
    kinds = {type(left), type(right)}
    if kinds in ({str}, {list}):
        budget.spend(_size(left) + _size(right))
        return left + right
    if kinds in ({Time, Duration}, {Duration}):
        return (Time if Time in kinds else Duration)(_bounded(left.seconds + right.seconds))
    return None


def _subtracted(left: Any, right: Any, budget: Budget) -> Any:
    kinds = type(left), type(right)
    if kinds == (ValueSet, ValueSet):
        kept = (one for one in members(left, budget) if not contains(one, right, budget))
        return ValueSet((as_key(one, budget), None) for one in kept)
    if kinds in ((Time, Time), (Duration, Duration), (Time, Duration)):
        return (Time if kinds == (Time, Duration) else Duration)(_bounded(left.seconds - right.seconds))
    return None


def _multiplied(left: Any, right: Any, budget: Budget) -> Any:
    value, times = (right, left) if type(left) in NUMBERS else (left, right)
    if type(value) in (str, list) and type(times) is int:
        length = len(value) * max(times, 0)
        budget.spend(length // CHARACTERS_A_STEP if type(value) is str else length)
        return value * (times if length else 0)
    if type(value) is Duration and type(times) in NUMBERS:
        return Duration(_bounded(value.seconds * exact(times)))
    return None


def _on_durations(apply: Callable[[Any, Any], Any]) -> Binary:
    def work_out(left: Any, right: Any, budget: Budget) -> Any:
        if type(left) is Duration is type(right):
            result = _divided(apply, left.seconds, right.seconds)
            is_whole = apply is operator.floordiv
            return Duration(_bounded(result)) if apply is operator.mod else as_number(result, is_whole=is_whole)
        if type(left) is Duration and type(right) in NUMBERS and apply is operator.truediv:
            return Duration(_bounded(_divided(apply, left.seconds, exact(right))))
        return None

    return work_out


def negated(value: Any) -> Any:
    return (
        Duration(-value.seconds) if type(value) is Duration else as_number(-exact(value), is_whole=type(value) is int)
    )


def _mismatch(verb: str, left: Any, right: Any) -> UndecidedError:
    return UndecidedError(f"{kind_of(left)} cannot be {verb} {kind_of(right)}")


add = _arithmetic(operator.add, "added", _added)
ARITHMETIC: dict[type[ast.operator], Binary] = {
    ast.Add: add,
    ast.Sub: _arithmetic(operator.sub, "subtracted", _subtracted),
    ast.Mult: _arithmetic(operator.mul, "multiplied", _multiplied),
    ast.Div: _arithmetic(operator.truediv, "divided", _on_durations(operator.truediv)),
    ast.FloorDiv: _arithmetic(operator.floordiv, "divided", _on_durations(operator.floordiv)),
    ast.Mod: _arithmetic(operator.mod, "divided", _on_durations(operator.mod)),
}
COMPARISONS: dict[type[ast.cmpop], Binary] = {
    ast.Eq: equal,
    ast.Is: equal,
    ast.NotEq: lambda left, right, budget: not equal(left, right, budget),
    ast.IsNot: lambda left, right, budget: not equal(left, right, budget),
    ast.Lt: _ordering(operator.lt),
    ast.LtE: _ordering(operator.le),
    ast.Gt: _ordering(operator.gt),
    ast.GtE: _ordering(operator.ge),
    ast.In: contains,
    ast.NotIn: lambda item, holder, budget: not contains(item, holder, budget),
}
