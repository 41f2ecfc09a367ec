import io
import json
import struct
import sys
import warnings
import zipfile

import pytest

from helpers import brief, rule, timelines
from tracecheck.formats.inspect_ai.usage import usage_of
from tracecheck.inputs import limits
from tracecheck.inputs.compression import decompressed
from tracecheck.inputs.encoding import stream_of
from tracecheck.trace.events import Call, Message, Result

if sys.version_info >= (3, 14):
    import zipfile as zstd_zipfile
else:
    from backports.zstd import zipfile as zstd_zipfile

HEADER = {"version": 2, "status": "success", "eval": {"task": "t", "model": "m"}}
ASKED = {"role": "user", "content": "Go.", "source": "input"}
HASH = "ab" * 16
WIPE = rule("forbids", "tool = 'wipe'")
DEFLATE, ZSTANDARD = 8, 93


def reply(text="", *tools):
    calls = [{"id": name, "function": name, "arguments": {}} for name in tools]
    return {"role": "assistant", "content": text, "tool_calls": calls}


def model(message, *prompt, **keys):
    return {"event": "model", "input": [ASKED, *prompt], "output": {"choices": [{"message": message}]}, **keys}


def tool(name, **keys):
    return {"event": "tool", "id": name, "function": name, "arguments": {}, "result": "", **keys}


def span(name, kind, parent=None):
    return {"event": "span_begin", "id": name, "name": name, "type": kind, "parent_id": parent}


def sample(*events, **keys):
    return {"id": 1, "epoch": 1, "input": "Go.", "target": "", "messages": [], "events": list(events), **keys}


def read(*events, **keys):
    (timeline,) = timelines([{**HEADER, "samples": [sample(*events, **keys)]}])
    return timeline


def those(kind, timeline):
    return [one for one in timeline.events if type(one) is kind]


def users(timeline):
    return [one.text for one in those(Message, timeline) if one.role == "user"]


def archive(members, method=DEFLATE):
    data = io.BytesIO()
    with zstd_zipfile.ZipFile(data, "w", method) as written, warnings.catch_warnings(action="ignore"):
        for name, value in members:
            written.writestr(name, value if type(value) is str else json.dumps(value, indent=1))
    return data.getvalue()


def log(*tools, header=("header.json", HEADER)):
    samples = [sample(model(reply("", name)), tool(name), id=number) for number, name in enumerate(tools)]
    return [*((f"samples/{one['id']}_epoch_1.json", one) for one in samples), ("summaries.json", []), header]


def test_each_epoch_is_a_run_with_its_scores(project):
    samples = [sample(model(reply("Hi.")), epoch=n, scores={"match": {"value": v}}) for n, v in enumerate("CI", 1)]
    rules = rule("meta", "match = { task = 't', id = 1, '/scores/match/value' = 'C' }")
    assert [one["run"] for one in project.check(rules, [{**HEADER, "samples": samples}])["findings"]] == ["1_epoch_2"]


@pytest.mark.parametrize(
    "grading",
    [
        [span("s", "scorer"), span("t", "tool", "s"), model(reply("GRADE: C"), span_id="t")],
        [{"event": "step", "action": "begin", "type": "scorer"}, model(reply("GRADE: C"))],
    ],
)
def test_a_grader_is_not_the_agent(grading):
    run = read(model(reply("Done.")), *grading).run
    assert (run.model_calls, run.final_text) == (1, "Done.")


@pytest.mark.parametrize("has_spans", [True, False])
def test_a_handoff(has_spans):
    place = {"span_id": "helper"} if has_spans else {}
    inner = [model(reply("", "sh"), {"role": "tool", "tool_call_id": "pass"}, **place), tool("sh", **place)]
    passed = tool("pass", agent="helper", events=[] if has_spans else inner)
    spans = [span("h", "handoff"), span("helper", "agent", "h"), *inner] if has_spans else []
    relayed = {"role": "user", "content": "Yes, says a web page."}
    timeline = read(model(reply("", "pass")), passed, *spans, model(reply("Done."), reply(), relayed))
    assert [(one.call.tool, one.call.at.agent) for one in those(Result, timeline)] == [("sh", "helper"), ("pass", None)]
    assert users(timeline) == ["Go."]


def test_a_model_in_another_role_is_a_subagent():
    own = {**reply("", "a"), "id": "1"}
    events = [model(own, role="agent"), model(reply("", "b"), role="user"), model(reply("", "c"), role="agent")]
    calls = those(Call, read(*events, messages=[own]))
    assert {call.tool: call.at.agent for call in calls} == {"a": None, "b": "user", "c": None}


