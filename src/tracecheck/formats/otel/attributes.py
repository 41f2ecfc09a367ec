"""Span attributes in each of their encodings, reduced to one object with dotted keys."""

from typing import Any

Attributes = dict[str, Any]
_NAMESPACES = frozenset({"llm", "tool", "input", "output", "openinference", "gen_ai", "ai", "traceloop", "gcp"})
_MESSAGE_LISTS = frozenset({"llm.input_messages", "llm.output_messages"})
_NESTING = _NAMESPACES | _MESSAGE_LISTS
_NO_VALUE: Attributes = {}


def from_otlp(pairs: Any) -> Attributes:
    """A 64-bit integer at the top level stays the string that OTLP makes of it: only token counts are read there."""
    return {
        pair["key"]: value if type(value) is not dict else _any_value(pair["value"])
        for pair in pairs or ()
        for value in (pair.get("value") or _NO_VALUE).values()
        if value is not None
    }


def _any_value(wrapped: Any) -> Any:
    for kind, value in (wrapped or _NO_VALUE).items():
        if value is None:
            continue
        if kind in ("arrayValue", "array_value"):
            return [_any_value(item) for item in value.get("values") or ()]
        if kind in ("kvlistValue", "kvlist_value"):
            return {pair["key"]: _any_value(pair.get("value")) for pair in value.get("values") or ()}
        return int(value) if kind in ("intValue", "int_value") else value
    return None


def from_any(attributes: Any) -> Attributes:
    """OTLP's pairs, Jaeger's tags, or an object that may be nested."""
    if not attributes:
        return {}
    if type(attributes) is list:
        if type(attributes[0].get("value")) is dict:
            return from_otlp(attributes)
        return {tag["key"]: tag.get("value") for tag in attributes}
    flat = {key: value for key, value in attributes.items() if value is not None and value == value}
    for key in _NESTING.intersection(flat):
        _spread(flat, key, flat[key])
    return flat


def _spread(flat: Attributes, key: str, value: Any) -> None:
    """Every level is kept, since nothing says where a key ends and a structured value begins."""
    if value is not None:
        flat[key] = value
    if type(value) is dict or type(value) is list:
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
