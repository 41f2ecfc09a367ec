# ruff: noqa: E402
"""What four real frameworks return, given to `check_messages` as it is."""

import asyncio
import json

import pytest

from outside.programs import needs_module

for name in ("agents", "google.adk", "langchain", "pydantic_ai"):
    needs_module(name)

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from google import adk
from google.adk.models import BaseLlm, LlmResponse
from google.adk.sessions import InMemorySessionService
from google.genai import types
from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tracers.context import collect_runs
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

import tracecheck
from helpers import rule

ASK, DONE, ARGS = "Refund order 7.", "Refunded.", {"order": 7}
RULES = tracecheck.parse_rules(
    rule("forbids", "tool = 'refund'\nwhere = { order = 7 }")
    + rule("forbids", "id = 'never-called'\ntool = 'wipe'")
    + rule("count", "tool = 'refund'\nok = true\nmin = 1\nmax = 1")
    + rule("max_steps", "model_calls = 2")
    + rule("ends")
)
TOKENS = tracecheck.parse_rules(rule("max_steps", "tokens = 220") + rule("max_steps", "id = 'less'\ntokens = 219"))


def refund(order: int) -> str:
    """Refund an order."""
    return "done"


def verdicts(rules, given):
    report = tracecheck.check_messages(rules, given)
    assert report.errors == []
    return [(finding.id, finding.verdict) for finding in report.findings]


def assert_read(*given, with_tokens=True):
    for one in given:
        assert verdicts(RULES, one) == [("forbids", "fail")]
        assert not with_tokens or verdicts(TOKENS, one) == [("less", "fail")]


async def listed(stream):
    return [event async for event in stream]


def pydantic_agent(**keys):
    def respond(messages, info):
        part = pydantic_ai.TextPart(DONE) if len(messages) > 1 else pydantic_ai.ToolCallPart("refund", ARGS)
        return pydantic_ai.ModelResponse([part], usage=pydantic_ai.RequestUsage(input_tokens=100, output_tokens=10))

    async def stream(messages, info):
        yield DONE if len(messages) > 1 else {0: DeltaToolCall("refund", json.dumps(ARGS))}

    return pydantic_ai.Agent(FunctionModel(respond, stream_function=stream), tools=[refund], **keys)


@pytest.mark.filterwarnings("error:.*usage.* is a property")
def test_pydantic_ai():
    result, other = (asyncio.run(pydantic_agent().run(ASK)) for _ in range(2))
    assert_read(result, result.all_messages(), [result])
    assert verdicts(RULES, [result, other]) == [("forbids", "fail")] * 2


def test_pydantic_ais_events():
    async def events():
        async with pydantic_agent().run_stream_events(ASK) as stream:
            return await listed(stream)

    streamed = asyncio.run(events())
    assert_read(streamed, with_tokens=False)
    with pytest.raises(TypeError, match="lack the run's result"):
        tracecheck.check_messages(RULES, streamed[:-1])


