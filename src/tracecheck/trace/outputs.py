"""A tool's output as data: its text decoded, and its wrappers seen through."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.truth import Unknown
from tracecheck._util.values import decoded, from_repr, parse_json

WRAPPER_KEYS = ("json", "result", "structuredContent", "structured_content")
CUT_OFF = Unknown("its output is JSON that was cut off")
_OPENS_AS_JSON = lazy_pattern(r"""\s*(?:\{\s*["']|\[\s*(?:[\[{"']|-?[\d.]+\s*,))""")
Data = dict[str, Any] | list[Any]


def parsed(output: Any) -> Any:
    """What a string holds as JSON, as a quoted JSON string or as a Python repr; anything else unchanged."""
    if not isinstance(output, str):
        return output
    text = output.strip()
    if text.startswith('"') and text.endswith('"'):
        try:
            return parsed(parse_json(text))
        except ValueError:
            return output
    if not text.startswith(("{", "[")):
        return output
    value = decoded(text)
    if value is text and text.endswith(("}", "]")):
        value = from_repr(text)
    return value if isinstance(value, dict | list) else output


def is_cut_off(data: Any) -> bool:
    """For an output that `parsed` has had: text that opens as JSON does, but is none."""
    return type(data) is str and _OPENS_AS_JSON.match(data) is not None


def layers(output: Any) -> Iterator[Data]:
    """The output and all that it wraps, where those are objects or lists. The outermost comes first."""
    todo = deque([output])
    while todo:
        value = parsed(todo.popleft())
        if type(value) is dict:
            yield value
            todo.extend(value[key] for key in WRAPPER_KEYS if key in value)
            todo.extend(_in_blocks(value.get("content")) or _in_blocks([value] if "text" in value else None))
        elif type(value) is list:
            yield value
            todo.extend(_in_blocks(value))


def with_fields(output: Any, fields: Iterable[FieldPath]) -> dict[str, Any] | None:
    """A record with each of these fields from the outermost layer that has it. None if the output holds no data."""
    found = list(layers(output))
    record: dict[str, Any] = {}
    for field in fields:
        holder = next((layer for layer in found if field.get(layer) is not MISSING), None)
        if holder is not None:
            key = field.keys[0]
            record.setdefault(key, holder[key] if isinstance(holder, dict) else holder[int(key)])
    return record if found else None


def as_data(output: Any) -> Any:
    """The output decoded. Text blocks give way to their text, and an object gains the fields that it wraps."""
    value = parsed(output)
    if (text := text_of_blocks(value)) is not None:
        value = parsed(text)
    elif type(value) is list and len(value) == 1 and (inner := _in_blocks(value)):
        value = parsed(inner[0])
    if type(value) is not dict:
        return value
    merged: dict[str, Any] = {}
    for layer in layers(value):
        if isinstance(layer, dict):
            merged |= {key: item for key, item in layer.items() if key not in merged}
    return merged


def text_of_blocks(output: Any) -> str | None:
    """The text of an output that is a list of text blocks, as MCP tools return."""
    if type(output) is list and output and all(type(block) is dict and block.get("type") == "text" for block in output):
        return "\n".join(str(block.get("text", "")) for block in output)
    return None


def _in_blocks(blocks: Any) -> list[Any]:
    """What the text and JSON blocks of a content list hold."""
    if type(blocks) is not list:
        return []
    return [
        block["json"] if "json" in block else block["text"]
        for block in blocks
        if type(block) is dict
        and ("json" in block or "text" in block)
        and (len(block) == 1 or block.get("type") in ("text", "json"))
    ]


def as_printed(output: Any) -> str | None:
    """What a command printed, also where that was recorded as blocks, or as an object of its streams."""
    if output is None or (type(output) is str and not output.startswith(("{", "[{"))):
        return output
    value = parsed(output)
    return value if type(value) is str else "\n".join(_texts_in(value))


def _texts_in(value: Any) -> Iterator[str]:
    ahead = [value]
    while ahead:
        if type(item := ahead.pop()) is str:
            yield item
        elif type(item) is dict or type(item) is list:
            ahead += reversed(item.values() if type(item) is dict else item)
