import json

import pytest

from helpers import call, rule


def test_a_file_beside_the_rules(project):
    seats = {"$defs": {"few": {"maximum": 5}}, "properties": {"seats": {"items": {"$ref": "#/$defs/few"}}}}
    project.write("book.json", json.dumps(seats))
    trace = [call("book", {"seats": [1]}), call("book", {"seats": [1, 6]}, ok=False), call("get", {"seats": [6]})]
    report = project.check(rule("schema", 'tool = "book"\nschema = "book.json"'), trace)
    assert [(finding["line"], finding["message"]) for finding in report["findings"]] == [
        (2, "the arguments of book break the schema: at /seats/1, 6 is greater than the maximum of 5")
    ]


def test_formats_are_checked_and_unreadable_arguments_abstain(project):
    trace = [call("t", {"d": "2024-02-29"}), call("t", {"d": "soon"}), {**call("t"), "args": None}, call("t", "{x")]
    rules = rule("schema", 'schema.properties.d.format = "date"')
    assert project.findings(rules, trace) == ["schema@2", "schema?@3", "schema?@4"]


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ('{ type = "strin" }', 'invalid JSON Schema: at /type, "strin"'),
        ('{ pattern = "(" }', "invalid JSON Schema: at /pattern"),
        ('{ "$ref" = "urn:example:other" }', "never fetched"),
        ('{ "$ref" = "bad.json" }', "never fetched"),
        ('{ "$ref" = "#/$defs/none" }', "does not exist"),
        ("{ properties.a.max_items = 1 }", 'did you mean "maxItems"?'),
        ('"bad.json"', "bad.json:2: not valid JSON"),
        ('"none.json"', "none.json"),
        ("3", "must be a table"),
    ],
)
def test_mistakes_are_found_at_load(project, schema, cause):
    project.write("bad.json", "{\n,")
    (mistake,) = project.mistakes(rule("schema", f"schema = {schema}"))
    assert cause in mistake


@pytest.mark.parametrize(
    "schema",
    [
        "additionalProperties = false",
        "unevaluatedProperties = false",
        "propertyNames.maxLength = 1",
        'additionalProperties.type = "number"',
        "additionalProperties.items = false",
        "additionalProperties.unevaluatedItems = false",
        "additionalProperties.items.const = 1",
        'anyOf = [{ type = "array" }]',
    ],
)
def test_secrets_stay_hidden(project, schema):
    rules = rule("schema", f"schema.{schema}") + rule("text", 'in = ["args"]\nforbid = "sk-[0-9]"\nsecret = true')
    report = project.check(rules, [call("t", {"sk-1 hush": ["sk-2 hush"]})])
    assert report["rules"][0]["failed"] == 1
    assert "hush" not in json.dumps(report)
