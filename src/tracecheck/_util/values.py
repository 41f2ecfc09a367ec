"""JSON values as real logs hold them: with NaN, lone surrogates and very large integers."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Container, Iterator
from typing import Any

import orjson

from tracecheck._util.patterns import lazy_pattern

_SURROGATE = lazy_pattern("[\ud800-\udfff]")
_SURROGATE_ESCAPE = lazy_pattern(r"\\u[dD][89a-fA-F]")
_ESCAPE = lazy_pattern(r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})')
_OPENS_JSON = re.compile(r"\s*+[{\[]").match
_LONGEST_REPR = 200_000
_PLAIN = frozenset({str, int, bool, type(None)})
_LONG_INTEGER = lazy_pattern(rb"(?<![\d.])-?\d{19,300}(?![\d.eE])")
# The value that starts at an offset, and where it ends, which orjson cannot say.
value_at = json.JSONDecoder().raw_decode


class RawText(str):
    """Arguments that were recorded as text, and are not JSON."""

    __slots__ = ()


def parse_json(text: str) -> Any:
    """Parse one JSON value, NaN and lone surrogates included. Raises ValueError."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            return repair(json.loads(text), text)
        except RecursionError:
            raise ValueError("nested too deeply") from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. `json` would keep the last of a repeated key, and drop the others without a word."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {compact(key)} is written twice")
        table[key] = value
    return table


def repair(value: Any, source: str) -> Any:
    """Replace the lone surrogates that `json` lets through: the regex engine matches nothing in such text."""
    return map_strings(value, well_formed) if _SURROGATE_ESCAPE.search(source) else value


def well_formed(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def decoded(value: Any) -> Any:
    """The object or array that a string holds as JSON; anything else unchanged."""
    if isinstance(value, str) and _OPENS_JSON(value):
        try:
            return parse_json(value)
        except ValueError:
            return value
    return value


def from_repr(text: str) -> Any:
    """The JSON-like value that this Python repr stands for, or else the text. Nothing in it is run."""
    if len(text) > _LONGEST_REPR:
        return text
    if '"' not in text and "\\" not in text:
        # Most reprs are JSON but for their quotes, and compiling one is far slower.
        requoted = decoded(text.replace("'", '"'))
        if type(requoted) is not str:
            return requoted
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_json(compact(ast.literal_eval(text)))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return text


def compact(value: Any) -> str:
    """Compact JSON with sorted keys and unescaped non-ASCII."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    except orjson.JSONEncodeError:  # nesting over 255, or an integer over 64 bits
        return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"), default=str)


def canonical(value: Any) -> str:
    """Text that is the same for values that are equal as JSON: 1 is 1.0, but not true."""
    return compact(value if has_no_float(value) else map_leaves(value, _canonical_number))


def has_no_float(value: Any) -> bool:
    todo = [value]
    for node in todo:
        if type(node) is dict or type(node) is list:
            todo += node.values() if type(node) is dict else node
        elif type(node) not in _PLAIN:
            return False
    return True


def same_json(one: Any, other: Any) -> bool:
    return one == other if type(one) is str and type(other) is str else canonical(one) == canonical(other)


def _canonical_number(leaf: Any) -> Any:
    if type(leaf) is not float:
        return leaf
    return int(leaf) if leaf.is_integer() else leaf if math.isfinite(leaf) else f"\0{leaf}"


def strings_in(value: Any) -> Iterator[str]:
    """Every key and string, each number as text, and also those of any JSON that a string holds."""
    for leaf in leaves(value):
        if isinstance(leaf, str):
            yield leaf
            inner = decoded(leaf)
            if inner is not leaf:
                yield from strings_in(inner)
            elif "\\" in leaf and leaf.lstrip().startswith(("{", "[", '"')):  # JSON that was cut off, or a string
                yield _ESCAPE.sub(_unescape, leaf)
        elif type(leaf) is int or type(leaf) is float:
            yield compact(leaf)


def _unescape(escape: re.Match[str]) -> str:
    return well_formed(json.loads(f'"{escape[0]}"'))


def with_exact_integers(value: Any, source: bytes) -> Any:
    """Undo orjson's reading of integers over 64 bits as floats, from the text that they came from."""
    exact = {float(digits): int(digits) for digits in _LONG_INTEGER.findall(source)}
    return map_leaves(value, lambda leaf: exact.get(leaf, leaf) if type(leaf) is float else leaf) if exact else value


def copied(value: Any) -> Any:
    return map_leaves(value, lambda leaf: leaf)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy with every string changed, keys included."""
    return map_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, str) else leaf)


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy with every key and scalar changed."""
    root = [value]
    todo: list[tuple[Any, Any]] = [(root, 0)]
    while todo:
        parent, key = todo.pop()
        node = parent[key]
        if isinstance(node, dict):
            parent[key] = copy = {change(name): item for name, item in node.items()}
            todo.extend((copy, name) for name in copy)
        elif isinstance(node, list):
            parent[key] = items = list(node)
            todo.extend((items, index) for index in range(len(items)))
        else:
            parent[key] = change(node)
    return root[0]


def leaves(value: Any) -> Iterator[Any]:
    """Every key and every scalar, in document order."""
    todo = [value]
    while todo:
        node = todo.pop()
        if isinstance(node, dict):
            for key, item in reversed(node.items()):
                todo += (item, key)
        elif isinstance(node, list):
            todo.extend(reversed(node))
        else:
            yield node


def first(fields: dict[str, Any], *keys: str) -> Any:
    """The value under whichever of these spellings is not null."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def dig(value: Any, *path: str | int) -> Any:
    """An optional nested value; None if something on the way is absent, or of another type."""
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and step < len(value):
            value = value[step]
        else:
            return None
    return value


def other_keys(record: dict[str, Any], body: Container[str]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in body}


def kind_of(value: Any) -> str:
    """The JSON type of a value, for a message."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, int | float):
        return "a number"
    if isinstance(value, str):
        return "a string"
    return "a list" if isinstance(value, list) else "an object"
