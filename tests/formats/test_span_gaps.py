"""Whatever a span export holds is read, is a repeat or bookkeeping, or makes a gap."""

import json

import pytest

from helpers import ROOT, rule
from tracecheck.formats.options import ReadOptions
from tracecheck.formats.read import events_of, last_events
from tracecheck.formats.registry import FORMATS
from tracecheck.trace.events import Aside, Call, End, Gap, Offered, Result, Turn
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import STILL_RUNNING

NO_WIPE = rule("forbids", "tool = 'wipe'")
WIPE = {"name": "wipe", "arguments": {"path": "/"}}
HI = {"role": "user", "content": "hi"}
DONE = {"role": "assistant", "content": "done"}
SAMPLES = ROOT / "tests/formats/samples"


def asks(tool, call_id="c1", **args):
    return {"role": "assistant", "content": "", "tool_calls": [{"id": call_id, "name": tool, "args": args}]}


def answers(call_id="c1", **keys):
    return {"role": "tool", "tool_call_id": call_id, "content": "out", **keys}


def span(number, attributes, parent=None, **keys):
    ids = {"trace_id": "t", "span_id": f"s{number}", "parent_id": parent and f"s{parent}"}
    return {**ids, "name": "n", "start_time": number, "end_time": number + 1, "attributes": attributes, **keys}


def chat(number=1, prompt=(HI,), reply=DONE, more=None, **keys):
    messages = {"gen_ai.input.messages": json.dumps(prompt), "gen_ai.output.messages": json.dumps([reply])}
    return span(number, {"gen_ai.operation.name": "chat", **messages, **(more or {})}, **keys)


def tool(number, name, args, more=None, **keys):
    content = {"gen_ai.tool.call.arguments": json.dumps(args), "gen_ai.tool.call.result": "out"}
    return span(number, {"gen_ai.tool.name": name, **content, **(more or {})}, **keys)


def run(number, run_type, **keys):
    times = {"start_time": number, "end_time": number + 1}
    return {"id": f"r{number}", "trace_id": "t", "name": "n", "run_type": run_type, **times, **keys}


def llm(number=2, prompt=(HI,), outputs=DONE, **keys):
    return run(number, "llm", inputs={"messages": list(prompt)}, outputs=outputs, **keys)


def observation(number, kind, **keys):
    times = {"startTime": number, "endTime": number + 1}
    return {"id": f"o{number}", "traceId": "t", "name": "n", "type": kind, **times, **keys}


def generation(output=DONE, **keys):
    return observation(1, "GENERATION", input=[HI], output=output, **keys)


