"""The one test for input that a reader did not read: does it look like a call, a result or a message?

It knows no format. What it finds makes a gap, so that a format which nobody has seen yet cannot pass in silence.
"""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, Literal

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import decoded, from_repr, other_keys, value_at
from tracecheck.trace.gaps import Aspect

Sighting = Literal["a call", "a result", "a user's message", "a model's message"]
# A result that was not read may also be all that shows of its call.
HIDES: dict[Sighting, tuple[Aspect, ...]] = {
    "a call": ("tool_calls",),
    "a result": ("tool_calls", "tool_outputs"),
    "a user's message": ("user",),
    "a model's message": ("model_text", "model_calls"),
}

# Keys and types are compared in lower case, with letters only.
_TYPE_KEY = lazy_pattern(r"(type|kind|event|operation|operationname)$|^(ev|op|action|role|method)$")
_CALL_TYPE = lazy_pattern(
    r"^(tool|function|invoke(async|tool)?|shell|bash|exec|command|action)$|(?<!re)call$|pretool|filechange|executetool"
    r"|tools?(use(?!r|summary)|call|invo|exec|req|run|start)|functioncall|commandexec|execcommand|executablecode"
)
_RESULT_TYPE = lazy_pattern(r"(tool|function|call|execution)(use)?(result|response|output|return)|posttool")
_CALL_KEY = lazy_pattern(
    r"(tool|function)(call|use|invocation|request)s?$|^executablecode$|^calls$|^(executed|called)tools$|^toolsused$"
)
_RESULT_KEY = lazy_pattern(r"(tool|function)(use|call)?(result|response|output)s?$")
_TOOL_KEY = lazy_pattern(r"(^|genai|aitoolcall)(tool|toolname|functionname|fn)$|toolname$")
_NAME_KEYS = frozenset({"name", "function", "action"})
_ARGUMENTS_KEY = lazy_pattern(r"(arguments|args|input|parameters|params)(json)?$")
_COMMAND_KEYS = frozenset({"command", "commands", "cmd", "keystrokes"})
_CALL_ID_KEY = lazy_pattern(r"(tooluse|call)id$")
_OUTPUT_KEYS = frozenset({"content", "output", "result", "response", "observation"})
_OUTCOME_KEYS = _OUTPUT_KEYS | {"stdout", "stderr", "exitcode", "returncode", "exit"}
_TEXT_KEYS = frozenset({"content", "contents", "text", "message", "parts", "blocks", "value", "body"})
_SPEAKER_KEYS = frozenset({"role", "type", "from", "source", "author", "speaker", "sender", "kind"})
_SPEAKERS: dict[str, Sighting] = {
    **dict.fromkeys(("user", "human", "system", "developer", "usermessage", "humanmessage"), "a user's message"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "gpt", "gemini", "chatbot"), "a model's message"),
    **dict.fromkeys(("agentmessage", "assistantmessage", "aimessage"), "a model's message"),
}
# What is named under one of these is set up with parameters, and not called.
_SETTING_KEY = lazy_pattern(r"(llm|model|agent|config|settings|env|environment|dataset)$")
_OF_A_SETTING = frozenset({"name", "command", "commands", "cmd"})
_LABEL_KEY = lazy_pattern(r"^(type|role|kind|index|status|id|timestamp)$|(call|use)id$|signature$")

_CODE = lazy_pattern(r"^ *```.*?(?:^ *```|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_MARKUP = lazy_pattern(
    r"<(?:\w+:)?(?:tool_(?:calls?|use|code)|function_calls?|write_to_file|replace_in_file|read_file|use_mcp_tool)>"
    r"\s*(?:[{<\[]|[\w.-]+\s*[({<])|<execute_(?:bash|command|ipython)>[^<]{0,2000}<"
    r"|<\|channel\|>[^<]{0,40}to=\w|^Calling tools:\n\["
    r"|<(?:\w+:)?invoke name=|<function=\w|<\|(?:tool_call|python_tag)|<\uff5ctool\u2581call|\[TOOL_CALLS\]"
    r"|^Action: *\S+ *\nAction Input:",
    re.MULTILINE,
)