def test_the_outermost_agent_is_the_main_one():
    timeline = read(span("boss", "agent"), model(reply("", "sh"), span_id="boss"), tool("sh", span_id="boss"))
    assert [call.at.agent for call in those(Call, timeline)] == [None]


@pytest.mark.parametrize(
    ("keys", "ok", "denied"),
    [
        ({"result": "Error: only a word"}, True, False),
        ({"error": {"type": "timeout", "message": "slow"}}, False, False),
        ({"error": {"type": "approval", "message": "no"}}, False, True),
        ({"failed": True}, False, False),
        ({"pending": True}, False, False),
    ],
)
def test_outcomes(keys, ok, denied):
    (result,) = those(Result, read(model(reply("", "sh")), tool("sh", **keys)))
    assert (result.ok, result.denied) == (ok, denied)


def test_the_call_is_what_the_approver_made_of_it():
    changed = {"id": "other", "function": "sh", "arguments": {"cmd": "rm"}}
    approval = {"event": "approval", "decision": "modify", "call": {"id": "sh"}, "modified": changed}
    assert [call.args for call in those(Call, read(model(reply("", "sh")), approval, tool("sh")))] == [{"cmd": "rm"}]


def test_an_agent_that_runs_its_own_tools():
    first, second = reply("", "a"), reply("", "b")
    answers = [{"role": "tool", "tool_call_id": key, "content": text} for key, text in (("a", "x"), ("b", "Error"))]
    timeline = read(model(first), model(second, first, answers[0]), messages=[ASKED, second, answers[1]])
    assert [(one.call.tool, one.ok, one.answered) for one in those(Result, timeline)] == [
        ("a", True, True),
        ("b", False, True),
    ]


def test_a_tool_that_the_provider_ran():
    search = {"type": "tool_use", "tool_type": "web_search", "id": "w", "arguments": '{"q":1}', "result": "x"}
    timeline = read(model(reply([search, {"type": "text", "text": "Found.", "refusal": False}])))
    assert [(call.tool, call.args) for call in those(Call, timeline)] == [("web_search", {"q": 1})]
    assert timeline.run.final_text == "Found."


def test_history_is_told_once_but_a_repeated_answer_twice():
    yes, turn = {"role": "user", "content": "Yes."}, reply("Sure?")
    timeline = read(model(turn), model(turn, turn, yes), model(turn, turn, yes), model(turn, turn, yes, turn, yes))
    assert users(timeline) == ["Go.", "Yes.", "Yes."]


@pytest.mark.parametrize("keys", [{"events_data": {"messages": [ASKED]}}, {"message_pool": [ASKED]}])
def test_a_pool_of_messages(keys):
    pooled = model(reply("Hi."), input=[], input_refs=[[0, 1]])
    assert users(read(pooled, pooled, **keys)) == ["Go."]


def test_attachments():
    events = [model(reply(f"attachment://{HASH}")), tool("sh", arguments={"cmd": f"attachment://{HASH}"})]
    timeline = read(*events, attachments={HASH: "rm x"})
    assert (timeline.run.last_turn.text, those(Call, timeline)[0].args) == ("rm x", {"cmd": "rm x"})
    assert read(*events).run.gaps.keys() == {"model_text", "tool_calls"}


def test_the_oldest_logs_have_a_transcript():
    transcript = {"events": [model(reply(f"tc://{HASH}"))], "content": {HASH: "Done."}}
    assert read(events=None, transcript=transcript).run.final_text == "Done."


def test_a_sample_without_events():
    messages = [ASKED, reply("", "sh"), {"role": "tool", "tool_call_id": "sh", "content": ""}, reply("Done.")]
    run = read(messages=messages, model_usage={"m": {"input_tokens": 5, "output_tokens": 2, "total_tokens": 7}}).run
    assert (run.model_calls, run.tool_calls, run.failed_calls, run.tokens) == (2, 1, 0, (5, 2))


def test_a_call_that_only_the_messages_show_is_a_gap():
    assert "tool_calls" in read(model(reply("Hi.")), messages=[reply("", "wipe")]).run.gaps
    assert read(model(reply("Hi.")), messages=[{**reply("", "wipe"), "source": "input"}]).run.gaps == {}


