import json

import pytest

from helpers import rule, timelines
from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer, Request
from tracecheck.formats.otel.reader import OtelReader
from tracecheck.trace.events import Todos

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t"}
OI_TOOL = {"openinference.span.kind": "TOOL", "tool.name": "t"}
OI_LLM = {"openinference.span.kind": "LLM"}
ADK = "gcp.vertex.agent."


def span(attributes, number=1, parent=None, **keys):
    ids = {"trace_id": "a", "span_id": f"s{number}", "parent_span_id": parent and f"s{parent}"}
    return {**ids, "name": "n", "start_time": number, "end_time": 99, "attributes": attributes, **keys}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def pairs(attributes, kind="stringValue"):
    return [{"key": key, "value": {kind: str(value)}} for key, value in attributes.items()]


def event(name, **attributes):
    return {"name": name, "attributes": attributes}


def totals(project, records, *keys):
    report = project.stats(records)
    assert report["errors"] == []
    (run,) = report["runs"]
    return tuple(run[key] for key in keys)


@pytest.fixture
def read(project, monkeypatch):
    """The one span that the reader makes of a record."""

    def read_one(record):
        seen = []
        monkeypatch.setattr(OtelReader, "read", lambda self, *at: seen.extend(self.spans(*at)))
        project.stats([record])
        (found,) = seen
        return found

    return read_one


FAILED = {
    "traceId": "AB",
    "spanId": "01",
    "startTimeUnixNano": "1",
    "endTimeUnixNano": 2,
    "attributes": pairs(TOOL),
    "status": {"code": 2},
}
SNAKE = span(pairs(TOOL, "string_value"), status={"code": "STATUS_CODE_ERROR"})
TAGS = [{"key": key, "type": "string", "value": value} for key, value in {**TOOL, "error": True}.items()]
JAEGER = {"traceID": "a", "spanID": "1", "operationName": "n", "startTime": 1, "duration": 0, "tags": TAGS}
PHOENIX = {"name": "n", "span_kind": "TOOL", "status_code": "ERROR", "end_time": "2026-01-01T00:00:00.123456789Z"}


@pytest.mark.parametrize(
    "record",
    [
        otlp(FAILED),
        {"batches": [{"instrumentationLibrarySpans": [{"spans": [FAILED]}]}]},
        {"trace": otlp(FAILED)},
        {"resource_spans": [{"scope_spans": [{"spans": [SNAKE]}]}]},
        {"data": [{"traceID": "a", "spans": [JAEGER]}]},
        {"spans": [span(TOOL, trace_id=2**100, status={"status_code": "error"})]},
        span({**TOOL, "error.type": "tool_error"}, start_time=[1, 5], end_time=[2, 0]),
        {**PHOENIX, "context": {"trace_id": "a", "span_id": "1"}, "attributes": {"tool": {"name": "t"}}},
        {**PHOENIX, "context.trace_id": "a", "context.span_id": "1", "attributes.tool.name": "t", "attributes.x": None},
    ],
)
def test_containers_and_their_error_statuses(project, record):
    assert totals(project, [record], "tools", "failed_tool_calls") == ({"t": 1}, 1)


def test_hex_ids_match_in_either_case_but_base64_ids_do_not(project):
    spans = [{**FAILED, "traceId": trace} for trace in ("AB", "ab", "AB==", "ab==")]
    assert len(project.stats([otlp(*spans)])["runs"]) == 3


def test_structured_otlp_values(read):
    value = {"kvlistValue": {"values": [{"key": "n", "value": {"arrayValue": {"values": [{"intValue": "4"}]}}}]}}
    attributes = [*pairs(TOOL), {"key": "gen_ai.tool.call.arguments", "value": value}, {"key": "empty"}]
    found = read(otlp({**FAILED, "attributes": attributes}))
    assert (found.args, found.at.pointer) == ({"n": [4]}, "/resourceSpans/0/scopeSpans/0/spans/0")


def test_a_damaged_span_does_not_lose_its_batch(project):
    report = project.stats([otlp(7, FAILED)])
    assert (len(report["errors"]), report["runs"][0]["tool_calls"]) == (1, 1)


