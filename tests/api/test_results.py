"""Stand-ins for what frameworks return. integrations/test_results.py has the real objects of four of them."""

import json
from dataclasses import dataclass
from types import SimpleNamespace as Object
from typing import Any

import pytest

import tracecheck as api
from helpers import ROOT, rule

SAMPLES = ROOT / "tests/formats/samples"
PUSH = {"command": "git push --force"}
RULES = api.parse_rules(rule("forbids", "where = { command = 'git push --force' }"))


def sample(name):
    return list(map(json.loads, (SAMPLES / name).read_text().splitlines()))


def verdicts(given, rules=RULES):
    report = api.check_messages(rules, given)
    assert report.errors == []
    return [finding.verdict for finding in report.findings]


class Dumps:
    """Like an MLflow trace, it can also be iterated over."""

    def __init__(self, fields):
        self._fields = fields

    def to_dict(self):
        return self._fields

    def __iter__(self):
        return iter(self._fields.items())


def named(name, **fields):
    return type(name, (Object,), {})(**fields)


def smolagents_memory():
    return Object(system_prompt={"system_prompt": "Hi."}, steps=sample("smolagents.jsonl"), get_succinct_steps=None)


RESULTS = {
    "pydantic-ai": lambda: Object(all_messages=lambda: sample("pydantic-ai.jsonl"), new_messages=None),
    "an early Agents SDK": lambda: Object(to_input_list=lambda: sample("openai-responses.jsonl"), new_items=[]),
    "AutoGen": lambda: Object(messages=map(Dumps, sample("autogen.jsonl")), stop_reason=None),
    "smolagents": lambda: Object(output="", steps=sample("smolagents.jsonl"), token_usage=None, state="success"),
    "a smolagents agent": lambda: Object(write_memory_to_messages=None, memory=smolagents_memory()),
    "Strands": lambda: Object(messages=sample("openai-chat.jsonl"), tool_names=[], system_prompt=None),
    "a memory": lambda: Object(get_all=lambda: sample("openai-chat.jsonl"), put_messages=None),
    "a chat": lambda: Object(get_history=lambda: sample("openai-chat.jsonl"), send_message=None),
    "to_dict": lambda: Dumps({"events": sample("adk.jsonl")}),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_result_and_a_list_of_them(make):
    assert verdicts(make()) == ["fail"]
    assert verdicts([make(), make()]) == ["fail", "fail"]


def test_finished_spans():
    spans = [
        Object(to_json=lambda one=one: json.dumps(one), get_span_context=None) for one in sample("otel-genai.jsonl")
    ]
    assert verdicts(spans) == verdicts(Object(get_finished_spans=lambda: tuple(spans))) == ["fail"]


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (named("AgentResult", message={}, metrics=None, stop_reason="end_turn"), "AgentResult .* agent.messages"),
        ([Object(response="Done.", source_nodes=[])], "give the agent's memory"),
        (Object(automatic_function_calling_history=None, function_calls=None), "give the chat"),
        (Object(to_input_list=list, new_items=[], is_complete=False), "still going on"),
        (Object(get_outputs=list, get_request_info_events=list), "each agent's session"),
        ([named("AgentStream", response="Do", tool_calls=[], current_agent_name="a")], "all its stream_events"),
        ("Done.", "give the agent"),
    ],
)
def test_what_keeps_its_calls_elsewhere_is_refused(given, advice):
    with pytest.raises(TypeError, match=advice):
        api.check_messages(RULES, given)


def test_what_is_not_over_yet_is_refused():
    async def stream():
        yield {}

    with pytest.raises(TypeError, match="collect this stream"):
        api.check_messages(RULES, stream())


def test_the_fixture_does_not_take_an_answer_for_a_path(tracecheck):
    with pytest.raises(TypeError, match="give the agent"):
        tracecheck(RULES, type("AgentText", (str,), {"to_raw": None})("traces"))


def test_an_output_may_be_of_any_make():
    @dataclass
    class Output:
        tool_call_id: str
        content: Any
        role: str = "tool"

    call = {"role": "assistant", "tool_calls": [{"id": "c", "name": "sh", "args": PUSH}]}
    assert verdicts([call, Output("c", {(1, 2): object()})]) == ["fail"]
    assert verdicts({"messages": [call], "client": object()}) == ["fail"]


def chunk(finish_reason=None, **delta):
    return {"object": "chat.completion.chunk", "choices": [{"delta": delta, "finish_reason": finish_reason}]}


