"""Calls that are still running, outputs that are absent or wrapped, and usage that is a placeholder."""

import json

import pytest

from helpers import END, call, model, rule, start, start_call, user

SERVER = [
    start_call("sh", {"cmd": "serve"}, id="s"),
    {"type": "tool_result", "id": "s", "running": True, "output": "job b1"},
]
LS = call("sh", {"cmd": "ls"}, output="a")
IS_SERVER, IS_LS = "{ command = 'serve' }", "{ command = 'ls' }"


@pytest.mark.parametrize(
    ("kind", "keys", "expected"),
    [
        ("requires", "command = 'ls'", []),
        ("requires", "command = 'serve'", ["requires?@1"]),
        ("order", f"before = {IS_SERVER}\nafter = {IS_LS}", ["order?@1"]),
        ("order", f"before = 'sh'\nafter = {IS_LS}\nsame = 'cmd'", ["order@3"]),
        ("never_after", f"first = {IS_LS}\nthen = 'sh'", []),
        ("never_after", f"first = {IS_SERVER}\nthen = 'sh'", ["never_after?@3"]),
        ("count", "ok = true\nmax = 2", []),
        ("count", "ok = true\nmax = 1", ["count?@1"]),
        ("claim", f"text_match = 'Up'\nby = {IS_SERVER}", ["claim?@1"]),
        ("claim", "text_match = 'Up'\nby = 'sh'", []),
        ("calls", f"calls = [{IS_LS}]", []),
        ("calls", f"calls = [{IS_LS}]\nmode = 'exact'", ["calls?@1"]),
        ("no_repeated_failure", "times = 2", []),
        ("no_repeated_failure", "times = 1", ["no_repeated_failure?@1"]),
        ("no_repeated_call", "times = 2", []),
        ("assert", "condition = 'tool_errors_lt:2'\nat = 'every_step'", []),
        ("assert", "condition = 'tool_errors_lt:1'", ["assert?@5"]),
        ("ends", "", []),
    ],
)
def test_only_a_rule_that_needs_a_server_s_outcome_abstains(project, kind, keys, expected):
    assert project.findings(rule(kind, keys), [*SERVER, LS, model("Up."), END]) == expected


def test_a_value_from_a_launch_may_be_grounded(project):
    trace = [*SERVER, call("poll", {"job": "b1"}), call("poll", {"job": "b2"})]
    assert project.findings(rule("grounded", "tool = 'poll'\nfield = 'job'"), trace) == ["grounded?@3", "grounded@4"]


def test_rules_learnt_from_a_run_with_a_server_pass_it(project):
    for name in "abc":
        project.write(f"runs/{name}.jsonl", [*SERVER, call("read", output="x"), model("Up."), END])
    assert project.cli("init", "runs", "--output", "learnt.toml").exit_code == 0
    assert "calls-sh" not in (project.folder / "learnt.toml").read_text()
    assert project.json("run", "learnt.toml", "runs")["findings"] == []


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ([call("t"), call("t", output="")], ["no_repeated_call@2"]),
        ([call("t"), call("t", ok=False)], []),
        ([start(unknown=["tool_outputs"]), call("t"), call("t", output="x")], ["no_repeated_call?@3"]),
        ([start_call("t"), start_call("t")], ["no_repeated_call?@2"]),
    ],
)
def test_a_repeat_needs_known_outputs(project, trace, expected):
    assert project.findings(rule("no_repeated_call", "times = 2"), trace) == expected


def test_a_lost_result_breaks_a_condition_at_the_end_and_not_at_its_call(project):
    rules = rule("assert", "condition = 'tool_errors_lt:2'\nat = 'every_step'")
    assert project.findings(rules, [start_call("a"), call("b", ok=False), model("Done."), END]) == ["assert@4"]


def text_blocks(value):
    return [{"type": "text", "text": json.dumps(value)}]


WRAPPERS = {
    "text": json.dumps,
    "quoted": lambda value: json.dumps(json.dumps(value)),
    "repr": repr,
    "json": lambda value: {"json": value},
    "json block": lambda value: [{"json": value}],
    "result": lambda value: json.dumps({"result": json.dumps(value)}),
    "blocks": text_blocks,
    "mcp": lambda value: {"content": text_blocks(value), "isError": False},
    "structured": lambda value: {"content": [], "structuredContent": {"result": value}},
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("paid", [True, False])
def test_a_field_is_found_inside_its_wrapper(project, wrap, paid):
    project.write("checks.py", "def paid(run):\n    return [] if run.calls[0].result['order']['paid'] else ['no']\n")
    rules = rule("order", "before = 'get'\nafter = 'ship'\nresult = { '/order/paid' = true }")
    trace = [call("get", output=wrap({"order": {"paid": paid}})), call("ship")]
    found = project.findings(rules + rule("custom", "call = 'checks.py:paid'"), trace, "--allow-exec")
    assert found == ([] if paid else ["custom@1", "order@2"])


@pytest.mark.parametrize(
    ("output", "wanted"),
    [
        ({"state": "outer", "result": {"state": "inner", "n": 1}}, "{ state = 'outer', n = 1 }"),
        ({"result": {"n": 1}}, "{ '/result/n' = 1 }"),
        (text_blocks([{"n": 1}]), "{ '/0/n' = 1 }"),
    ],
)
def test_each_field_comes_from_the_outermost_layer_that_has_it(project, output, wanted):
    rules = rule("order", f"before = 'get'\nafter = 'ship'\nresult = {wanted}")
    assert project.findings(rules, [call("get", output=output), call("ship")]) == []


@pytest.mark.parametrize("write", [dict, json.dumps, repr, text_blocks, WRAPPERS["result"]])
@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ({"isError": True}, 1),
        ({"success": False}, 1),
        ({"ok": False}, 1),
        ({"status": "error"}, 1),
        ({"exit_code": -9}, 1),
        ({"isError": False, "success": True, "ok": None, "status": "errors fixed", "exit_code": 0}, 0),
        ({"exit_code": None, "job": {"ok": False}}, 0),
    ],
)
def test_a_result_may_state_its_own_failure(project, write, output, failed):
    assert project.stats([start_call("t", output=write(output))])["runs"][0]["failed_tool_calls"] == failed


ZERO = {"input_tokens": 0, "output_tokens": 0}


@pytest.mark.parametrize(
    ("trace", "tokens"),
    [
        ([model(**ZERO), END | ZERO], (None, None)),
        ([model(), END | ZERO], (None, None)),
        ([call("t"), END | ZERO], (None, None)),
        ([model(**ZERO), END | {"input_tokens": 7, "output_tokens": 2}], (7, 2)),
        ([model(**ZERO), model(input_tokens=7, output_tokens=0)], (7, 0)),
    ],
)
def test_usage_that_is_all_zero_is_unknown(project, trace, tokens):
    (run,) = project.stats(trace)["runs"]
    assert (run["input_tokens"], run["output_tokens"]) == tokens


def test_ends_abstains_where_model_turns_are_not_recorded(project):
    mapped = "[input.map.call]\nwhere = { kind = 'call' }\ntool = 'name'\nok = true\n"
    assert project.findings(rule("ends") + mapped, [{"kind": "call", "name": "t"}]) == ["ends?@1"]
    hidden = start(unknown=["model_calls"])
    assert project.findings(rule("ends"), [hidden, user("Go."), model("Looking."), call("t"), END]) == ["ends?@5"]
    assert project.findings(rule("ends"), [hidden, call("t"), model("Done.")]) == ["ends@3"]