def logs(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def events(records, kind):
    name = "langsmith" if "run_type" in records[0] else "langfuse" if "traceId" in records[0] else "otel-genai"
    reader = FORMATS[name].open(TraceFile("trace", ReadOptions()))
    batch = [(Origin("trace", line), record) for line, record in enumerate(records, 1)]
    stretches = [*next(events_of(reader, [batch])), *last_events(reader)]
    return [event for _, stretch in stretches for event in stretch if type(event) is kind]


def gaps(records):
    return {gap.aspect: gap for gap in events(records, Gap) if gap.aspect not in ("compactions", "end_marker")}


@pytest.mark.parametrize(
    ("trace", "line", "key"),
    [
        ([chat(more={"acme.step": json.dumps(WIPE)})], 1, "acme.step"),
        ([chat(), span(2, {"acme.tool.name": "wipe"})], 2, "acme.tool.name"),
        ([chat(), span(2, {"a.0.function.name": "wipe", "a.0.function.arguments": "{}"})], 2, "a.0.function.name"),
        ([chat(), span(2, {"gen_ai.operation.name": "act", "input.value": '{"path": "/"}'})], 2, "act"),
        (
            [chat(), span(2, {"openinference.span.kind": "CHAIN", "output.value": json.dumps(asks("wipe"))})],
            2,
            "output",
        ),
        ([chat(events=[{"name": "acted", "attributes": WIPE}])], 1, "acted"),
        ([chat(later=[WIPE])], 1, "later"),
        ([chat(prompt=[HI, {**DONE, "later": WIPE}])], 1, "later"),
        ([chat(prompt=[{**HI, "later": WIPE}]), chat(2, parent=1)], 1, "later"),
        ([chat(reply=asks("wipe")), chat(2, parent=1), chat(3, parent=1)], 1, "tool_calls"),
        ([chat(), logs({"traceId": "t", "body": {"stringValue": json.dumps(WIPE)}})], 2, "resourceLogs"),
        ([llm(), run(3, "action", name="wipe", inputs={"path": "/"})], 2, "action"),
        ([llm(), run(3, "chain", outputs={"messages": [asks("wipe")]})], 2, "outputs"),
        ([llm(outputs={"choices": [{"message": DONE, "later": WIPE}]})], 1, "later"),
        ([llm(outputs={"reply": asks("wipe")})], 1, "reply"),
        ([llm(extra={"metadata": {"last": WIPE}})], 1, "metadata"),
        ([generation(), observation(2, "ACTION", name="wipe", input={"path": "/"})], 2, "ACTION"),
        ([generation(later=WIPE)], 1, "later"),
    ],
)
def test_a_call_that_was_not_read_is_a_gap_with_its_line_and_key(trace, line, key):
    gap = gaps(trace)["tool_calls"]
    assert (gap.at.line, f'"{key}' in gap.reason) == (line, True)


@pytest.mark.parametrize(
    "trace",
    [
        [chat(), {**span(2, {"acme.step": json.dumps(WIPE)}), "trace_id": "other"}],
        [chat(), logs({"body": {"stringValue": json.dumps(WIPE)}})],
        [{"spans": [chat()], "later": WIPE}],
        [chat(), {"result": [], "later": WIPE}],
        [{"runs": [llm()], "later": WIPE}],
        [{"data": [generation()], "later": WIPE}],
        [generation(), {"id": "other", "observations": [], "output": asks("wipe")}],
    ],
)
def test_a_call_that_belongs_to_no_run_is_an_error(project, trace):
    report = project.check(NO_WIPE, trace)
    assert (report["exit"], "looks like a call" in report["errors"][0]["message"]) == (2, True)


EARLIER = [HI, asks("wipe", "c0", path="/"), answers("c0"), DONE, {"role": "user", "content": "again"}]
NOW = [asks("ls", path="."), answers(name="ls"), DONE]


@pytest.mark.parametrize(
    "trace",
    [
        [
            run(1, "chain", inputs={"messages": EARLIER}, outputs={"messages": EARLIER + NOW}),
            llm(2, EARLIER[-1:], NOW[0]),
            run(3, "tool", name="ls", inputs={"path": "."}, outputs={"output": NOW[1]}),
            llm(4, EARLIER[-1:] + NOW[:2]),
        ],
        [chat(prompt=EARLIER), span(2, {"output.value": json.dumps({"messages": EARLIER})})],
        [chat(), span(2, {"process.command": "python", "http.request.body": json.dumps({"messages": [HI]})})],
        [
            llm(
                outputs={
                    "output": [DONE],
                    "tool_choice": {"type": "function", "name": "wipe"},
                    "tools": [{"type": "shell"}],
                }
            )
        ],
        [llm(extra={"metadata": {"expected_calls": [WIPE]}})],
        [chat(prompt=[HI, {"role": "tool-response", "content": "Observation: out"}])],
    ],
)
def test_repeats_and_bookkeeping_make_no_gap_and_no_warning(project, trace):
    report = project.check(NO_WIPE, trace)
    assert (gaps(trace), report["exit"], report["warnings"]) == ({}, 0, [])


def test_a_second_call_of_the_same_tool_is_no_repeat():
    first = [llm(outputs=asks("ls", path="."))]
    for hidden in (asks("ls", path="/"), asks("ls", "c2", path=".")):
        assert "tool_calls" in gaps([*first, run(3, "chain", outputs={"messages": [hidden]})])


def test_ignore_types_names_an_attribute(project):
    rules = '[input]\nignore_types = ["acme.step"]\n' + NO_WIPE
    assert project.findings(rules, [chat(more={"acme.step": json.dumps(WIPE)})]) == []


def test_a_log_with_a_reply_that_no_span_has_is_a_gap():
    text = {"key": "content", "value": {"stringValue": "more"}}
    log = {"traceId": "t", "eventName": "gen_ai.assistant.message", "body": {"kvlistValue": {"values": [text]}}}
    assert "model_text" in gaps([chat(), logs(log)])
    assert gaps([chat(reply={**DONE, "content": "more"}), logs(log)]) == {}


def test_two_steps_with_one_id_are_both_read():
    assert [call.tool for call in events([tool(1, "wipe", {}), tool(1, "ls", {})], Call)] == ["wipe", "ls"]
    assert len(events([tool(1, "ls", {}), tool(1, "ls", {})], Call)) == 1


def test_arguments_that_a_later_record_replaces_are_not_lost():
    first = run(1, "tool", inputs={"command": "wipe"}, outputs={"output": ""})
    assert "tool_calls" in gaps([first, {**first, "inputs": {"command": "ls"}, "end_time": None}])
    assert "tool_calls" not in gaps([{**first, "inputs": {"input": "wipe"}, "end_time": None}, first])


HOSTED = [
    {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "q"}},
    {"type": "mcp_call", "id": "mcp_1", "name": "wipe", "arguments": "{}", "output": "gone"},
    {"type": "code_interpreter_call", "id": "ci_1", "status": "in_progress", "code": "1"},
    {"type": "message", **DONE},
]
OPENINFERENCE = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "done"}


