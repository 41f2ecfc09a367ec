"""LangSmith runs and Langfuse observations."""

import json

import pytest

from helpers import rule
from tracecheck.formats.spans.envelopes import arguments_in_input

HELLO = [{"role": "user", "content": "hello"}]
DONE = {"role": "assistant", "content": "done"}


def at(second):
    return f"2026-01-05T10:00:{second:02}Z"


def asks(tool, **args):
    return {"role": "assistant", "content": "", "tool_calls": [{"id": "c1", "name": tool, "args": args}]}


def run(run_id, run_type, second=1, **keys):
    links = {"id": run_id, "trace_id": "root", "parent_run_id": None if run_id == "root" else "root"}
    return {**links, "name": run_id, "run_type": run_type, "start_time": at(second), "end_time": at(second + 1), **keys}


def observation(name, kind, second=1, **keys):
    links = {"id": name, "traceId": "t", "parentObservationId": None if name == "root" else "root"}
    return {**links, "name": name, "type": kind, "startTime": at(second), "endTime": at(second + 1), **keys}


def download(*observations, **header):
    return [{"trace": {"id": "t", "observations": observations, **header}, "observations": observations}]


def totals(project, trace, *keys):
    report = project.stats(trace)
    assert report["errors"] == []
    (found,) = report["runs"]
    return tuple(found[key] for key in keys)


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


ROOT = run("root", "chain", 0, prompt_tokens=999, completion_tokens=99)
LLM = run("llm", "llm", outputs=asks("ls"), prompt_tokens=7, completion_tokens=3)
TOOL = run("ls", "tool", 3, error="OSError()")
POST = without(TOOL, "end_time", "error")
PATCH = {"id": "ls", "end_time": 1767607204000, "error": "OSError()"}


@pytest.mark.parametrize(
    "trace",
    [
        [TOOL, LLM, ROOT],
        [{**without(item, "id"), "run_id": item["id"]} for item in (ROOT, LLM, TOOL)],
        [{**ROOT, "child_runs": [without(item, "trace_id", "parent_run_id") for item in (LLM, TOOL)]}],
        [{"post": [ROOT, LLM, POST], "patch": [PATCH]}],
        [ROOT, LLM, PATCH, POST],
        [ROOT, LLM, POST, PATCH, PATCH],
        [{"runs": [ROOT, LLM, TOOL, run("tools", "chain")], "cursors": {}}],
    ],
    ids=["flat", "cli", "tree", "batch", "early-patch", "two-patches", "page"],
)
def test_langsmith_shapes(project, trace):
    keys = ("input_format", "model_calls", "tool_calls", "failed_tool_calls", "input_tokens", "ended")
    assert totals(project, trace, *keys) == ("langsmith", 1, 1, 1, 7, True)


@pytest.mark.parametrize(
    ("keys", "tokens"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0}, (None, None)),
        ({"token_usage": {"prompt_tokens": 7, "completion_tokens": 3}}, (7, 3)),
        ({"outputs": {**DONE, "usage": {"input_tokens": 2, "cache_read_input_tokens": 5, "output_tokens": 3}}}, (7, 3)),
        ({"outputs": {"llm_output": {"token_usage": {"prompt_tokens": 7, "completion_tokens": 3}}}}, (7, 3)),
    ],
)
def test_langsmith_tokens(project, keys, tokens):
    assert totals(project, [ROOT, run("llm", "llm", **keys)], "input_tokens", "output_tokens") == tokens


HANDLED = {"type": "tool", "tool_call_id": "c1", "content": "no such file", "status": "error"}


@pytest.mark.parametrize(
    ("keys", "failed"),
    [
        ({"outputs": {"output": HANDLED}}, 1),
        ({"outputs": {"output": {"lc": 1, "kwargs": HANDLED}}}, 1),
        ({"outputs": {"output": {"update": {"messages": [HANDLED]}}}}, 1),
        ({"outputs": {"output": {**HANDLED, "status": "success"}}}, 0),
        ({"outputs": {"output": "Error: no such file"}}, 1),
        ({"status": "error"}, 1),
        ({"end_time": None}, 1),
        ({"error": "ParentCommand(Command(goto='billing'))"}, 0),
    ],
)
def test_langsmith_failures(project, keys, failed):
    assert totals(project, [ROOT, LLM, run("ls", "tool", 3, **keys)], "failed_tool_calls") == (failed,)


@pytest.mark.parametrize("keys", [{"end_time": None}, {"error": "boom"}, {"error": "GraphInterrupt(())"}])
def test_the_root_run_gives_the_ending(project, keys):
    assert totals(project, [{**ROOT, **keys}, run("llm", "llm", outputs=DONE)], "ended") == (False,)


def test_dotted_order_breaks_ties(project):
    def tool(name, micros):
        return run(name, "tool", dotted_order=f"20260105T100000000000Zroot.20260105T100001{micros:06}Z{name}")

    rules = rule("order", "before = 'build'\nafter = 'ship'")
    ship = {**tool("ship", 2), "end_time": at(1)}
    assert project.findings(rules, [ROOT, ship, {**tool("build", 1), "end_time": at(1)}]) == []