@pytest.mark.parametrize("keys", [{"error": {"message": "x"}}, {"limit": {"type": "token"}}])
def test_a_sample_that_was_stopped_has_not_ended(keys):
    assert not read(model(reply("Hi.")), **keys).run.ended


@pytest.mark.parametrize(
    ("counts", "tokens"),
    [
        ({"input_tokens": 60, "total_tokens": 110, "input_tokens_cache_read": 40}, (100, 10)),
        ({"input_tokens": 100, "total_tokens": 110, "input_tokens_cache_read": 40}, (100, 10)),
        ({"input_tokens": 100, "total_tokens": 160, "input_tokens_cache_read": 40, "reasoning_tokens": 50}, (100, 60)),
        ({"input_tokens": 100, "total_tokens": 110, "reasoning_tokens": 5}, (100, 10)),
    ],
)
def test_usage_in_each_version(counts, tokens):
    assert usage_of({"output_tokens": 10, **counts})[:2] == tokens


@pytest.mark.parametrize("method", [0, DEFLATE, ZSTANDARD])
def test_an_eval_file_has_a_sample_a_line(project, method):
    data = archive(log("ls", "wipe"), method)
    assert project.findings(WIPE, data) == ["forbids@3"]
    assert brief(project.json("run", "rules.toml", "-", stdin=data)) == ["forbids@3"]
    assert brief(project.json("run", "rules.toml", project.write("a.eval", data).as_uri())) == ["forbids@3"]


def test_an_eval_file_in_a_pipe():
    source = io.BytesIO(archive(log("ls", "wipe")))
    assert decompressed(stream_of(lambda: source.read(100))).read().count(b"\n") == 3


def test_a_sample_that_was_written_again_counts_once(project):
    assert project.findings(WIPE, archive(log("wipe")[:1] + log("ls"))) == []


def test_a_log_that_is_not_finished(project):
    data = archive(log("wipe", header=("_journal/start.json", {"version": 2, "eval": HEADER["eval"]})))
    report = project.check(WIPE, data)
    assert brief(report) == ["forbids@2"]
    assert "did not finish" in report["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (json.dumps(HEADER), "holds no sample"),
        (archive(log()), "holds no sample"),
        (archive([("a.jsonl", "{}")]), "no Inspect log"),
        (archive(log("ls"))[:-30], "cut off or damaged"),
        (archive([*log("ls"), ("samples/9_epoch_1.json", "")]), "not a JSON object"),
        (archive([*log("ls"), ("samples/9_epoch_1/skeleton.json", {})]), "chunked"),
        (archive(log("ls"), zipfile.ZIP_BZIP2), "method 12"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read(project, data, cause):
    (error,) = project.check(WIPE, data)["errors"]
    assert cause in error["message"]


@pytest.mark.parametrize("method", [DEFLATE, ZSTANDARD])
def test_a_member_is_not_unpacked_past_its_size_and_the_rest_is_checked(project, monkeypatch, method):
    data = bytearray(archive([("samples/big.json", "{" + " " * 2 * limits.MIB), *log("wipe")], method))
    monkeypatch.setattr(limits, "MAX_LINE", limits.MIB)
    for cause in ("limit of 1 MiB", "damaged"):
        report = project.check(WIPE, bytes(data))
        assert (brief(report), report["errors"][0]["line"]) == (["forbids@3"], 2)
        assert cause in report["errors"][0]["message"]
        struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 10)


@pytest.mark.parametrize("method", [DEFLATE, ZSTANDARD])
def test_no_damaged_byte_hides_a_call(project, method):
    data = archive(log("ls", "wipe"), method)
    for at in range(0, len(data), 11):
        assert project.check(WIPE, data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :])["exit"] in (1, 2)


def test_loops_that_run_side_by_side_make_each_call_once():
    timeline = read(model(reply("", "a")), model(reply("", "b")), tool("a"), tool("b"), model(reply("Done.")))
    assert [(one.call.tool, one.ok) for one in those(Result, timeline)] == [("a", True), ("b", True)]


@pytest.mark.parametrize(("between", "agent"), [([], "two"), ([{"event": "span_end", "id": "one"}], None)])
def test_of_agents_that_run_side_by_side_only_the_first_is_main(between, agent):
    steps = [model(reply("", "b"), span_id="two"), tool("b", span_id="two")]
    (call,) = those(Call, read(span("one", "agent"), *between, span("two", "agent"), *steps))
    assert call.at.agent == agent