def test_wrappers_noise_and_metrics_are_not_counted(project):
    records = [
        span({**CHAT, "gen_ai.operation.name": "invoke_agent"}),
        span({"gen_ai.request.model": "m", "gen_ai.usage.output_tokens": 10}, 2, 1, name="call_llm"),
        span(CHAT, 3, 2),
        span({"http.method": "GET"}, 4, 3, status={"code": 2}),
        span({**CHAT, "gen_ai.operation.name": "embeddings"}, 5, 1),
        span({**TOOL, "gen_ai.tool.name": "(merged tools)"}, 6, 2),
        span(TOOL, 7, 2),
        span(CHAT, 8, 7),
        {"resourceMetrics": []},
    ]
    assert totals(project, records, "model_calls", "input_tokens", "tool_calls", "failed_tool_calls") == (2, 200, 1, 0)


def test_tokens_that_only_the_agent_span_has(project):
    agent = {"openinference.span.kind": "AGENT", "llm.token_count.prompt": 7.0, "llm.token_count.completion": 3}
    found = totals(project, [span(agent), span(OI_TOOL, 2, 1)], "input_format", "model_calls", "input_tokens")
    assert found == ("openinference", None, 7)


@pytest.mark.parametrize(("cached", "total"), [(60, 100), (900, 1000)])
def test_cached_tokens_count_once(read, cached, total):
    assert read(span({**CHAT, "gen_ai.usage.cache_read_input_tokens": cached})).input_tokens == total


@pytest.mark.parametrize(
    ("value", "args"),
    [
        ('{"args": [], "kwargs": {"q": 1}, "sanitize_inputs_outputs": false}', {"q": 1}),
        ("{'q': True}", {"q": True}),
        ('{"input_str": "x", "inputs": {"q": 1}}', {"q": 1}),
        ("A1", {"input": "A1"}),
        ('{"q": "cut sh', None),
        ("__REDACTED__", None),
    ],
)
def test_arguments(read, value, args):
    assert read(span({**OI_TOOL, "input.value": value})).args == args


@pytest.mark.parametrize(
    ("attributes", "keys"),
    [
        ({**OI_TOOL, "output.value": '{"data": {"content": "no", "tool_call_id": "c", "status": "error"}}'}, {}),
        ({**TOOL, ADK + "tool_response": '{"content": [{"type": "text", "text": "no"}], "isError": true}'}, {}),
        ({**TOOL, "gen_ai.tool.status": "error"}, {"events": [event("gen_ai.choice", message='[{"text": "no"}]')]}),
        ({"traceloop.span.kind": "tool"}, {"status": {"code": 2, "message": "no"}}),
    ],
)
def test_failures(read, attributes, keys):
    found = read(span(attributes, **keys))
    assert (found.kind, found.ok, found.output) == ("tool", False, "no")


def test_a_langgraph_pause_is_no_failure(read):
    assert read(span(OI_TOOL, status={"code": 2, "message": "GraphInterrupt(())"})).ok is None


USER = json.dumps([{"role": "user", "content": "hi"}])
BEDROCK = '[{"text": "ok"}, {"toolUse": {"toolUseId": "c", "name": "t", "input": "{}"}}]'
GEMINI = [{"text": "hm", "thought": True}, {"text": "ok"}, {"function_call": {"id": "c", "name": "t", "args": "{}"}}]
SERVER = [{"type": "text", "content": "ok"}, {"type": "server_tool_call", "id": "c", "name": "t", "arguments": "{}"}]
CALL = {"id": "c", "function": {"name": "t", "arguments": "{}"}}
OLD_EVENTS = [
    {"event.name": "gen_ai.user.message", "content": "hi"},
    {"event.name": "gen_ai.choice", "message": {"role": "assistant", "content": "ok", "tool_calls": [CALL]}},
]