def test_chunks_of_chat_completions_add_up():
    text = json.dumps(PUSH)
    pieces = [{"id": "c", "function": {"name": "sh", "arguments": text[:16]}}, {"function": {"arguments": text[16:]}}]
    calls = [*(chunk(tool_calls=[{"index": 0, **piece}]) for piece in pieces), chunk("tool_calls")]
    assert verdicts(iter(calls)) == ["fail"]
    trace = [*calls, {"role": "tool", "tool_call_id": "c", "content": "ok"}, chunk(content="Do"), chunk(content="ne.")]
    ends = api.parse_rules(rule("ends") + rule("text", "in = ['final']\nrequire = '^Done.$'"))
    assert (verdicts([*trace, chunk("stop")], ends), verdicts(trace, ends)) == ([], ["fail"])


def test_a_completion_may_stand_in_a_conversation():
    message = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "sh", "arguments": "{}"}}]}
    completion = Object(object="chat.completion", choices=[Object(message=message, finish_reason="tool_calls")])
    trace = [completion, {"role": "tool", "tool_call_id": "c", "content": "ok"}]
    assert verdicts(trace, api.parse_rules(rule("requires", "tool = 'sh'"))) == []


def test_anthropics_events_add_up():
    text = json.dumps(PUSH)
    block = {"type": "tool_use", "id": "c", "name": "sh", "input": {}}
    events = [
        Object(type="message_start", message={"type": "message", "role": "assistant", "usage": {}}),
        Object(type="content_block_start", index=0, content_block=block),
        *(Object(type="content_block_delta", index=0, delta={"partial_json": one}) for one in (text[:16], text[16:])),
        Object(type="message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 1}),
    ]
    assert verdicts(events) == ["fail"]


def test_llamaindex_flags_a_failure_and_says_what_its_result_lacks():
    call = {"tool_id": "c", "tool_name": "sh", "tool_kwargs": PUSH}
    failed = named("ToolCallResult", **call, tool_output=Object(is_error=True, content="no"))
    said = {"response": Object(content="Done."), "raw": None, "current_agent_name": "a"}
    result = named("AgentOutput", **said, tool_calls=[failed])
    asked = named("AgentInput", input=[Object(role=Object(value="user"), content="Go.")], current_agent_name="a")
    rules = api.parse_rules(rule("requires", "tool = 'sh'") + rule("max_steps", "model_calls = 5"))
    assert sorted(verdicts(result, rules)) == ["abstain", "fail"]
    assert verdicts([asked, named("ToolCall", **call), failed, result], rules) == ["fail"]


def test_strands_events_hold_its_messages():
    messages = [{"message": one} for one in sample("openai-chat.jsonl")]
    assert verdicts([{"init_event_loop": True}, {"data": "Re", "agent": object()}, *messages]) == ["fail"]


@pytest.mark.parametrize("name", ["pydantic-ai", "adk", "autogen", "smolagents"])
def test_a_live_checker_tells_a_call_of_the_main_agent_at_once(name):
    checker = api.Checker(api.parse_rules(rule("forbids", "agent = 'main'\nargs_match = 'force'")))
    steps = sample(f"{name}.jsonl")
    assert [len(checker.feed(Dumps(step))) for step in steps] == ["force" in json.dumps(step) for step in steps]


def test_a_strands_agent_that_dropped_messages_has_a_gap():
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "Done."}]
    manager = Object(removed_message_count=4)
    agent = Object(messages=messages, tool_names=[], system_prompt=None, conversation_manager=manager)
    assert verdicts(agent) == ["abstain"]


def test_llamaindex_streams_of_two_turns_have_both_prompts():
    def turn(*history):
        messages = [Object(role=Object(value=role), content=text) for role, text in history]
        answer = {"response": Object(content="Done."), "raw": None, "tool_calls": ["the last lists all"]}
        return [
            named("AgentInput", input=messages, current_agent_name="a"),
            named("AgentOutput", **answer, current_agent_name="a"),
        ]

    events = [*turn(("user", "Go.")), *turn(("user", "Go."), ("assistant", "Done."), ("user", "Again."))]
    assert verdicts(events, api.parse_rules(rule("text", "in = ['user']\nforbid = 'Go|Again'"))) == ["fail", "fail"]


def test_an_object_that_will_not_dump_itself_is_refused():
    class Event:
        def to_dict(self):
            raise ValueError("not this kind")

    with pytest.raises(TypeError, match="not this kind"):
        api.check_messages(RULES, [Event()])
