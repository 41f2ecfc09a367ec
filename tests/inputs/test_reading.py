import json

import pytest

from helpers import END, brief, call, jsonl, model, result, rule, start, start_call, user
from tracecheck.inputs import documents, limits, records

WIPE = rule("forbids", 'tool = "wipe"')
CAFE = rule("forbids", "args_match = 'café'")
LINE = '{"type":"tool_call","tool":"t","args":{"x":"café"},"ok":true}'


def chat(tool):
    request = {"id": "c", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    return [
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": None, "tool_calls": [request]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
    ]


def errors(report):
    assert report["exit"] == 2
    return [f"{error['line']}: {error['message']}" for error in report["errors"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_traces_as_people_save_them(project, encoding, newline):
    assert project.findings(CAFE, newline.join([LINE, "", " ", LINE]).encode(encoding)) == ["forbids@1", "forbids@4"]


@pytest.mark.parametrize("odd", ['"\\ud83d"', "NaN", "-Infinity", "1e999", '"a\u2028b\x85"', "[" * 300 + "]" * 300])
def test_odd_values_hide_nothing(project, odd):
    assert project.findings(CAFE, LINE.replace('"x"', f'"odd":{odd},"x"')) == ["forbids@1"]


def test_files_joined_with_their_boms(project):
    assert project.findings(CAFE, (LINE + "\n").encode("utf-8-sig") * 2) == ["forbids@1", "forbids@2"]


@pytest.mark.parametrize("cut", range(1, len(LINE)))
def test_a_torn_line_is_an_error_and_the_rest_is_checked(project, cut):
    report = project.check(CAFE, f"{LINE}\n{LINE[:cut]}\n{LINE}\n{LINE}\n")
    assert [error["line"] for error in report["errors"]] == [2]
    assert (report["exit"], brief(report)) == (2, ["forbids@1", "forbids@3", "forbids@4"])


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("[]", "empty array"),
        ("hello\nworld\n", "1: not valid JSON"),
        ([{"level": "info"}], "unknown trace format: the first record has the keys level"),
        ([call("t"), {"type": "toolcall"}], '2: unknown event type "toolcall"; did you mean "tool_call"?'),
        ([call("t"), {"tool": "t"}], 'no "type"'),
        ([call("t"), 5], "2: expected a JSON object"),
        ([call("t"), result("9")], '2: this result answers no open call with the id "9"'),
        ([call("t"), {"type": "tool_call", "tool": "t", "input": {}}], 'the key is "args"'),
        ([call("t"), call("t", ok="false")], '"ok" must be a boolean'),
        ([call("t"), call(None)], "needs a tool name"),
        ([call("t"), model(input_tokens=-1)], "token count"),
        ([call("t"), start(unknown=["tools"])], '"unknown" takes'),
        (LINE + "\n" + "[" * 100_000, "nested too deeply"),
        (LINE.replace("true", "True"), "Python literal"),
        (LINE.replace("true", "true,"), "trailing comma"),
        (json.dumps(chat("t"), indent=1)[:-2], "1: not valid JSON: the array that opens here is cut off"),
        ([{"messages": [*chat("t"), {"role": "wizard"}]}], 'unknown role "wizard" (at /messages/3)'),
    ],
)
def test_what_cannot_be_read_is_named(project, trace, cause):
    (error,) = errors(project.check(WIPE, trace))
    assert cause in error


def test_null_fields_on_a_call_are_not_its_result(project):
    trace = [start_call("t", id="1", ok=None, output=None), result("1", ok=False)]
    assert project.findings(rule("requires", "tool = 't'"), trace) == ["requires@1"]


@pytest.mark.parametrize(
    ("record", "exit_code"),
    [
        ({"messages": chat("t"), "completion": chat("wipe")[1]}, 1),
        ({"messages": chat("t"), "tool_calls": ["t", "wipe"]}, 1),
        ({"messages": chat("t"), "tool_calls": ["t"]}, 0),
        ({"messages": [*chat("t"), {"role": "assistant", "content": "x", "tool": "wipe"}]}, 1),
    ],
)
def test_a_call_beside_the_messages_is_not_lost(project, record, exit_code):
    assert project.check(WIPE, [record])["exit"] == exit_code


def test_a_recursive_glob_enters_hidden_folders(project):
    project.check(WIPE, [call("t")])
    project.write(".agent/t.jsonl", [call("wipe")])
    assert project.json("run", "rules.toml", "**/*.jsonl")["exit"] == 1


def test_ignore_types(project):
    assert project.findings("[input]\nignore_types = ['note']\n" + WIPE, [call("t"), END, {"type": "note"}]) == []


def test_limits(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE", limits.MIB)
    monkeypatch.setattr(limits, "MAX_DOCUMENT", limits.MIB)
    trace = [call("wipe"), model("x" * 2 * limits.MIB)]
    for text, line in ((jsonl(trace), 2), (json.dumps(trace, indent=1), 8)):
        report = project.check(WIPE, text)
        assert errors(report)[0].startswith(f"{line}: ")
        assert "limit of 1 MiB" in errors(report)[0]
        assert len(report["findings"]) == 1


@pytest.mark.parametrize("block", [1, 7, 64, 1 << 16])
@pytest.mark.parametrize(
    ("text", "places"),
    [
        (jsonl([{"messages": chat("t")}, {"messages": chat("wipe")}]), [("2", 2, "/messages/1", 2)]),
        (jsonl(chat("wipe")), [("1", 2, "", 2)]),
        (jsonl([chat("t"), chat("wipe")]), [("2", 2, "/1", 2)]),
        (json.dumps([{"traj": chat("t")}, {"traj": chat("wipe"), "id": "é"}]), [("é", 1, "/1/traj/1", 1)]),
        (json.dumps([{"traj": chat("wipe")}], indent=1), [("1", 2, "/traj/1", 8)]),
        (json.dumps({"messages": chat("wipe")}, indent=1), [("1", 1, "/messages/1", 7)]),
        (json.dumps(chat("wipe"), indent=1), [("1", 6, "", 6)]),
    ],
)
def test_chat_containers_wherever_a_read_ends(project, monkeypatch, block, text, places):
    monkeypatch.setattr(records, "LINES_BLOCK", block)
    monkeypatch.setattr(documents, "BLOCK", block)
    report = project.check(WIPE, text)
    assert report["errors"] == []
    assert [(f["run"], f["line"], f["pointer"], f["exact_line"]) for f in report["findings"]] == places


def test_a_damaged_element_does_not_hide_the_next(project):
    text = json.dumps([{"messages": chat("t")}, {"messages": chat("wipe")}], indent=1).replace('"hi"', "hi", 1)
    report = project.check(WIPE, text)
    assert [error["line"] for error in report["errors"]] == [6]
    assert len(report["findings"]) == 1


def test_runs_and_their_totals(project):
    trace = [
        {**model("a", input_tokens=3, output_tokens=1), "run": "a"},
        {**start_call("t"), "run": "b"},
        {**END, "run": "b"},
        user("hi"),
        start(),
        model("b", input_tokens=2),
    ]
    keys = ("run", "model_calls", "tool_calls", "failed_tool_calls", "input_tokens", "output_tokens", "ended")
    assert [tuple(run[key] for key in keys) for run in project.stats(trace)["runs"]] == [
        ("a", 1, 0, 0, 3, 1, False),
        ("b", None, 1, 1, None, None, True),
        ("3", 0, 0, 0, 0, 0, False),
        ("4", 1, 0, 0, 2, None, False),
    ]


def test_a_harness_log(project):
    def event(kind, **keys):
        return {"kind": kind, "ts_ms": 1, **keys}

    run = [
        event("start"),
        event("post_model", output={"text": None, "usage": {"input_tokens": 9, "output_tokens": 2}}),
        event("pre_tool", action={"tool": "read", "call_id": "1", "args": {}}),
        event("post_tool", call_id="1", result={"ok": False, "content": {"message": "gone"}}),
        event("brand_new"),
    ]
    report = project.check(rule("requires", "tool = 'read'"), [*run, event("end"), *run])
    assert brief(report) == ["requires@3", "requires@9"]
    assert '"gone"' in report["findings"][0]["message"]
    assert "brand_new (2)" in report["warnings"][0]["message"]


def test_files_folders_globs_and_standard_input(project):
    project.write("rules.toml", WIPE)
    for name in ("t/a.jsonl", "t/deep/b.json", "t/notes.md", "odd[1].jsonl"):
        project.write(name, [call("wipe")])
    report = project.json("run", "rules.toml", "t", "t/**/*.json", "odd[1].jsonl", "-", stdin=jsonl([call("wipe")]))
    assert [f["file"] for f in report["findings"]] == ["t/a.jsonl", "t/deep/b.json", "odd[1].jsonl", "<stdin>"]
    report = project.json("run", "rules.toml", "t", "u/*.jsonl", "gone.jsonl")
    assert errors(report) == ["None: no file matches this pattern", "None: no such file or folder"]


def test_a_finding_in_an_earlier_pretty_printed_record_has_its_exact_line(project):
    first = '{"messages": [\n{"role": "user", "content": "hi"},\n{"role": "assistant", "content": "oops"}\n]}\n'
    report = project.check(rule("text", "forbid = 'oops'"), first + first.replace("oops", "fine"))
    assert [(finding["line"], finding["exact_line"]) for finding in report["findings"]] == [(1, 3)]