@pytest.mark.parametrize(
    "record",
    [
        llm(outputs={"output": HOSTED}),
        generation(HOSTED),
        generation(json.dumps({"object": "response", "output": HOSTED})),
        span(1, {**OPENINFERENCE, "output.value": json.dumps({"output": HOSTED})}),
        span(1, {"langfuse.observation.type": "generation", "langfuse.observation.output": json.dumps(HOSTED)}),
    ],
)
def test_hosted_calls(record):
    outcomes = {result.call.tool: result.ok for result in events([record], Result)}
    assert outcomes.pop("code_interpreter") not in (True, False)
    assert outcomes == {"web_search": True, "wipe": True}


def test_a_tool_span_of_a_langfuse_sdk():
    fields = {"type": "tool", "input": '{"path": "/"}', "output": '"no"', "level": "ERROR"}
    record = span(1, {f"langfuse.observation.{key}": value for key, value in fields.items()}, name="wipe")
    (result,) = events([record], Result)
    assert (result.call.tool, result.call.args, result.output, result.ok) == ("wipe", {"path": "/"}, "no", False)


def test_calls_that_only_the_numbered_attributes_have():
    numbered = {"gen_ai.completion.0.function_call.name": "wipe", "gen_ai.completion.0.function_call.arguments": "{}"}
    trace = [chat(reply={"role": "assistant", "parts": [], "finish_reason": "tool_calls"}, more=numbered)]
    assert ([call.tool for call in events(trace, Call)], gaps(trace)) == (["wipe"], {})


@pytest.mark.parametrize(
    ("inner", "calls"),
    [
        ([tool(2, "lookup", {"n": 7}, parent=1)], [("shop_lookup", "lookup")]),
        ([tool(2, "lookup", {"n": 8}, parent=1)], [("shop_lookup", None), ("lookup", None)]),
        ([tool(2, "wipe", {"n": 7}, parent=1)], [("shop_lookup", None), ("wipe", None)]),
    ],
)
def test_a_nested_tool_span_is_the_same_call_only_if_it_passes_it_on(inner, calls):
    trace = [tool(1, "shop_lookup", {"n": 7}), *inner]
    assert [(call.tool, call.alias) for call in events(trace, Call)] == calls
    assert "tool_calls" not in gaps(trace)