def test_finished_spans(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED")
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    settings = pydantic_ai.InstrumentationSettings(tracer_provider=provider)
    asyncio.run(pydantic_agent(capabilities=[Instrumentation(settings)]).run(ASK))
    assert_read(exporter, exporter.get_finished_spans())


def sdk_agent(tool, name="refund", args=ARGS):
    usage = agents.Usage(requests=1, input_tokens=100, output_tokens=10, total_tokens=110)
    outputs = function_call(name, args, call_id=f"call-{name}"), assistant_message(DONE)
    model = ScriptedModel([ModelStep(output=[output], usage=usage) for output in outputs])
    return agents.Agent("shop", model=model, tools=[tool])


def sdk_run(*args, **keys):
    return asyncio.run(agents.Runner.run(*args, run_config=agents.RunConfig(tracing_disabled=True), **keys))


def test_the_agents_sdk():
    result = sdk_run(sdk_agent(agents.function_tool(refund)), ASK, context=object())
    assert_read(result, result.to_state())
    assert_read(result.new_items, result.to_input_list(), with_tokens=False)
    with pytest.raises(TypeError, match="give the run's result"):
        tracecheck.check_messages(RULES, result.raw_responses)


def test_the_agents_sdks_stream():
    async def stream():
        config = agents.RunConfig(tracing_disabled=True)
        result = agents.Runner.run_streamed(sdk_agent(agents.function_tool(refund)), ASK, run_config=config)
        with pytest.raises(TypeError, match="still going on"):
            tracecheck.check_messages(RULES, result)
        return result, await listed(result.stream_events())

    result, events = asyncio.run(stream())
    assert_read(result)
    assert_read(events, with_tokens=False)


def test_a_call_that_a_person_rejected_did_not_succeed():
    agent = sdk_agent(agents.function_tool(refund, needs_approval=True))
    paused = sdk_run(agent, ASK)
    state = paused.to_state()
    state.reject(paused.interruptions[0])
    rules = tracecheck.parse_rules(rule("requires", "tool = 'refund'"))
    assert verdicts(rules, sdk_run(agent, state)) == [("requires", "fail")]


def test_an_agent_that_ran_as_a_tool_is_a_gap():
    clerk = sdk_agent(agents.function_tool(refund)).as_tool("clerk", "Refunds.")
    result = sdk_run(sdk_agent(clerk, "clerk", {"input": ASK}), ASK)
    assert verdicts(tracecheck.parse_rules(rule("forbids", "tool = 'refund'")), result) == [("forbids", "abstain")]


class Gemini(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        call = types.Part.from_function_call(name="refund", args=ARGS)
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=100, candidates_token_count=10)
        yield LlmResponse(
            content=types.ModelContent(DONE if len(llm_request.contents) > 1 else [call]), usage_metadata=usage
        )


def test_adk():
    sessions, ids = InMemorySessionService(), {"user_id": "ann", "session_id": "s"}
    agent = adk.Agent(name="shop", model=Gemini(model="scripted"), tools=[refund])
    runner = adk.Runner(app_name="shop", agent=agent, session_service=sessions, auto_create_session=True)
    stream = runner.run_async(**ids, new_message=types.UserContent(ASK))
    with pytest.raises(TypeError, match="collect this stream"):
        tracecheck.check_messages(RULES, stream)
    events = asyncio.run(listed(stream))
    session = asyncio.run(sessions.get_session(app_name="shop", **ids))
    assert_read(events, session, session.events, [session])


class Chat(FakeMessagesListChatModel):
    def bind_tools(self, tools, **keys):
        return self


INPUT = {"messages": [{"role": "user", "content": ASK}]}


def graph(**keys):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    call = AIMessage("", tool_calls=[{"name": "refund", "args": ARGS, "id": "c"}], usage_metadata=usage)
    return create_agent(Chat(responses=[call, AIMessage(DONE, usage_metadata=usage)]), [refund], **keys)


def test_langgraph():
    config = {"configurable": {"thread_id": "t"}}
    state = (agent := graph(checkpointer=InMemorySaver())).invoke(INPUT, config)
    assert_read(state, state["messages"], agent.get_state(config), graph().invoke(INPUT, version="v2"))
    assert_read(list(agent.get_state_history(config)), state | {"client": object()})


@pytest.mark.parametrize("mode", ["updates", "values", "messages", ["updates", "values"]])
def test_langgraphs_streams(mode):
    assert verdicts(RULES, graph().stream(INPUT, stream_mode=mode)) == [("forbids", "fail")]


def test_langgraphs_events():
    events = asyncio.run(listed(graph().astream_events(INPUT)))
    assert_read(events)
    with pytest.raises(TypeError, match="no final state"):
        tracecheck.check_messages(RULES, events[:-1])


def test_gemini_chunks():
    def chunk(part, stop=None, history=()):
        candidate = types.Candidate(content=types.ModelContent([part]), finish_reason=stop)
        return types.GenerateContentResponse(candidates=[candidate], automatic_function_calling_history=history)

    call = types.Part.from_function_call(name="refund", args=ARGS)
    answer = types.Part.from_function_response(name="refund", response={"result": "done"})
    history = [types.UserContent(ASK), types.ModelContent([call]), types.UserContent([answer])]
    chunks = [chunk(call, "STOP"), chunk("Refun", None, history), chunk("ded.", "STOP", history)]
    assert_read(chunks, chunk(DONE, "STOP", history), with_tokens=False)
    whole_word = tracecheck.parse_rules(rule("text", "in = ['final']\nrequire = 'Refunded'"))
    assert verdicts(whole_word, chunks) == []
    with pytest.raises(TypeError, match="give the chat"):
        tracecheck.check_messages(RULES, chunk(DONE, "STOP", None))


def test_run_trees():
    graph().invoke(INPUT, {"callbacks": [handler := RunCollectorCallbackHandler()]})
    with collect_runs() as collector:
        graph().invoke(INPUT)
    assert_read(handler, handler.traced_runs[0], collector, collector.traced_runs)