@pytest.mark.parametrize(
    "record",
    [
        span({**CHAT, "gen_ai.input.messages": USER, "gen_ai.output.messages": [{"role": "ai", "parts": SERVER}]}),
        span(CHAT, events=[event("gen_ai.user.message", content="hi"), event("gen_ai.choice", message=BEDROCK)]),
        span({**CHAT, "events": json.dumps(OLD_EVENTS)}),
        span(
            {
                ADK + "llm_request": '{"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}',
                ADK + "llm_response": json.dumps({"content": {"role": "model", "parts": GEMINI}}),
            },
            name="call_llm",
        ),
        span(
            {
                "ai.operationId": "ai.streamText.doStream",
                "ai.prompt.messages": USER,
                "ai.response.text": "ok",
                "ai.response.toolCalls": '[{"toolCallId": "c", "toolName": "t", "input": "{}"}]',
            }
        ),
        span(
            {
                "llm.request.type": "chat",
                "gen_ai.prompt.0.role": "user",
                "gen_ai.prompt.0.content": "hi",
                "gen_ai.completion.0.content": "ok",
                "gen_ai.completion.0.tool_calls.0.id": "c",
                "gen_ai.completion.0.tool_calls.0.name": "t",
                "gen_ai.completion.0.tool_calls.0.arguments": "{}",
            }
        ),
        span(
            {
                **OI_LLM,
                "llm.input_messages": [{"message.role": "user", "message.content": "hi"}],
                "llm.output_messages": [{"message": {"content": "ok", "tool_calls": [{"tool_call": CALL}]}}],
            }
        ),
    ],
)
def test_the_same_exchange_in_each_dialect(read, record):
    found = read(record)
    assert (found.prompt, found.text, found.requests) == ([Said("user", "hi")], "ok", [Request("t", "{}", "c")])


def test_any_agent(read):
    found = read(span({"gen_ai.operation.name": "call_llm", "gen_ai.output": '[{"tool.name": "t", "tool.args": {}}]'}))
    assert found.requests == [Request("t", {}, None)]


def test_indexed_keys_sort_as_numbers_and_a_result_is_no_user_message(read):
    keys = {"10.message.role": "user", "10.message.tool_call_id": "c", "10.message.content": "out"}
    keys |= {"2.message.role": "user", "2.message.contents.0.message_content.text": "hi"}
    found = read(span({**OI_LLM, **{f"llm.input_messages.{key}": value for key, value in keys.items()}}))
    assert found.prompt == [Said("user", "hi"), Answer("c", "out", None)]


@pytest.mark.parametrize(
    "attributes",
    [
        CHAT,
        {**CHAT, "gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "text"}]}]'},
        {**CHAT, "gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "tool_ca'},
        {**OI_LLM, "llm.output_messages.0.message.content": "__REDACTED__"},
        {**OI_LLM, "llm.output_messages.0.message.role": "assistant"},
    ],
)
def test_a_withheld_reply_is_no_proof_that_no_tool_was_called(project, attributes):
    assert project.findings(rule("forbids", "tool = 't'"), [span(attributes)]) == ["forbids?@1"]


def test_dropped_attributes_are_reported(project):
    report = project.stats([otlp({**FAILED, "droppedAttributesCount": 3})])
    assert "dropped attributes" in report["warnings"][0]["message"]


@pytest.mark.parametrize(("status", "expected"), [(0, [(("a", "pending"),)]), (2, [])])
def test_a_todo_list_counts_unless_its_call_failed(status, expected):
    todos = {"gen_ai.tool.name": "write_todos", "gen_ai.tool.call.arguments": '{"todos": [{"content": "a"}]}'}
    (timeline,) = timelines([span(todos, status={"code": status})])
    assert [event.items for event in timeline.events if isinstance(event, Todos)] == expected


def test_a_structured_answer_is_the_final_text_and_not_a_call(project):
    reply = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "final_result", "arguments": {"n": 1}}]}]
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps(reply)}
    trace = [
        {"trace_id": "t", "span_id": "s", "name": "chat", "start_time": 1, "attributes": attributes, "end_time": 2}
    ]
    assert project.stats(trace)["runs"][0]["tool_calls"] == 0
    assert project.findings(rule("ends"), trace) == []


def test_an_output_that_was_not_recorded_is_not_empty(project):
    attributes = {**TOOL, "gen_ai.tool.call.arguments": "{}"}
    trace = [{"trace_id": "t", "span_id": "s", "name": "t", "start_time": 1, "end_time": 2, "attributes": attributes}]
    assert project.findings(rule("text", "in = 'output'\nforbid = 'x'"), trace) == ["text?@1"]
    assert project.findings(rule("text", "in = 'args'\nforbid = 'x'"), trace) == []
