"""Wrappers repeat the steps inside them. This takes the repeats out of a value, and leaves what only it shows."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from tracecheck._util.values import decoded, from_repr, other_keys
from tracecheck.formats.messages.heard import Heard, Said
from tracecheck.formats.messages.parts import Answer, Request
from tracecheck.formats.spans.declared import is_declaration, is_tool_list
from tracecheck.formats.spans.dotted import nested
from tracecheck.formats.spans.requests import is_handoff
from tracecheck.formats.spans.span import Span
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import holds_markup, sightings

_NAMES = ("tool_name", "toolName", "tool", "name", "function", "fn")
_IDS = ("tool_call_id", "toolCallId", "call_id", "callId", "tool_use_id", "toolUseId", "tool_id", "id")
_ARGUMENTS = (
    *("arguments", "args", "input", "params", "parameters", "action", "operation"),
    *("tool_input", "toolInput", "tool_args", "tool_kwargs", "tool_arguments", "partial_json"),
)
_OUTPUTS = (
    *("content", "output", "outputs", "result", "results", "response"),
    *("artifact", "raw_output", "blocks", "error"),
)
_OF_A_CALL = frozenset((*_NAMES, *_IDS, *_ARGUMENTS, *_OUTPUTS, "raw_input"))
_TEXTS = frozenset({"content", "contents", "text", "message", "parts", "blocks", "value", "body"})
_is_label = re.compile(r"(?i)(type|kind|event|operation_?name)$").search
_is_no_step = re.compile(
    r"(?i)tool_?choice$|json_?schema$|^(expected|reference_?(out|traj)|golden|ground_?truth)"
).search


class Repeats:
    """All that the steps of one trace show. `earlier` are results from before it, which its prompts recall."""

    def __init__(self, steps: list[Span], earlier: Iterable[Answer]) -> None:
        self._steps = steps
        self._calls = [request for step in steps for request in step.requests]
        self._calls += [
            Request(name, step.args, step.call_id) for step in steps for name in (step.tool, step.alias) if name
        ]
        self._ids = {str(call.id) for call in self._calls} | {step.span_id for step in steps}
        self._earlier = {str(answer.id or answer.tool) for answer in earlier} - self._ids
        self._lacking_ids = {call.tool for call in self._calls if call.id in (None, call.tool)}
        self._lacking_args = {call.tool for call in self._calls if call.args is None}
        self._values: dict[str | None, set[Any]] = {None: set()}
        for call in self._calls:
            values = _values_in(call.args)
            self._values.setdefault(call.tool, set()).update(values)
            self._values[None] |= values

    @cached_property
    def content(self) -> list[Any]:
        """Each text, argument and output."""
        shown = {id(item): item for step in self._steps for item in (*step.prompt, *step.answers)}.values()
        return [
            *{item.text for item in shown if type(item) is Said},
            *{item.id or item.tool: item.output for item in shown if type(item) is Answer}.values(),
            *(call.args for call in self._calls),
            *(value for step in self._steps for value in (step.text, step.output)),
        ]

    @cached_property
    def _text(self) -> str:
        return "\n".join(text for text in self.content if type(text) is str)

    def recall(self, at: Origin, message: Any) -> None:
        """Take the calls of this message to be from before the trace."""
        with suppress(*SHAPE_ERRORS):
            heard = Heard.of(at, [message], "user")
            self._earlier |= {str(part.id or part.tool) for part in heard.requests} - self._ids
            self._earlier |= {str(part.id or part.tool) for part in heard.answers} - self._ids

    def without(self, value: Any, *, keeps_text: bool, key: str = "") -> Any:
        """None if nothing is left."""
        if type(value) is str:
            return self._of_text(value, keeps_text, key)
        if type(value) is list:
            items = [item for item in value if not is_declaration(item)] if is_tool_list(key) else value
            return [rest for item in items if (rest := self.without(item, keeps_text=keeps_text, key=key))] or None
        if type(value) is not dict:
            return value
        if any("." in name for name in value):
            value = nested(value)
        if value and all(map(str.isdecimal, value)):
            return self.without(list(value.values()), keeps_text=keeps_text, key=key)
        return self._of_object(value, keeps_text, key)

    def _of_text(self, text: str, keeps_text: bool, key: str) -> Any:
        if text[:1] in "[{" and not (key in _TEXTS and text in self._text):
            value = _structured(text)
            if value is not text:
                return self.without(value, keeps_text=keeps_text, key=key)
        if key in _TEXTS:
            return text if keeps_text and text not in self._text else None
        is_prose = "{" in text or holds_markup(text)
        return "…" if is_prose and (not keeps_text or text in self._text) else text

    def _of_object(self, node: dict[str, Any], keeps_text: bool, key: str) -> Any:
        if type(function := node.get("function")) is dict:
            node = other_keys(node, ("function",)) | function
        is_repeat = self._is_call_or_result(node)
        rest = {
            name: kept
            for name, item in node.items()
            if item
            and not (is_repeat and name in _OF_A_CALL)
            and not _is_no_step(name)
            and (kept := self.without(item, keeps_text=keeps_text, key=name))
        }
        if is_repeat:
            return {name: item for name, item in rest.items() if _holds_more(item)} or None
        if _name_in(node) is not None:  # even with no arguments left, it may be a call
            rest |= {name: node[name] for name in _ARGUMENTS if name not in rest and node.get(name) in ({}, "{}")}
            return rest | {"tool": _name_in(node)} if key.lower().endswith("tool") else rest
        if not keeps_text and _OF_A_CALL.isdisjoint(rest):  # a label alone is no call
            rest = {name: item for name, item in rest.items() if not (type(item) is str and _is_label(name))}
        if rest.keys() == {"type"} and any(item and type(item) in (list, dict) for item in node.values()):
            return None
        is_said = any(map(node.get, _TEXTS)) and _TEXTS.isdisjoint(rest)
        if is_said and _OF_A_CALL.isdisjoint(rest.keys() - {"id"}) and not sightings(rest):
            return None
        return rest or None

    def _is_call_or_result(self, node: dict[str, Any]) -> bool:
        """Whether it is one of those that were read."""
        name = _name_in(node)
        ids = {str(node[key]) for key in _IDS if node.get(key)}
        if not self._earlier.isdisjoint(ids or (name,)) or is_handoff(name):
            return True
        args = [node[key] for key in _ARGUMENTS if node.get(key)]
        has_known_id = not self._ids.isdisjoint(ids)
        if name is None and not has_known_id:
            is_result = node.get("role") == "tool" or (bool(ids) and not node.keys().isdisjoint(_IDS[:-1]))
            return is_result and not args and bool(self._lacking_ids if ids else self._calls)
        if name not in self._values or (ids and not has_known_id and name not in self._lacking_ids):
            return False
        return name in self._lacking_args or _values_in(args) <= self._values[name]


def names_a_call(node: Any) -> bool:
    return type(node) is dict and not node.keys().isdisjoint(_IDS[:-1])


def _name_in(node: dict[str, Any]) -> str | None:
    return next((name for key in _NAMES if type(name := node.get(key)) is str and name), None)


def _holds_more(value: Any) -> bool:
    return type(value) in (list, dict) and bool(sightings(value))


def _structured(text: str) -> Any:
    value = decoded(text)
    return from_repr(text) if value is text and text.startswith(("{'", "[{'")) else value


def _values_in(value: Any) -> set[str]:
    """As text, and without their keys, which differ with the envelope."""
    values = set()
    todo = [value]
    while todo:
        node = todo.pop()
        if type(node) is str:
            node = _structured(node)
        if type(node) is dict:
            todo += node.values()
        elif type(node) is list:
            todo += node
        elif node:
            values.add(str(int(node) if type(node) is float and node.is_integer() else node))
    return values