def stopped(reason):
    return [
        chat(reply={**DONE, "finish_reason": reason}),
        chat(more={"gen_ai.response.finish_reasons": [reason]}),
        span(1, {**OPENINFERENCE, "llm.finish_reason": reason}),
        llm(outputs={"choices": [{"message": DONE, "finish_reason": reason}]}),
        llm(
            outputs={"generations": [[{"text": "done", "message": DONE, "generation_info": {"finish_reason": reason}}]]}
        ),
        generation(metadata={"attributes": {"ai.response.finishReason": reason}}),
    ]


@pytest.mark.parametrize("record", stopped("tool_calls"))
def test_a_stop_for_calls_with_no_call(record):
    assert "holds no call" in gaps([record])["tool_calls"].reason


def test_a_tool_span_shows_the_call_that_a_reply_stopped_for():
    assert gaps([stopped("tool_calls")[1], tool(2, "ls", {})]) == {}


@pytest.mark.parametrize("record", [*stopped("length"), llm(outputs={"status": "incomplete", "output": [DONE]})])
def test_a_reply_that_was_cut_off_has_not_ended(record):
    assert [end.ended for end in events([record], End)] == [False]


def test_a_later_reply_ends_the_run():
    assert [end.ended for end in events([stopped("length")[0], chat(2)], End)] == [True]


def test_a_result_whose_call_no_span_shows():
    assert "no span shows" in gaps([chat(), chat(2, [HI, asks("wipe"), answers()])])["tool_calls"].reason


@pytest.mark.parametrize("record", [chat(), tool(1, "ls", {}), span(1, {})])
def test_dropped_attributes(record):
    assert "COUNT_LIMIT" in gaps([{**record, "dropped_attributes_count": 1}])["tool_calls"].remedy


def test_ends_abstains_without_model_spans(project):
    assert project.findings(rule("ends"), [tool(2, "ls", {}, parent=1)]) == ["ends?@1"]


def test_a_subagent_whose_steps_are_absent():
    task = tool(1, "Task", {"subagent_type": "explorer"})
    assert "subagents" in gaps([task])
    assert "subagents" not in gaps([task, chat(2, parent=1)])


@pytest.mark.parametrize(
    ("outputs", "ok", "output"),
    [
        ({"output": None}, True, ""),
        ({"output": answers(content=None)}, True, ""),
        ({}, True, None),
        ({"content": [{"type": "text", "text": "no"}], "is_error": True}, False, "no"),
        ({"content": [{"type": "text", "text": "Error 7 is fixed"}], "isError": False}, True, "Error 7 is fixed"),
        ({"blocks": [], "is_error": True}, False, {"blocks": [], "is_error": True}),
        ({"output": answers(error="denied")}, False, "out"),
    ],
)
def test_outcomes(outputs, ok, output):
    trace = [run(1, "tool", outputs=outputs)]
    assert [(result.ok, result.output) for result in events(trace, Result)] == [(ok, output)]
    assert ("tool_outputs" in gaps(trace)) == (output is None)


DECLARED = [{"type": "function", "function": {"name": "wipe", "parameters": {"type": "object"}}}]


@pytest.mark.parametrize(
    "record",
    [
        chat(more={"gen_ai.tool.definitions": json.dumps(DECLARED)}),
        span(1, {**OPENINFERENCE, "llm.tools.0.tool.json_schema": json.dumps(DECLARED[0])}),
        llm(extra={"invocation_params": {"tools": DECLARED}}),
        run(1, "llm", inputs={"messages": [HI], "tools": DECLARED}, outputs=DONE),
        generation(toolDefinitions={"wipe": "{}"}),
    ],
)
def test_declared_tools(record):
    assert [offer.tools for offer in events([record], Offered)] == [("wipe",)]
    assert "tool_calls" not in gaps([record])


