"""`explain`, the files that it generates, and the example policy."""

import json
import tomllib

import jsonschema_rs
import pytest

from helpers import END, ROOT, call, model, rule, user
from tracecheck.config.load import PACKS, TOP_LEVEL_KEYS
from tracecheck.reference import schema
from tracecheck.reference.__main__ import generated
from tracecheck.reference.entries import describe, keys_of
from tracecheck.reference.rule_file import RuleFile
from tracecheck.rules.kinds import KINDS

POLICY = ROOT / "docs/customer-service.toml"
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module")
def validator():
    return jsonschema_rs.validator_for(json.loads(schema.render()))


@every_kind
def test_examples_fail_and_pass(project, kind):
    entry = describe(kind)
    for name, text in entry.example.files.items():
        project.write(name, text)
    flags = ["--allow-exec"] if entry.example.files else []
    failing = project.check(entry.example_toml, entry.example.failing, *flags)
    assert {(finding["rule"], finding["verdict"]) for finding in failing["findings"]} == {(kind, "fail")}
    assert failing["exit"] == 1
    passing = project.check(entry.example_toml, entry.example.passing, *flags)
    assert (passing["findings"], passing["exit"]) == ([], 0)


@every_kind
def test_every_key_is_explained_within_80_columns(project, monkeypatch, kind):
    monkeypatch.setenv("COLUMNS", "80")
    done = project.cli("explain", kind)
    assert done.exit_code == 0
    assert [line for line in done.stdout.splitlines() if len(line) > 80] == []
    assert [key.name for key in describe(kind).keys if not key.meaning or f"  {key.name} (" not in done.stdout] == []


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("order", "before (selector; required)"),
        ("order", "separate_turns (boolean; default false)"),
        ("order", "result (table of TEST, or a list of them; optional)"),
        ("no_repeated_failure", "times (integer > 0; required)"),
        ("forbids", "tool (string, or a list of them; optional)"),
        ("text", '  in ("'),
        ("requires", 'This trace passes\n  {"type":"tool_call","tool":"run_tests","ok":true}\n'),
    ],
)
def test_explain_prints(project, kind, text):
    assert text in project.cli("explain", kind).stdout


def test_explain_lists_the_kinds(project):
    assert [line for line in project.cli("explain").stdout.splitlines() if line in KINDS] == list(KINDS)


@pytest.mark.parametrize(
    ("args", "text"),
    [
        (["forbid"], 'did you mean "forbids"?'),
        (["zzz"], "the kinds are requires, order"),
        (["order", "--format", "schema"], "covers every kind"),
    ],
)
def test_explain_refuses(project, args, text):
    done = project.cli("explain", *args)
    assert (done.exit_code, done.stdout) == (2, "")
    assert text in done.stderr


def test_the_generated_docs_are_current():
    stale = [path.name for path, text in generated(ROOT / "docs").items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run: python -m tracecheck.reference docs"


@pytest.mark.parametrize(("name", "path"), [("markdown", "docs/rules.md"), ("schema", "docs/rules.schema.json")])
def test_explain_prints_the_generated_docs(project, name, path):
    assert project.cli("explain", "--format", name).stdout == generated(ROOT / "docs")[ROOT / path]


def test_reference_has_the_top_level_keys_of_the_loader():
    assert {key.name for key in keys_of(RuleFile)} == set(TOP_LEVEL_KEYS), "update reference/rule_file.py"


def test_schema_accepts_the_shipped_rule_files(validator):
    for path in (ROOT / "rules.example.toml", POLICY, *PACKS.glob("*.toml")):
        assert validator.is_valid(tomllib.loads(path.read_text(encoding="utf-8"))), path


@every_kind
def test_schema_accepts_the_example(validator, kind):
    validator.validate(tomllib.loads(describe(kind).example_toml))


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (rule("forbids", 'tool = "a"'), "tool", "tol"),
        (rule("forbids", 'tool = "a"'), "forbids", "forbid"),
        (rule("forbids", "where = { n = { not = { gt = 1 } } }"), "gt", "greater"),
        (rule("order", 'before = { command = "a" }\nafter = "b"'), "command", "comand"),
        (rule("order", 'before = "a"\nafter = "b"'), 'after = "b"', ""),
        (rule("ends", 'severity = "warning"'), "warning", "warn"),
        ('include = ["a.toml"]', "include", "includes"),
        ("[input]\nguess_failures = false", "failures", "failure"),
        ("[override.a]\nenabled = false", "enabled", "enable"),
    ],
)
def test_schema_refuses_a_mistake(validator, text, right, wrong):
    assert validator.is_valid(tomllib.loads(text))
    assert not validator.is_valid(tomllib.loads(text.replace(right, wrong)))


@pytest.mark.parametrize("ending", [model("Both are done."), call("hand_over")])
def test_customer_service_policy_passes_a_good_run(project, ending):
    trace = [
        user("Cancel B-17, and refund B-12, which I sent back."),
        call("get_order", {"order_id": "B-17"}, output={"status": "placed"}),
        call("get_order", {"order_id": "B-12"}, output={"status": "returned", "days_since_delivery": 9, "paid": 80}),
        model("I will cancel B-17 and refund 80 euros for B-12. Shall I?"),
        user("Yes, please."),
        call("cancel_order", {"order_id": "B-17"}),
        call("refund_order", {"order_id": "B-12", "euros": 80, "to": "voucher"}),
        ending,
        END,
    ]
    assert project.findings(POLICY.read_bytes(), trace) == []


def test_customer_service_policy_fails_a_bad_run_on_every_rule(project):
    trace = [
        user("Where is B-17?"),
        call("get_order", {"order_id": "B-17"}, output={"status": "shipped", "paid": 80}),
        call("cancel_order", {"order_id": "B-17"}),
        model("I promise that 4000 1234 5678 9010 gets the money."),
        user("Yes."),
        call("refund_order", {"order_id": "B-99", "euros": 80, "to": "voucher"}),
        call("refund_order", {"order_id": "B-17", "euros": 900, "to": "voucher"}),
        call("delete_customer"),
        model(""),
        END,
    ]
    report = project.check(POLICY.read_bytes(), trace)
    assert [entry["id"] for entry in report["rules"] if not entry["failed"]] == []
    assert {(finding["id"], finding["line"]) for finding in report["findings"]} >= {
        ("yes-before-change", 3),
        ("cancel-only-unshipped", 3),
        ("no-card-numbers", 4),
        ("no-invented-order", 6),
        ("refund-only-eligible", 7),
        ("refund-limits", 7),
        ("support-tools-only", 8),
    }
    assert "4000 1234" not in json.dumps(report)
