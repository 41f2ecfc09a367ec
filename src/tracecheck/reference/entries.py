"""What the reference says of a table or a kind of rule, before it is laid out."""

import inspect
import json
from typing import NamedTuple

from pydantic.json_schema import JsonSchemaValue

from tracecheck.predicates.keys import Table
from tracecheck.predicates.selector import SelectorKeys
from tracecheck.predicates.where import TestKeys
from tracecheck.reference.schema import DEFINITIONS, definitions
from tracecheck.rules.base import Example, Rule
from tracecheck.rules.kinds import rule_class

SELECTOR = "selector"
TEST = "TEST"
# These stand for their short forms too, such as a bare tool name.
_NAMED_TYPES = {DEFINITIONS + SelectorKeys.__name__: SELECTOR, DEFINITIONS + TestKeys.__name__: TEST}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


class Key(NamedTuple):
    """`default` is TOML, or None if there is none."""

    name: str
    type: str
    required: bool
    default: str | None
    meaning: str


class Kind(NamedTuple):
    """`keys` leaves out those of every rule and those of the selector."""

    name: str
    paragraphs: list[str]
    keys: list[Key]
    has_selector_keys: bool
    example: Example

    @property
    def example_toml(self) -> str:
        rule = f'[[rules]]\nrule = "{self.name}"\n{self.example.rule}'
        return f"{self.example.preamble.strip()}\n\n{rule}".strip()


def describe(kind: str) -> Kind:
    model = rule_class(kind)
    shared = keys_of(Rule)
    own = [key for key in own_keys_of(model) if key not in shared]
    return Kind(kind, paragraphs_of(model), own, issubclass(model, SelectorKeys), model.example)


def own_keys_of(model: type[Table]) -> list[Key]:
    """Without the selector's, if it has them beside its own."""
    shared = keys_of(SelectorKeys) if issubclass(model, SelectorKeys) and model is not SelectorKeys else []
    return [key for key in keys_of(model) if key not in shared]


def summary(kind: str) -> str:
    return paragraphs_of(rule_class(kind))[0]


def paragraphs_of(model: type[Table]) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(model.__doc__ or "").split("\n\n")]


def keys_of(model: type[Table]) -> list[Key]:
    schema = definitions(model)[model.__name__]
    return [
        Key(
            name,
            _type_of(key),
            required=name in schema.get("required", ()),
            default=json.dumps(key["default"]) if "default" in key else None,
            meaning=key.get("description", ""),
        )
        for name, key in schema["properties"].items()
    ]


def _type_of(schema: JsonSchemaValue) -> str:
    if "$ref" in schema:
        return _NAMED_TYPES.get(schema["$ref"], "table")
    if "anyOf" in schema:
        return _either(list(dict.fromkeys(map(_type_of, schema["anyOf"]))))
    if "enum" in schema or "const" in schema:
        return _listed([json.dumps(value) for value in schema.get("enum") or [schema["const"]]])
    if schema.get("type") == "array":
        return f"list of {_type_of(schema['items'])}" if schema.get("items") else "list"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"table of {TEST}" if isinstance(values, dict) and _type_of(values) == TEST else "table"
    bounds = " and ".join(f"{sign} {schema[word]}" for word, sign in _BOUNDS.items() if word in schema)
    return f"{schema.get('type', 'any value')} {bounds}".rstrip()


def _either(types: list[str]) -> str:
    if named := [name for name in _NAMED_TYPES.values() if name in types]:
        return named[0]
    if types[1:] == [f"list of {types[0]}"]:
        return f"{types[0]}, or a list of them"
    return _listed(types)


def _listed(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
