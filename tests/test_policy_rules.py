import json

import pytest

from helpers import END, call, model, result, rule, start, start_call, user

UNRECORDED = {"type": "tool_call", "tool": "a", "args": None, "ok": True}
HIDDEN = start(unknown=["tool_calls"])
FOLLOWED = rule("followed_by", "first = 'a'\nthen = 'b'")
NEVER = rule("never_after", "first = 'a'\nthen = 'b'")
SAME = rule("order", "before = 'a'\nafter = 'b'\nsame = 'id'")
RESULT = rule("order", "before = 'a'\nafter = 'b'\nresult = { paid = true }")
SAME_PATH = rule("order", "before = 'a'\nafter = 'b'\nsame_path = 'p'")
TURNS = rule("order", "before = 'a'\nafter = 'b'\nseparate_turns = true")
CLAIM = rule("claim", "text_match = 'passed'\nby = { args_match = 'test' }")
CONFIRMED = rule("confirmed", "tool = 'b'\nuser_match = 'yes'")
LOOP = rule("no_repeated_call", "times = 2")
TEST = {"run": "test"}


@pytest.mark.parametrize(
    ("rules", "trace", "expected"),
    [
        (FOLLOWED, [start_call("a", id=1), call("b"), result(1)], ["followed_by@1"]),
        (FOLLOWED, [call("a"), call("b", ok=False)], ["followed_by@1"]),
        (FOLLOWED, [call("a"), call("b"), call("a", ok=False)], []),
        (FOLLOWED, [call("a"), call("b"), start_call("a")], ["followed_by?@3"]),
        (FOLLOWED, [start_call("a"), call("b")], []),
        (NEVER, [call("a", ok=False), call("b")], []),
        (NEVER, [start_call("a", id=1), call("b", ok=False), result(1), call("b")], ["never_after@2", "never_after@4"]),
        (rule("never_after", "first = 'a'\nthen = 'a'"), [call("a"), call("a")], ["never_after@2"]),
        (
            SAME,
            [call("a", {"id": 1}), call("b", {"id": 1.0}), call("b", {"id": "1"}), call("b")],
            ["order@3", "order@4"],
        ),
        (SAME, [call("a", {"id": 1}, ok=False), call("b", {"id": 1})], ["order@2"]),
        (SAME, [start_call("a", {"id": 1}, id=1), call("b", {"id": 1}), result(1)], []),
        (SAME, [UNRECORDED, call("b", {"id": 1})], ["order?@2"]),
        (RESULT, [call("a", output="fine"), call("b")], ["order?@2"]),
        (RESULT, [call("a", output={"paid": True}), call("a", ok=False, output={}), call("b")], []),
        (SAME_PATH, [call("a", {"p": "x"}), call("b", {"p": "/w/x"}), call("b", {"p": "./x"})], ["order?@2"]),
        (TURNS, [start_call("a", id=1), model(), result(1), call("b")], ["order@4"]),
        (TURNS, [call("a"), call("b")], ["order?@2"]),
        (rule("count", "max = 1"), [call("a", ok=False), start_call("b"), call("c")], ["count@2"]),
        (rule("count", "max = 1\nok = true"), [call("a"), start_call("b")], ["count?@2"]),
        (rule("count", "min = 1\nok = true"), [start_call("b")], ["count@1"]),
        (rule("count", "max = 1\nok = false"), [start_call("b")], []),
        (rule("count", "min = 1\nargs_match = 'x'"), [UNRECORDED], ["count?@1"]),
        (rule("count", "max = 1\nargs_match = 'x'"), [UNRECORDED], []),
        (rule("count", "min = 2"), [HIDDEN, call("a")], ["count?@1"]),
        (CONFIRMED, [call("b")], ["confirmed@1"]),
        (CONFIRMED, [user("yes"), {"type": "system", "text": "x"}, call("b"), call("b")], []),
        (CONFIRMED, [start(unknown=["user"]), call("b")], ["confirmed?@2"]),
        (CONFIRMED, [start(unknown=["user"]), call("a")], []),
        (CLAIM, [model("passed")], ["claim@1"]),
        (CLAIM, [model("passed"), call("a")], []),
        (CLAIM, [call("a", TEST), UNRECORDED, model("passed")], []),
        (CLAIM, [call("a", TEST, ok=False), UNRECORDED, model("passed")], ["claim?@2"]),
        (CLAIM, [start(unknown=["model_text"]), model()], ["claim?@2"]),
        (CLAIM, [HIDDEN, model("hello")], []),
        (LOOP, [call("a")] * 3 + [call("b")] + [call("a")] * 2, ["no_repeated_call@2", "no_repeated_call@6"]),
        (LOOP, [call("a", {"n": 1}), call("a", {"n": 2})], []),
        (LOOP, [start_call("a", id=1), start_call("a", id=2), call("b"), result(2), result(1)], ["no_repeated_call@2"]),
        (LOOP, [UNRECORDED] * 2, ["no_repeated_call?@2"]),
        (SAME, [call("a", {"id": 10**20}), call("b", {"id": 10**20 + 1})], ["order@2"]),
        (
            rule("text", "forbid = '\\bKEY'"),
            [call("a", '{"k": "a\\nKEY'), call("a", output='"a\\nKEY"')],
            ["text@1", "text@2"],
        ),
        (rule("text", "in = 'model'\nforbid = 'x'"), [start(unknown=["model_calls"]), call("a")], ["text?@1"]),
        (rule("allows", "tools = 'get_*'"), [call("get_a"), call("forget_a", ok=False)], ["allows@2"]),
        (rule("meta", "match = { n = { gt = 1 } }"), [model()], ["meta@1"]),
        (rule("meta", "match = { n = { gt = 1 } }"), [start(meta={"n": "2"}), model()], ["meta?@1"]),
        (rule("text", "in = ['model', 'final']\nforbid = 'x'"), [user("x"), model("x")], ["text@2"]),
        (
            rule("text", "in = ['output']\nforbid = '^x$'"),
            [start_call("a"), result(None, output='{"k":"x"}')],
            ["text@1"],
        ),
        (rule("text", "in = ['output']\nforbid = 'x'"), [UNRECORDED], ["text?@1"]),
        (rule("text", "in = ['args']\nrequire = 'x'"), [UNRECORDED], ["text?@1"]),
        (rule("text", "in = ['args']\nrequire = 'x'"), [UNRECORDED, call("a", {"k": "x"})], []),
        (rule("text", "in = ['user']\nforbid = 'x'"), [start(unknown=["user"]), model()], ["text?@1"]),
    ],
)
def test_findings(project, rules, trace, expected):
    assert project.findings(rules, trace) == expected


