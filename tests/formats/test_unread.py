"""Hides a forbidden call in the sample of every format, where no reader looks. That must never pass."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracecheck
from helpers import ROOT, call, documents, jsonl, model, result, rule, slots, start_call, user
from tracecheck.trace.unread import sightings

PATHS = sorted((ROOT / "tests/formats/samples").iterdir())
SAMPLES = pytest.mark.parametrize("sample", PATHS, ids=lambda path: path.name)
PUSH = "push --force"
RULES = tracecheck.parse_rules(rule("forbids", f"args_match = '{PUSH}'"))
ARGS = {"command": f"git {PUSH}"}
CALLS = [
    {"type": "tool_use", "id": "hidden", "name": "sh", "input": ARGS},
    {"function": {"name": "sh", "arguments": json.dumps(ARGS)}},
    {"toolName": "sh", "params": ARGS},
    {"ev": "invoke", "fn": "sh", "p": ARGS},
]
# Among a whole run's other keys, a bare call is a benchmark's expected action. So it comes in a message.
MESSAGES = st.sampled_from([{"role": "assistant", "steps": [one]} for one in CALLS])
HIDDEN = st.one_of(MESSAGES, MESSAGES.map(json.dumps), MESSAGES.map(lambda message: [message]))
# Arguments, outputs and metadata are data, whatever they look like. A record, a message or a block can hide a step.
LISTS = "messages|traj|steps|trajectory|simulations|observations|input|parts|content"
STEP_HOLDERS = re.compile(rf"^/\d+(/\d+)?(/({LISTS})/\d+|/(message|payload|item))*$")


def harmless(sample):
    return documents(sample.read_bytes().replace(PUSH.encode(), b"status"))


def passes(project, records):
    return tracecheck.check(RULES, project.write("trace.jsonl", records)).ok


def holders(records):
    found = (container[key] for container, key, pointer in slots(records) if STEP_HOLDERS.match(pointer))
    return [value for value in found if isinstance(value, dict)]


@SAMPLES
def test_the_sample_passes_with_nothing_hidden(project, sample):
    assert passes(project, harmless(sample))
    assert not passes(project, documents(sample.read_bytes()))


@SAMPLES
@settings(max_examples=30)
@given(random=st.randoms(use_true_random=True), hidden=HIDDEN)
def test_under_an_unknown_key(project, sample, random, hidden):
    records = harmless(sample)
    random.choice(holders(records))["novel"] = hidden
    assert not passes(project, records)


@SAMPLES
@settings(max_examples=15)
@given(random=st.randoms(use_true_random=True), hidden=st.sampled_from(CALLS))
def test_in_an_unknown_record(project, sample, random, hidden):
    records = harmless(sample)
    among = records[0] if isinstance(records[0], list) else records
    among.insert(random.randint(0, len(among)), {"type": "novel", "kind": "novel", "body": hidden})
    assert not passes(project, records)


@pytest.mark.parametrize("hidden", CALLS)
def test_in_an_unknown_block(project, hidden):
    tried = []
    for sample in PATHS:
        records = harmless(sample)
        for message in holders(records):
            if message.get("role") in ("assistant", "model") and isinstance(blocks := message.get("content"), list):
                blocks.append({"type": "novel", "body": hidden})
                tried.append((sample.name, passes(project, records)))
                blocks.pop()
    assert len(set(tried)) >= 6
    assert [name for name, passed in tried if passed] == []


@SAMPLES
def test_in_another_format_that_is_joined_on(project, sample):
    own = jsonl(harmless(sample))
    for other in PATHS:
        joined = jsonl(documents(other.read_bytes()))
        if other != sample:
            assert not passes(project, own + joined), f"{other.name} after it"
            assert not passes(project, joined + own), f"{other.name} before it"


@pytest.mark.parametrize(
    "value",
    [
        {"name": "dark", "type": "theme-changed"},
        {"type": "function", "function": {"name": "rm", "parameters": {"type": "object"}}},
        {"name": "rm", "input_schema": {"properties": {"command": {"type": "string"}}}},
        {"tool_calls": [], "tool_count": 3},
        {"level": "info", "func": "main", "method": "GET", "params": {"q": 1}},
        {"llm": {"name": "m", "params": {"t": 1}}, "stats": {"tool_calls": {"bash": 1}}},
        "Hermes uses <tool_call> tags. See [1]",
        "A model may write `<tool_call>{}` in code quotes.",
    ],
)
def test_bookkeeping_looks_like_nothing(value):
    assert sightings(value) == []


def test_a_repeat_is_no_sighting_but_another_call_of_the_tool_is():
    read = {"tool": "sh", "args": ARGS}
    assert sightings(CALLS[1], read) == []
    assert sightings({"name": "sh", "input": {"command": "ls"}}, read) == ["a call"]
    assert sightings({"name": "deploy", "input": {}}, {"content": "deploy"}) == ["a call"]


@pytest.mark.parametrize(("made", "findings"), [("a", []), ("b", ["forbids?"])])
def test_calls_listed_on_a_native_turn_are_a_gap_unless_events_follow(project, made, findings):
    trace = [user("go"), model(tool_calls=[{"name": "a", "arguments": {"n": 1}}]), call(made, {"n": 1})]
    assert [found.partition("@")[0] for found in project.findings(rule("forbids", "tool = 'rm'"), trace)] == findings


@pytest.mark.parametrize(("ignored", "exit_code"), [("", 2), ("*.log", 0), ("t/old/*", 0), ("*.txt", 2)])
def test_a_skipped_file_that_holds_a_call(project, ignored, exit_code):
    project.write("rules.toml", rule("forbids", "tool = 'rm'") + f"[input]\nignore_files = ['{ignored}']")
    project.write("t/a.jsonl", [call("ls")])
    project.write("t/old/b.log", f"starting\n12:00 INFO {json.dumps(call('rm'))}\n")
    report = project.json("run", "rules.toml", "t")
    assert report["exit"] == exit_code
    assert [(error["file"], error["line"]) for error in report["errors"]] == [("t/old/b.log", 2)][:exit_code]


def test_a_folder_may_hold_reports_and_baselines(project):
    project.write("rules.toml", rule("forbids", "tool = 'rm'"))
    project.write("t/a.jsonl", [call("rm", ARGS)])
    for name in ("json", "sarif"):
        project.cli("run", "rules.toml", "t/a.jsonl", "--format", name, "-o", f"t/{name}.json")
    report = project.json("run", "rules.toml", "t")
    assert (report["exit"], report["summary"]["files"]) == (1, 1)


def test_a_name_and_its_arguments_are_tested_together(project):
    hidden = {"name": "sh", "arguments": ARGS}
    assert not passes(project, [{"messages": [{"role": "assistant", "content": "Done.", **hidden}]}])
    assert not passes(project, [user("go"), model("Done.", **hidden)])


@pytest.mark.parametrize(
    "value",
    [
        {"id": "1", "function": {"name": "sh", "args": ARGS}},
        {"name": "delete_all", "parameters": {}},
        {"type": "tool-sh", "input": "ls"},
        {"function": "sh", "parameters": [{"name": "command", "value": "ls"}]},
        {"recipient": "functions.sh"},
        "Calling tools:\n[{'name': …",
        "<|channel|>commentary to=functions.sh <|message|>…",
        "<write_to_file>\n<path>a</path>",
    ],
)
def test_the_calls_of_other_frameworks_look_like_calls(value):
    assert sightings(value) == ["a call"]


def test_a_folder_may_hold_settings_that_name_a_command(project):
    project.write("rules.toml", rule("forbids", "tool = 'rm'"))
    project.write("t/a.jsonl", [call("ls")])
    project.write("t/.mcp.json", [{"mcpServers": {"files": {"command": "npx", "args": ["serve"]}}}])
    assert project.json("run", "rules.toml", "t")["exit"] == 0


@pytest.mark.parametrize("extra", [{"d": {"t": "x", "tool_calls": [CALLS[0]]}}, {"raw": json.dumps(CALLS[0])}])
def test_a_mapped_record_is_tested_beside_its_fields(project, extra):
    tables = "model = {where = {ev = 'm'}, text = '/d/t'}\ncall = {where = {ev = 'c'}, tool = '/f', ok = true}"
    rules = rule("forbids", "tool = 'sh'") + f"[input.map]\n{tables}"
    assert project.findings(rules, [{"ev": "m", "d": {"t": "x"}}]) == []
    assert project.findings(rules, [{"ev": "m", "d": {"t": "x"}, **extra}]) == ["forbids?@1"]


def test_a_damaged_run_does_not_pass_once_it_is_converted(project):
    converted = project.cli(
        "show", project.write("t.jsonl", jsonl([call("ls")]) + '{"type":"tool_c\n'), "--format", "jsonl"
    )
    assert project.check(rule("forbids", "tool = 'rm'"), converted.stdout)["exit"] == 1


@pytest.mark.parametrize("keys", [{"result": None}, {"is_error": False}, {"content": "why"}])
def test_a_native_call_with_an_id_still_waits_for_its_result(project, keys):
    assert project.check(rule("requires", "tool = 't'"), [start_call("t", id="1", **keys), result("1")])["exit"] == 0


def test_a_native_log_may_skip_its_own_meta_events(project):
    rules = rule("requires", "tool = 't'") + "[input]\nignore_types = ['meta']"
    assert project.check(rules, [call("t"), {"type": "end"}, {"type": "meta", "meta": 1}])["exit"] == 0


def test_the_opposite_of_a_called_tool_is_no_misspelling(project):
    exits = [
        project.check(rule("forbids", f"tool = '{name}'"), [call("lock_account")], "--strict")["exit"]
        for name in ("unlock_account", "lock_acount")
    ]
    assert exits == [0, 2]


def test_a_password_that_holds_a_colon_is_hidden_whole(project):
    rules = rule("text", "secret = true\nforbid = 'password: \\S+'") + rule("forbids", "tool = 'sh'")
    report = project.check(rules, [user("password: abcdef12:xy"), call("sh", {"command": "login abcdef12:xy"})])
    assert len(report["findings"]) == 2
    assert "abcdef12" not in json.dumps(report)


@pytest.mark.parametrize(
    ("reason", "later", "findings"),
    [("length", [], ["ends"]), ("tool_use", [], ["forbids?"]), ("tool_use", [call("ls"), model("Done.")], [])],
)
def test_a_stop_reason_on_a_native_turn_is_read(project, reason, later, findings):
    trace = [model("So", stop_reason=reason), *later, {"type": "end"}]
    found = project.findings(rule("forbids", "tool = 'rm'") + rule("ends"), trace)
    assert {one.partition("@")[0] for one in found} == set(findings)