class KnownKeys:
    """The keys of an object that its reader reads, or knows to be bookkeeping, and those of the objects inside it."""

    __slots__ = ("_inside", "names")

    def __init__(self, names: str, /, **inside: "KnownKeys") -> None:
        self.names = frozenset(names.split()).union(inside)
        self._inside = tuple(inside.items())

    def covers(self, value: Any) -> bool:
        """Whether a value, or each in a list, has no other keys."""
        if type(value) is not dict:
            return type(value) is not list or all(map(self.covers, value))
        if not self.names.issuperset(value):
            return False
        for key, known in self._inside:  # noqa: SIM110 - a generator would double the cost
            if key in value and not known.covers(value[key]):
                return False
        return True

    def part_of(self, value: Any) -> Any:
        if type(value) is not dict:
            return list(map(self.part_of, value)) if type(value) is list else value
        inside = {key: known.part_of(value.get(key)) for key, known in self._inside}
        return {key: item for key, item in value.items() if key in self.names} | inside

    def others(self, value: Any, pointer: str = "") -> Iterator[tuple[str, str, Any]]:
        """Each other key that is not empty: the pointer to its object, the key and its value."""
        if type(value) is list:
            for index, item in enumerate(value):
                yield from self.others(item, f"{pointer}/{index}")
        elif type(value) is dict:
            yield from ((pointer, key, item) for key, item in unknown_items(value, self.names))
            for key, known in self._inside:
                yield from known.others(value.get(key), f"{pointer}/{key}")


def unknown_items(value: dict[str, Any], known: frozenset[str]) -> Iterator[tuple[str, Any]]:
    """The other keys that are not empty. Arguments come with the name beside them, since only both look like a call."""
    for key, item in value.items():
        if key in known:
            continue
        if type(item) in (dict, str) and _ARGUMENTS_KEY.search(_plain(key)) and type(decoded(item)) is dict:
            has_own = any(_ARGUMENTS_KEY.search(_plain(other)) for other in known.intersection(value))
            names = {other: name for other, name in value.items() if type(name) is str and _is_name_key(_plain(other))}
            item = {**names, key: item} if names and not has_own else item
        if item:
            yield key, item