def test_hidden_inputs_are_unknown(project):
    rules = rule("forbids", "args_match = 'rm'")
    assert project.findings(rules, [ROOT, run("sh", "tool", inputs={})]) == ["forbids?@2"]


@pytest.mark.parametrize(
    "trace",
    [
        [ROOT, LLM, TOOL, {"id": "lost", "end_time": at(5)}],
        [{**ROOT, "child_runs": [LLM, 5, TOOL]}],
        download(observation("ls", "TOOL"), {"type": "TOOL"}),
    ],
)
def test_a_damaged_item_is_reported_and_the_rest_is_read(project, trace):
    report = project.stats(trace)
    assert (len(report["errors"]), report["runs"][0]["tool_calls"]) == (1, 1)


@pytest.mark.parametrize(
    ("recorded", "args"),
    [
        ({"input": "{'query': 'x'}"}, {"query": "x"}),
        ("""{'query': "it's", 'all': True, 'ids': (1, 2)}""", {"query": "it's", "all": True, "ids": [1, 2]}),
        ("{'when': now()}", {"input": "{'when': now()}"}),
        ({"input": {"city": "Oslo"}}, {"city": "Oslo"}),
        ("ls -l", {"input": "ls -l"}),
        ({"args": [], "kwargs": {"a": 1}}, {"a": 1}),
        ({"args": ["x"], "kwargs": {"a": 1}}, {"args": ["x"], "a": 1}),
        (None, None),
    ],
)
def test_argument_envelopes(recorded, args):
    assert arguments_in_input(recorded) == args


STEPS = (
    observation("ls", "SPAN", 3, level="ERROR"),
    observation("chat", "GENERATION", output=json.dumps(asks("ls")), usageDetails={"input": 7, "output": 3}),
    observation("tools", "SPAN", 3),
    observation("root", "AGENT", 0, usageDetails={"input": 14, "output": 43}),
)
SNAKE = {
    "traceId": "trace_id",
    "parentObservationId": "parent_observation_id",
    "startTime": "start_time",
    "endTime": "end_time",
    "usageDetails": "usage_details",
}


@pytest.mark.parametrize(
    "trace",
    [
        download(*STEPS),
        [{"trace": {"id": "t", "observations": STEPS}}],
        [{"id": "t", "observations": [{SNAKE.get(key, key): item[key] for key in item} for item in STEPS]}],
        [{"data": STEPS, "meta": {"page": 1}}],
        list(STEPS),
    ],
    ids=["download", "under-trace", "python", "page", "rows"],
)
def test_langfuse_shapes(project, trace):
    keys = ("input_format", "model_calls", "tool_calls", "failed_tool_calls", "input_tokens", "ended")
    assert totals(project, trace, *keys) == ("langfuse", 1, 1, 1, 7, True)


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"input": 10, "input_cache_read": 5, "output": 35, "output_reasoning": 64, "total": 114}, (15, 99)),
        ({"input": 10, "input_cached_tokens": 5, "output": 3, "total": 13}, (10, 3)),
        ({"input": 10, "cache_read_input_tokens": 5, "output": 3, "total": 13}, (15, 3)),
        ({"input": "10", "prompt_details.cache_read": 5, "output": 3}, (10, 3)),
        ({}, (None, None)),
    ],
)
def test_langfuse_usage_buckets(project, usage, tokens):
    trace = download(observation("chat", "GENERATION", usageDetails=usage, inputUsage=0, outputUsage=0))
    assert totals(project, trace, "input_tokens", "output_tokens") == tokens


def test_only_the_innermost_generation_counts(project):
    wrapper = observation("root", "GENERATION", 0, usageDetails={"input": 14, "output": 43})
    inner = observation("chat", "GENERATION", output=DONE, usageDetails={"input": 62, "output": 85})
    assert totals(project, download(wrapper, inner), "model_calls", "input_tokens") == (1, 62)


@pytest.mark.parametrize(
    "item",
    [
        observation("running tool: rm", "TOOL"),
        observation("execute_tool rm", "SPAN"),
        observation("ai.toolCall", "SPAN", metadata=json.dumps({"attributes": {"ai.toolCall.name": "rm"}})),
        observation("chat", "GENERATION", toolCallNames=["rm"], toolCalls=['{"id":"c1","arguments":"{}"}']),
        observation("chat", "GENERATION", output={**DONE, "additional_kwargs": asks("rm")}),
    ],
)
def test_langfuse_finds_the_tool(project, item):
    assert project.findings(rule("forbids", "tool = 'rm'"), download(item)) == ["forbids@1"]


def test_null_input_is_unknown(project):
    trace = download(observation("sh", "TOOL", input=None, output=None))
    assert project.findings(rule("forbids", "args_match = 'rm'"), trace) == ["forbids?@1"]


def test_calls_that_hang_on_the_trace_do_not_give_the_ending(project):
    steps = (
        observation("ls", "TOOL", level="ERROR", parentObservationId=None),
        observation("chat", "GENERATION", 3, input=HELLO, output=DONE, parentObservationId=None),
    )
    assert totals(project, download(*steps), "ended") == (True,)


def test_a_trace_that_lists_only_ids_is_refused(project):
    report = project.stats([{"id": "t", "htmlPath": "/t", "observations": ["a", "b"]}])
    assert "only the ids" in report["errors"][0]["message"]
