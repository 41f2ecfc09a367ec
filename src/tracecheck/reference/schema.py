"""The JSON Schema of a rule file, for editors. It knows keys and types; `validate` checks the rest."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from tracecheck.predicates.selector import SelectorKeys
from tracecheck.reference.rule_file import RuleFile
from tracecheck.rules.base import Rule
from tracecheck.rules.kinds import KINDS, rule_class

DEFINITIONS = "#/definitions/"


class _ForToml(GenerateJsonSchema):
    """TOML has no null: an optional key is just left out."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") in (None, ""):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def definitions(*models: type[BaseModel]) -> dict[str, JsonSchemaValue]:
    """The schemas of these models and of those inside them, by class name."""
    _, schema = models_json_schema(
        [(model, "validation") for model in models], ref_template=DEFINITIONS + "{model}", schema_generator=_ForToml
    )
    found: dict[str, JsonSchemaValue] = schema["$defs"]
    return found


def render() -> str:
    classes = {kind: rule_class(kind) for kind in KINDS}
    found = definitions(RuleFile, Rule, SelectorKeys, *classes.values())
    for kind, model in classes.items():
        keys = found[model.__name__]["properties"]
        keys["rule"] = {"const": kind, "description": found[model.__name__]["description"]}
        for shared in (Rule.__name__, SelectorKeys.__name__):
            for name, key in found[shared]["properties"].items():
                if keys.get(name) == key:
                    keys[name] = {"$ref": f"{DEFINITIONS}{shared}/properties/{name}"}
    root = found.pop(RuleFile.__name__)
    root["title"] = "tracecheck rule file"
    root["properties"]["rules"]["items"] = {
        "oneOf": [{"$ref": DEFINITIONS + model.__name__} for model in classes.values()]
    }
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **root, "definitions": found}
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