class AlreadyRead:
    """What was read, for many values that may repeat it."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @cached_property
    def _said(self) -> set[tuple[bool, Any]]:
        return _leaves(self._value)

    def has(self, value: Any) -> bool:
        return bool(self._said) and bool(leaves := _leaves(value)) and leaves <= self._said


def sightings(value: Any, read: Any = None, *, may_be_settings: bool = False) -> list[Sighting]:
    """What a value looks like, anywhere inside it and in the JSON in its strings. A repeat of `read` is nothing.

    In a file that `may_be_settings`, a command is a call only if it has an outcome.
    """
    found: set[Sighting] = set()
    read = read if type(read) is AlreadyRead else AlreadyRead(read)
    for node in nodes_of(value):
        if type(node) is str:
            if holds_markup(node):
                found.add("a call")
            continue
        is_setting = may_be_settings and _OUTCOME_KEYS.isdisjoint(map(_plain, node))
        looks = _looks_of(other_keys(node, _COMMAND_KEYS) if is_setting else node)
        found.update(sighting for sighting, evidence in looks if sighting not in found and not read.has(evidence))
    return sorted(found)


def nodes_of(value: Any) -> Iterator[Any]:
    """Each object and each longer text, other than those in the declaration of a tool."""
    todo = [value]
    while todo:
        node = todo.pop()
        if type(node) is dict:
            if not _declares_tool(node):
                yield node
                for key, item in node.items():
                    is_setting = type(item) is dict and _SETTING_KEY.search(_plain(key))
                    todo.append(other_keys(item, _OF_A_SETTING) if is_setting else item)
        elif type(node) is list:
            todo += node
        elif type(node) is str and len(node) > len('{"a":1}'):
            if (inner := _value_in(node)) is None:
                yield node
            else:
                todo.append(inner)


def holds_markup(text: str) -> bool:
    """Whether a model wrote a call as text. In code quotes, it only spoke of one."""
    if text[:1] in "{[" and _is_only_calls(decoded(text)):
        return True
    if "<" not in text and "[" not in text and (":" not in text or "Action Input:" not in text):
        return False
    return _MARKUP.search(text) is not None and _MARKUP.search(_CODE.sub("", text)) is not None


def ends_on_markup(text: str) -> bool:
    return text.rstrip().endswith((">", "}", "]")) and holds_markup(text)


def _is_only_calls(value: Any) -> bool:
    if type(value) is dict and value.keys() == {"tool_calls"}:
        return bool(value["tool_calls"])
    call = value[0] if type(value) is list and value else value
    return type(call) is dict and len(call) <= 3 and _is_named_with_arguments({_plain(key): call[key] for key in call})


def _looks_of(node: dict[str, Any]) -> Iterator[tuple[Sighting, Any]]:
    """With the part that looks so."""
    fields = {_plain(key): item for key, item in node.items() if item is not None}
    texts = [fields[key] for key in _TEXT_KEYS.intersection(fields) if fields[key]]
    if _is_named_with_arguments(fields):
        yield "a call", {key: item for key, item in fields.items() if _is_name_key(key) or _ARGUMENTS_KEY.search(key)}
    for key, item in fields.items():
        if type(item) is str:
            word, names_type = _plain(item) if len(item) < 60 else "", _TYPE_KEY.search(key)
            if texts and key in _SPEAKER_KEYS and word in _SPEAKERS:
                yield _SPEAKERS[word], texts
            elif names_type and key != "type" and len(fields) == 1:
                continue  # on its own, it is only a label
            elif names_type and (_RESULT_TYPE.search(word) or (key == "role" and word in ("tool", "function"))):
                yield "a result", node
            elif _marks_call(key, item, word, fields):
                yield "a call", node
            elif _CALL_ID_KEY.search(key) and not _OUTPUT_KEYS.isdisjoint(fields):
                yield "a result", node
        elif item and type(item) in (list, dict):
            is_tally = type(item) is dict and all(type(count) is int for count in item.values())
            if (_CALL_KEY.search(key) and not is_tally) or (
                key in _COMMAND_KEYS and type(item) is list and type(item[0]) is str
            ):
                yield "a call", item
            elif _RESULT_KEY.search(key):
                yield "a result", item


def _marks_call(key: str, text: str, word: str, fields: dict[str, Any]) -> bool:
    if _TYPE_KEY.search(key) and (_CALL_TYPE.search(word) or text.startswith("tool-")):
        return True
    if key == "recipient":
        return text.startswith("functions.")
    if key in _NAME_KEYS:
        return fields.keys() == {key, "input", "output"} or (key == "function" and "parameters" in fields)
    return bool(text) and (_TOOL_KEY.search(key) is not None or key in _COMMAND_KEYS)


def _leaves(value: Any) -> set[tuple[bool, Any]]:
    """What a value says, in whichever dialect. A tool's name is marked: the same word in a text is no repeat."""
    leaves = set()
    todo = [("", value)]
    while todo:
        key, node = todo.pop()
        if type(node) is str and node[:1] in "[{":
            node = decoded(node)
        if type(node) is dict:
            todo += [(name, item) for inner, item in node.items() if not _LABEL_KEY.search(name := _plain(inner))]
        elif type(node) is list:
            todo += [(key, item) for item in node]
        elif node:
            leaves.add((_is_name_key(key), node))
    return leaves


def _is_name_key(key: str) -> bool:
    return key in _NAME_KEYS or _TOOL_KEY.search(key) is not None


def _is_named_with_arguments(fields: dict[str, Any]) -> bool:
    is_named = "tool" in str(fields.get("type")) or any(
        type(item) is str and (_is_name_key(key) or _CALL_ID_KEY.search(key)) for key, item in fields.items()
    )
    return is_named and any(_ARGUMENTS_KEY.search(key) and type(decoded(item)) is dict for key, item in fields.items())


def _declares_tool(node: dict[str, Any]) -> bool:
    declared = node["function"] if type(node.get("function")) is dict else node
    if "name" not in declared or not declared.keys().isdisjoint(("arguments", "args", "input")):
        return False
    for key in ("parameters", "input_schema", "inputSchema", "parameters_json_schema"):
        if type(schema := declared.get(key)) is dict:
            is_schema = "properties" in schema or str(schema.get("type")).lower() == "object"
            return is_schema or (not schema and ("description" in declared or key != "parameters"))
    return node.keys() == {"type", "function"} and declared.keys() <= {"name", "description", "strict"}


def _value_in(text: str) -> Any:
    """The JSON, or its Python repr, that a string holds, perhaps after a logger's prefix."""
    start = text.find("{", 0, 200)
    if start < 0 or text[start + 1 : start + 80].lstrip()[:1] not in ('"', "'"):
        return None
    if (value := decoded(text)) is not text:
        return value
    try:
        return value_at(text, start)[0]
    except (ValueError, RecursionError):
        value = from_repr(text if text[0] == "[" else text[start:])
        return None if type(value) is str else value


@lru_cache(maxsize=4096)
def _plain(word: str) -> str:
    return re.sub(r"[^a-z]", "", word.lower())