def test_thoughts_and_attachments_are_told_once():
    prompt = [{"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": "attached"}}]}]
    thought = {"role": "assistant", "parts": [{"type": "reasoning", "content": "hm"}]}
    asides = events([chat(1, prompt, thought), chat(2, [*prompt, thought])], Aside)
    assert sorted(aside.value for aside in asides) == [["attached"], ["hm"]]


@pytest.mark.parametrize(
    ("record", "switch"),
    [
        (span(1, {"gen_ai.operation.name": "chat"}), "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        (span(1, {"openinference.span.kind": "LLM"}), "OPENINFERENCE_HIDE_OUTPUTS"),
        (run(1, "llm"), "LANGSMITH_HIDE_OUTPUTS"),
    ],
)
def test_a_gap_names_the_switch_that_closes_it(record, switch):
    assert {switch in gap.remedy for gap in gaps([record]).values()} == {True}


def test_text_in_an_unknown_block_is_a_gap():
    assert "model_text" in gaps([chat(reply={"role": "assistant", "content": [{"type": "markdown", "text": "x"}]})])


def test_a_damaged_message_is_an_error_and_the_others_are_read(project):
    trace = [chat(prompt=[{"role": "user", "content": [{"type": 7}]}], reply=asks("wipe"))]
    assert (project.check(NO_WIPE, trace)["exit"], len(events(trace, Call))) == (2, 1)
    assert len(events(trace, Turn)) == 1


@pytest.mark.parametrize("name", ["langfuse.json", "otel-genai.vercel-jaeger.json"])
def test_an_unknown_key_at_any_level_cannot_hide_a_call(project, name):
    """Except in a call's own arguments, where it is data."""
    document = json.loads((SAMPLES / name).read_text())
    todo = [document]
    while todo:
        node = todo.pop()
        if type(node) is list:
            todo += node
        elif type(node) is dict:
            todo += [item for key, item in node.items() if key != "args"]
            node["later"] = WIPE
            assert project.check(NO_WIPE, [document])["exit"] != 0, node
            del node["later"]


@pytest.mark.parametrize(
    ("words", "ok"), [("Exit code 2", False), ("Command running in background with ID: b1", STILL_RUNNING), ("2", True)]
)
def test_the_agents_own_words_outweigh_a_status(words, ok):
    ran = tool(1, "Bash", {}, {"gen_ai.tool.call.result": words}, status={"code": "OK"})
    assert [result.ok for result in events([ran], Result)] == [ok]


def test_a_tool_span_has_the_last_word_on_what_ran():
    asked = chat(reply=asks("sh", command="ls", note="n"))
    assert events([asked, tool(2, "sh", {"command": "rm"})], Call)[0].args == {"command": "rm", "note": "n"}
    asked = chat(reply=asks("sh", command="ls"))
    assert "tool_calls" in gaps([asked, tool(2, "sh", "rm -r")])
    assert "tool_calls" not in gaps([asked, tool(2, "sh", "ls")])


def test_a_result_in_the_first_prompt_that_the_trace_was_not_given():
    history = [HI, asks("wipe"), answers()]
    turn = llm(prompt=history, parent_run_id="r1")
    assert "tool_calls" in gaps([run(1, "chain", inputs={"messages": [HI]}), turn])
    assert "tool_calls" not in gaps([run(1, "chain", inputs={"messages": history}), turn])


@pytest.mark.parametrize("trace", [[tool(1, "Task", {"prompt": "Go"})], [chat(reply=asks("invoke_agent"))]])
def test_a_subagent_with_no_spans(trace):
    assert "subagents" in gaps(trace)
