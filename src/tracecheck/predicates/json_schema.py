"""A JSON Schema as a rule-file key: a table, or the name of a JSON file. Nothing is ever fetched."""

import difflib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from pydantic import PlainValidator, ValidationInfo

from tracecheck._util.fields import pointer_step
from tracecheck._util.text import Quoter, printable, shorten
from tracecheck._util.truth import Unknown
from tracecheck.predicates.keys import LoadContext
from tracecheck.predicates.where import as_json

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError

# The library writes this in place of the value, which may be shown only through a Quoter.
_MASK = "\ue000"
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_HOLD_SCHEMAS = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains", "items", "prefixItems", "propertyNames"),
    *("additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"),
)
_KEYWORDS = (
    *_HOLD_NAMED_SCHEMAS,
    *_HOLD_SCHEMAS,
    *("$ref", "type", "enum", "const", "required", "dependentRequired", "pattern", "format", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties"),
)


class JsonSchema:
    __slots__ = ("_schema", "_validator")

    def __init__(self, schema: Any) -> None:
        import jsonschema_rs

        if not isinstance(schema, dict | bool):
            raise ValueError("a JSON Schema must be an object")
        self._schema = schema
        try:
            self._validator = jsonschema_rs.validator_for(schema, validate_formats=True, retriever=_refuse, mask=_MASK)
        except jsonschema_rs.ValidationError as error:
            if "is not present in a registry" in error.message:
                target = error.message.partition(" is not present")[0].removeprefix("Resource ")
                raise ValueError(f"$ref {target} is outside the schema, and is never fetched; use $defs") from None
            raise ValueError(f"invalid JSON Schema: {_describe(error, Quoter())}") from None
        for key, meant in _misspelt_keywords(schema):
            raise ValueError(f'"{key}" is not a JSON Schema keyword, so it checks nothing; did you mean "{meant}"?')

    def __reduce__(self) -> tuple[type["JsonSchema"], tuple[Any]]:
        return JsonSchema, (self._schema,)

    def problem(self, value: Any, quote: Quoter) -> str | Unknown | None:
        """The first way in which the value breaks the schema, fit for a message. Unknown if it cannot be validated."""
        try:
            self._validator.validate(value)
        except ValueError as error:
            from jsonschema_rs import ValidationError

            if not isinstance(error, ValidationError):
                return Unknown("the value is nested too deeply to validate")
            if error.message.startswith("Error executing regex"):
                return Unknown("a pattern of the schema backtracks too much on the value")
            return _describe(error, quote)
        return None


def _refuse(uri: str) -> NoReturn:
    raise ValueError("not fetched")


def _describe(error: "ValidationError", quote: Quoter) -> str:
    facts = error.kind.as_dict()
    # The library's own words for these two would show the value's keys unmasked.
    if error.kind.name in ("additionalProperties", "unevaluatedProperties"):
        what = f"unexpected properties {quote.value(facts['unexpected'])}"
    elif error.kind.name == "propertyNames":
        what = f"the property name {_unmask(facts['error'], quote)}"
    else:
        what = _unmask(error, quote)
    where = "".join(pointer_step(quote.text(str(part))) for part in error.instance_path)
    return f"at {where}, {what}" if where else what


def _unmask(error: "ValidationError", quote: Quoter) -> str:
    value = quote.value(error.instance)
    if error.kind.name == "const":
        return f"{value} is not {quote.value(error.kind.as_dict()['expected_value'])}"
    return value.join(printable(shorten(part, 300)) for part in error.message.split(_MASK))


def _misspelt_keywords(schema: Any) -> Iterator[tuple[str, str]]:
    """The standard ignores unknown keywords, so a slip would pass everything. Real extensions are let be."""
    if isinstance(schema, list):
        for item in schema:
            yield from _misspelt_keywords(item)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key in _HOLD_SCHEMAS:
                yield from _misspelt_keywords(value)
            elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                yield from _misspelt_keywords(list(value.values()))
            elif key not in _KEYWORDS and not key.startswith(("x-", "_")):
                yield from ((key, meant) for meant in difflib.get_close_matches(key, _KEYWORDS, n=1, cutoff=0.82))


def _load(value: Any, info: ValidationInfo) -> JsonSchema:
    if isinstance(value, dict):
        return JsonSchema(as_json(value))
    if not isinstance(value, str):
        raise ValueError("must be a table, or the name of a JSON file")
    assert isinstance(info.context, LoadContext)
    text = info.context.read(value)
    try:
        return JsonSchema(json.loads(text))
    except json.JSONDecodeError as error:
        raise ValueError(f"{value}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(f"{value}: nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{value}: {error}") from None


SchemaKey = Annotated[JsonSchema, PlainValidator(_load, json_schema_input_type=dict[str, Any] | str)]