def test_a_finding_has_the_expected_value_the_actual_one_and_the_related_place(project):
    (finding,) = project.check(RESULT, [call("a", output={"paid": False}), call("b")])["findings"]
    assert finding["message"] == "b came after a returned paid = false; expected paid = true"
    assert [place["line"] for place in finding["related"]] == [1]


def test_a_secret_is_in_no_output(project):
    key = "line\nKEY-42"
    rules = (
        rule("text", "in = ['user']\nforbid = '\\bKEY-42'\nsecret = true")
        + rule("forbids", "command = 'echo'")
        + rule("allows", "tools = 'none'")
        + rule("requires", "tool = 'a'")
        + CONFIRMED
    )
    trace = [
        user(key),
        call("b", {"command": "echo KEY-42", "json": json.dumps({"k": key}), key: 1}),
        call("a", ok=False, output={"error": key}),
        {**call(key), "run": key},
        END,
    ]
    outputs = [json.dumps(project.check(rules, trace)), project.table(rules, trace)]
    outputs += [
        project.cli(*command, "trace.jsonl", "--rules", "rules.toml").stdout for command in (["show"], ["stats"])
    ]
    assert all("[redacted]" in output and "KEY-42" not in output for output in outputs)


def test_a_secret_that_is_a_number_or_stands_in_the_rule_file(project):
    rules = rule("text", "forbid = '\\d{16}'\nsecret = true") + rule("forbids", "tool = 'a'")
    rules += rule("requires", "where = { card = '4111111111111111' }")
    report = project.check(rules, [call("a", {"card": 4111111111111111})])
    assert len(report["findings"]) == 3
    assert "4111" not in json.dumps(report)


def test_an_included_rule_is_changed_by_id(project):
    project.write("base.toml", rule("ends") + rule("forbids", "id = 'no-a'\ntool = 'a'"))
    rules = "include = ['base.toml']\n[override]\nends.enabled = false\nno-a.severity = 'warning'\n"
    report = project.check(rules, [call("a")])
    assert (report["exit"], [(f["id"], f["severity"]) for f in report["findings"]]) == (0, [("no-a", "warning")])
    assert project.mistakes(rules.replace("no-a", "no_a")) == [
        '4: [override]: no rule has the id "no_a"; did you mean "no-a"?'
    ]
