"""Span attributes in each of their encodings, reduced to one object with dotted keys."""

import re
from typing import Any

from tracecheck._util.values import other_keys

Attributes = dict[str, Any]
_NAMESPACES = frozenset({"llm", "tool", "input", "output", "openinference", "gen_ai", "ai", "traceloop", "gcp"})
_MESSAGE_LISTS = frozenset({"llm.input_messages", "llm.output_messages"})
_NESTING = _NAMESPACES | _MESSAGE_LISTS
_NO_VALUE: Attributes = {}
_PAIR_KEYS = frozenset({"key", "value", "type"})
_KEYS_KEPT = 20_000


class Spread(dict[str, Any]):
    """Attributes that were nested. `levels` are the keys whose values stand once more under longer keys."""

    levels: set[str]


class KeyPattern:
    """It remembers the keys that fit, so that a span with only those costs one set operation."""

    def __init__(self, pattern: str) -> None:
        self._fits = re.compile(pattern).fullmatch
        self._fitting: set[str] = set()

    def others(self, attributes: Attributes) -> list[str]:
        """The keys that do not fit."""
        if self._fitting.issuperset(attributes):
            return []
        if len(self._fitting) > _KEYS_KEPT:
            self._fitting.clear()
        self._fitting.update(filter(self._fits, attributes.keys() - self._fitting))
        return [key for key in attributes if key not in self._fitting]

    def drop(self, attributes: Attributes) -> None:
        rest = {key: attributes[key] for key in self.others(attributes)}
        attributes.clear()
        attributes.update(rest)


def take(attributes: Attributes, *keys: str) -> Any:
    """The value under the first of these keys that has one. It is removed, so that what stays was not read."""
    for key in keys:
        if key in attributes and (value := attributes.pop(key)) is not None:
            if type(value) is not str and type(attributes) is Spread:
                for inner in [name for name in attributes if name.startswith(f"{key}.")]:
                    del attributes[inner]
            return value
    return None


def from_otlp(pairs: Any) -> Attributes:
    """A 64-bit integer at the top level stays the string that OTLP makes of it: only token counts are read there."""
    attributes = {
        pair["key"]: value if type(value) is not dict else any_value(pair["value"])
        for pair in pairs or ()
        for value in (pair.get("value") or _NO_VALUE).values()
        if value is not None
    }
    if pairs and not (len(attributes) == len(pairs) and sum(map(len, pairs)) == 2 * len(pairs) == 2 * _values(pairs)):
        attributes |= _irregular(pairs)
    return attributes


def _values(pairs: Any) -> int:
    return sum([len(pair.get("value") or _NO_VALUE) for pair in pairs])


def _irregular(pairs: Any) -> Attributes:
    """What one value for each key leaves out: a key that comes twice, a second value, and other keys of a pair."""
    found: Attributes = {}
    last = {pair["key"]: pair.get("value") for pair in pairs}
    for index, pair in enumerate(pairs):
        value = pair.get("value")
        rest = other_keys(pair, _PAIR_KEYS)
        if value != last[pair["key"]]:
            rest[pair["key"]] = any_value(value) if type(value) is dict else value
        elif type(value) is dict:
            rest |= {kind: item for kind, item in value.items() if not kind.lower().endswith("value")}
            if rest and len(value) > 1:
                found[pair["key"]] = any_value(other_keys(value, rest))
        if rest:
            found[f"attribute {index}"] = rest
    return found


def any_value(wrapped: Any) -> Any:
    for kind, value in (wrapped or _NO_VALUE).items():
        if value is None:
            continue
        if kind in ("arrayValue", "array_value"):
            return [any_value(item) for item in value.get("values") or ()]
        if kind in ("kvlistValue", "kvlist_value"):
            return {pair["key"]: any_value(pair.get("value")) for pair in value.get("values") or ()}
        return int(value) if kind in ("intValue", "int_value") else value
    return None


def from_any(attributes: Any) -> Attributes:
    """OTLP's pairs, Jaeger's tags, or an object that may be nested."""
    if not attributes:
        return {}
    if type(attributes) is list:
        if type(attributes[0].get("value")) is dict:
            return from_otlp(attributes)
        tags = {tag["key"]: tag.get("value") for tag in attributes}
        is_regular = len(tags) == len(attributes) and all(map(_PAIR_KEYS.issuperset, attributes))
        return tags if is_regular else tags | _irregular(attributes)
    flat = {key: value for key, value in attributes.items() if value is not None and value == value}
    if _NESTING.isdisjoint(flat):
        return flat
    spread = Spread(flat)
    spread.levels = set()
    for key in _NESTING.intersection(flat):
        _spread(spread, key, flat[key])
    return spread


def _spread(flat: Spread, key: str, value: Any) -> None:
    """Every level is kept, since nothing says where a key ends and a structured value begins."""
    if value is not None:
        flat[key] = value
    if type(value) is dict or type(value) is list:
        flat.levels.add(key)
        for name, item in value.items() if type(value) is dict else enumerate(value):
            _spread(flat, f"{key}.{name}", item)


def indexed(attributes: Attributes, prefix: str) -> list[Attributes]:
    """The items of a list that was flattened to `<prefix>N.<key>`, in the order of N as a number."""
    items: dict[str, Attributes] = {}
    skip = len(prefix)
    for key in attributes:
        if key.startswith(prefix):
            index, _, rest = key[skip:].partition(".")
            if index in items:
                items[index][rest] = attributes[key]
            elif index.isdecimal():
                items[index] = {rest: attributes[key]}
    return [items[index] for index in sorted(items, key=int)]
