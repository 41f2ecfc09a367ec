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
CASES = {
    "followed_by: then starts before the result of first": (
        FOLLOWED,
        [start_call("a", id=1), call("b"), result(1)],
        ["followed_by@1"],
    ),
    "followed_by: then fails": (FOLLOWED, [call("a"), call("b", ok=False)], ["followed_by@1"]),
    "followed_by: a failed first makes no duty": (FOLLOWED, [call("a"), call("b"), call("a", ok=False)], []),
    "followed_by: an unanswered first may have run": (
        FOLLOWED,
        [call("a"), call("b"), start_call("a")],
        ["followed_by?@3"],
    ),
    "followed_by: an unanswered first is followed": (FOLLOWED, [start_call("a"), call("b")], []),
    "followed_by: a failed call is no then, whatever its arguments": (
        rule("followed_by", "first = 'b'\nthen = { args_match = 'test' }"),
        [call("b"), {**UNRECORDED, "ok": False}],
        ["followed_by@1"],
    ),
    "never_after: a failed first starts no ban": (NEVER, [call("a", ok=False), call("b")], []),
    "never_after: the ban starts with the call, not its result": (
        NEVER,
        [start_call("a", id=1), call("b", ok=False), result(1), call("b")],
        ["never_after@2", "never_after@4"],
    ),
    "never_after: a call does not ban itself": (
        rule("never_after", "first = 'a'\nthen = 'a'"),
        [call("a"), call("a")],
        ["never_after@2"],
    ),
    "same: equal as JSON": (
        SAME,
        [call("a", {"id": 1}), call("b", {"id": 1.0}), call("b", {"id": "1"}), call("b")],
        ["order@3", "order@4"],
    ),
    "same: a failed before does not count": (SAME, [call("a", {"id": 1}, ok=False), call("b", {"id": 1})], ["order@2"]),
    "same: before is answered late": (SAME, [start_call("a", {"id": 1}, id=1), call("b", {"id": 1}), result(1)], []),
    "same: unrecorded arguments": (SAME, [UNRECORDED, call("b", {"id": 1})], ["order?@2"]),
    "result: the output is not JSON": (RESULT, [call("a", output="fine"), call("b")], ["order?@2"]),
    "result: a later failure is passed over": (
        RESULT,
        [call("a", output={"paid": True}), call("a", ok=False, output={}), call("b")],
        [],
    ),
    "same_path: relative against absolute": (
        SAME_PATH,
        [call("a", {"p": "x"}), call("b", {"p": "/w/x"}), call("b", {"p": "./x"})],
        ["order?@2"],
    ),
    "separate_turns: the turn precedes the result": (
        TURNS,
        [start_call("a", id=1), model(), result(1), call("b")],
        ["order@4"],
    ),
    "separate_turns: no model turns": (TURNS, [call("a"), call("b")], ["order?@2"]),
    "count: every outcome counts": (
        rule("count", "max = 1"),
        [call("a", ok=False), start_call("b"), call("c")],
        ["count@2"],
    ),
    "count: an unanswered call may pass max": (
        rule("count", "max = 1\nok = true"),
        [call("a"), start_call("b")],
        ["count?@2"],
    ),
    "count: an unanswered call does not reach min": (
        rule("count", "min = 1\nok = true"),
        [start_call("b")],
        ["count@1"],
    ),
    "count: an unanswered call is within max": (rule("count", "max = 1\nok = false"), [start_call("b")], []),
    "count: unrecorded arguments may reach min": (
        rule("count", "min = 1\nargs_match = 'x'"),
        [UNRECORDED],
        ["count?@1"],
    ),
    "count: unrecorded arguments are within max": (rule("count", "max = 1\nargs_match = 'x'"), [UNRECORDED], []),
    "count: hidden calls may reach min": (rule("count", "min = 2"), [HIDDEN, call("a")], ["count?@1"]),
    "confirmed: no user message": (CONFIRMED, [call("b")], ["confirmed@1"]),
    "confirmed: one yes serves several calls": (
        CONFIRMED,
        [user("yes"), {"type": "system", "text": "x"}, call("b"), call("b")],
        [],
    ),
    "confirmed: hidden user messages": (CONFIRMED, [start(unknown=["user"]), call("b")], ["confirmed?@2"]),
    "confirmed: hidden user messages and no selected call": (CONFIRMED, [start(unknown=["user"]), call("a")], []),
    "claim: no backing call": (CLAIM, [model("passed")], ["claim@1"]),
    "claim: the text is not final": (CLAIM, [model("passed"), call("a")], []),
    "claim: backed whichever call is last": (CLAIM, [call("a", TEST), UNRECORDED, model("passed")], []),
    "claim: an unrecorded call may back it": (
        CLAIM,
        [call("a", TEST, ok=False), UNRECORDED, model("passed")],
        ["claim?@2"],
    ),
    "claim: the last call is the last to start, not to finish": (
        CLAIM,
        [start_call("a", TEST, id=1), call("a", TEST, ok=False), result(1), model("passed")],
        ["claim@4"],
    ),
    "claim: hidden text": (CLAIM, [start(unknown=["model_text"]), model()], ["claim?@2"]),
    "claim: hidden calls and no claim": (CLAIM, [HIDDEN, model("hello")], []),
    "no_repeated_call: one finding a streak": (
        LOOP,
        [call("a")] * 3 + [call("b")] + [call("a")] * 2,
        ["no_repeated_call@2", "no_repeated_call@6"],
    ),
    "no_repeated_call: other arguments": (LOOP, [call("a", {"n": 1}), call("a", {"n": 2})], []),
    "no_repeated_call: results out of order": (
        LOOP,
        [start_call("a", id=1), start_call("a", id=2), call("b"), result(2), result(1)],
        ["no_repeated_call@2"],
    ),
    "no_repeated_call: unrecorded arguments": (LOOP, [UNRECORDED] * 2, ["no_repeated_call?@2"]),
    "same: integers beyond 64 bits": (SAME, [call("a", {"id": 10**20}), call("b", {"id": 10**20 + 1})], ["order@2"]),
    "text: escapes are decoded": (
        rule("text", "forbid = '\\bKEY'"),
        [call("a", '{"k": "a\\nKEY'), call("a", output='"a\\nKEY"')],
        ["text@1", "text@2"],
    ),
    "text: hidden model turns": (
        rule("text", "in = 'model'\nforbid = 'x'"),
        [start(unknown=["model_calls"]), call("a")],
        ["text?@1"],
    ),
    "allows: a glob matches the whole name": (
        rule("allows", "tools = 'get_*'"),
        [call("get_a"), call("forget_a", ok=False)],
        ["allows@2"],
    ),
    "meta: a missing field": (rule("meta", "match = { n = { gt = 1 } }"), [model()], ["meta@1"]),
    "meta: a string against a number": (
        rule("meta", "match = { n = { gt = 1 } }"),
        [start(meta={"n": "2"}), model()],
        ["meta?@1"],
    ),
    "text: the final text is reported once": (
        rule("text", "in = ['model', 'final']\nforbid = 'x'"),
        [user("x"), model("x")],
        ["text@2"],
    ),
    "text: an output is reported at its call": (
        rule("text", "in = ['output']\nforbid = '^x$'"),
        [start_call("a"), result(None, output='{"k":"x"}')],
        ["text@1"],
    ),
    "text: no output is an empty one": (rule("text", "in = ['output']\nforbid = '^$'"), [UNRECORDED], ["text@1"]),
    "text: an unrecorded output": (
        rule("text", "in = ['output']\nforbid = '^$'"),
        [{"type": "start", "unknown": ["tool_outputs"]}, call("a")],
        ["text?@1"],
    ),
    "text: unrecorded arguments may hold what is required": (
        rule("text", "in = ['args']\nrequire = 'x'"),
        [UNRECORDED],
        ["text?@1"],
    ),
    "text: what is required is in another call": (
        rule("text", "in = ['args']\nrequire = 'x'"),
        [UNRECORDED, call("a", {"k": "x"})],
        [],
    ),
    "text: hidden user messages": (
        rule("text", "in = ['user']\nforbid = 'x'"),
        [start(unknown=["user"]), model()],
        ["text?@1"],
    ),
}


@pytest.mark.parametrize(("rules", "trace", "expected"), CASES.values(), ids=CASES)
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
