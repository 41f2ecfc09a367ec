"""What loads, but can hardly be what its author meant. No trace is needed to see these."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracecheck._util.fields import FieldPath
from tracecheck._util.regex import Regex
from tracecheck._util.values import compact
from tracecheck.predicates.keys import Table
from tracecheck.predicates.names import Names
from tracecheck.predicates.selector import Named, Selector
from tracecheck.predicates.where import ValueTest, Where
from tracecheck.rules.ruleset import RuleSet

# Tabs, line breaks and the escape of colour codes are written on purpose.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]")
# `github.*` is a fair glob, since some tools have dots in their names.
_REGEX_SYNTAX = re.compile(r"[|,^$()\[\]{}\\+?]|(?<![^\W_])\.\*")
_PERMISSION = re.compile(r"(\w+)\([^|]*\)")
_ALTERNATIVES = re.compile(r"([^()]*)\((?:\?:)?([^()]*)\)([^()]*)")


class Slip(NamedTuple):
    """It is none after all if a trace has the `tool` or the `field` just as it was written."""

    message: str
    tool: str | None = None
    field: str | None = None


def slips(rule_set: RuleSet) -> list[Slip]:
    found = [slip for rule in rule_set.rules for slip in _slips_in(f"rule {rule.id}", rule)]
    found += (
        Slip(f"rule {rule.id} has {key}, which checks nothing here; {advice}")
        for rule in rule_set.rules
        for key, advice in rule.ignored_keys()
    )
    found += (slip for key, value in rule_set.input_keys.items() for slip in _slips_in("[input]", value, key))
    return list(dict.fromkeys(found))


def looks_like_a_regex(tool: str) -> bool:
    return _REGEX_SYNTAX.search(tool) is not None


def _slips_in(owner: str, value: object, key: str = "") -> Iterator[Slip]:
    match value:
        case Table():
            for name in type(value).model_fields:
                if name in value.model_fields_set:
                    yield from _slips_in(owner, getattr(value, name), name)
        case list() | tuple():
            for item in value:
                yield from _slips_in(owner, item, key)
        case Selector() | ValueTest():
            yield from _slips_in(owner, value.keys)
        case Named():
            yield from _slips_in(f"selector {value.name}", value.selectors)
        case Where():
            yield from _slips_in(owner, value.tables)
        case Names():
            for name in filter(looks_like_a_regex, value.written):
                yield Slip(f"{owner} names the tool {compact(name)}, but {_tool_advice(name)}", tool=name)
        case FieldPath() if "*" in value.name:
            advice = "name one item, as in /items/0/id, or use args_match or a schema rule"
            yield Slip(
                f"{owner} names the field {compact(value.name)}, but * is no wildcard there; {advice}", field=value.name
            )
        case Regex() if control := _CONTROL.search(value.pattern):
            escape = compact(control[0])[1:-1] if control[0] != "\x7f" else "\\u007f"
            meant = "\\b" if control[0] == "\b" else f"\\x{ord(control[0]):02x}"
            yield Slip(
                f'{owner} has a control character in the regex of {key}, which is what "{escape}" is in double quotes; '
                f"did you mean '{meant}', in single quotes?"
            )


def _tool_advice(name: str) -> str:
    if permission := _PERMISSION.fullmatch(name):
        return f'a name holds no arguments; did you mean "{permission[1]}", with command, path or where beside it?'
    group = _ALTERNATIVES.fullmatch(name)
    before, choices, after = group.groups() if group else ("", name, "")
    meant = [
        re.sub(r"(?:\.|\\w)[*+]", "*", before + choice.strip() + after).strip("^$").replace("\\.", ".")
        for choice in re.split("[|,]", choices)
    ]
    if not all(meant) or any(map(looks_like_a_regex, meant)):
        return "a name is no regex; write a list of names, with * for any text"
    return f"a name is no regex; did you mean [{', '.join(map(compact, meant))}]?"
