# ruff: noqa: E402
import asyncio
import json

import pytest

from outside.programs import needs_module

needs_module("pydantic_ai")
needs_module("fastmcp")

from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, RequestUsage, Tool, models
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, NativeTool, ProcessHistory
from pydantic_ai.mcp import MCPToolset, StdioTransport
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, NativeToolCallPart, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.native_tools import WebSearchTool

import tracecheck
from helpers import rule
from integrations.contract import (
    ASKS,
    MCP_SCRIPT,
    MCP_SERVER,
    ONE_REFUND,
    ORDER,
    PAUSED,
    SAVE,
    SAVES,
    Contract,
    Shop,
    check_mcp_refunds,
    delegate,
    found,
    get,
    listed,
    refund,
)
from tracecheck.integrations.pydantic_ai import GuardCapability

models.ALLOW_MODEL_REQUESTS = False


class PydanticShop(Shop):
    failure = ModelRetry

    def __init__(self, *args):
        self.stored, self.waiting = {}, {}
        super().__init__(*args)

    def model(self):
        def step(messages):
            parts = [part for message in messages for part in message.parts]
            prompts = [part.content for part in parts if part.part_kind == "user-prompt"]
            return self.next_step(prompts, [getattr(part, "content", "") for part in parts])

        def respond(messages, info):
            one = step(messages)
            parts = (
                [TextPart(one)] if isinstance(one, str) else [ToolCallPart(name, args, id) for id, name, args in one]
            )
            return ModelResponse(parts, usage=RequestUsage(input_tokens=100, output_tokens=10))

        async def stream(messages, info):
            one = step(messages)
            if isinstance(one, str):
                yield one
            else:
                yield {
                    n: DeltaToolCall(name, json.dumps(args), tool_call_id=id) for n, (id, name, args) in enumerate(one)
                }

        return FunctionModel(respond, stream_function=stream)

    def tools(self):
        return self.functions()

    def restart(self, *capabilities, **keys):
        self.guard = GuardCapability(self.rules)
        helper = Agent(self.model(), tools=self.tools(), capabilities=[self.guard])

        async def delegate(request: str) -> str:
            return (await helper.run(request)).output

        keys = {"tools": [*self.tools(), delegate], "output_type": [str, DeferredToolRequests]} | keys
        self.agent = Agent(self.model(), instructions="Be brief.", capabilities=[self.guard, *capabilities], **keys)

    def messages(self, chat):
        return ModelMessagesTypeAdapter.validate_json(self.stored.get(chat, "[]"))

    def send(self, chat, prompt, **keys):
        if self.mode == "sync":
            return self.keep(chat, self.agent.run_sync(prompt, message_history=self.messages(chat), **keys))
        return asyncio.run(self.asend(chat, prompt, **keys))

    async def asend(self, chat, prompt, **keys):
        if self.mode == "async":
            return self.keep(chat, await self.agent.run(prompt, message_history=self.messages(chat), **keys))
        async with self.agent.run_stream_events(prompt, message_history=self.messages(chat), **keys) as events:
            return self.keep(chat, (await listed(events))[-1].result)

    def keep(self, chat, result):
        self.stored[chat], self.waiting[chat] = result.all_messages_json(), result.output
        return PAUSED if isinstance(result.output, DeferredToolRequests) else result.output

    def decide(self, chat, approves):
        approvals = {call.tool_call_id: approves for call in self.waiting[chat].approvals}
        return self.send(chat, None, deferred_tool_results=DeferredToolResults(approvals=approvals))

    def report(self, chat):
        return self.guard.report(self.messages(chat))


class TestPydanticAi(Contract):
    Shop = PydanticShop
    heading = "pydantic-ai"


def test_two_runs_from_one_history_do_not_see_each_other():
    shop = PydanticShop(ORDER + ONE_REFUND)
    shop.say("Look.", get(), "Done.")
    shop.stored["b"] = shop.stored["a"]
    shop.say("A.", refund(1), "Done.")
    shop.say("B.", refund(2), refund(3), "Done.", chat="b")
    assert shop.ran == ["get 7", "refund 1", "refund 2"]


def test_what_was_trimmed_from_the_history_still_counts():
    shop = PydanticShop(ONE_REFUND)
    shop.say("Go.", refund(1), "Done.")
    shop.stored["a"] = ModelMessagesTypeAdapter.dump_json(shop.messages("a")[-1:])
    shop.say("Again.", refund(2), "Done.")
    assert shop.ran == ["refund 1"]


def test_what_a_history_processor_hides_from_the_model_still_counts():
    shop = PydanticShop(ONE_REFUND)
    shop.say("Go.", refund(1), "Done.")
    shop.restart(ProcessHistory(lambda messages: messages[4:] if len(messages) > 4 else messages))
    shop.say("Again.", refund(2), "Done.")
    assert "refunded" not in shop.requests[2]
    assert shop.ran == ["refund 1"]


def test_ask_goes_by_what_the_run_can_do():
    shop = PydanticShop(ASKS)
    shop.restart(output_type=str)
    shop.say("Go.", refund(1), "Done.")
    assert "ask the user to do it" in shop.requests[1]
    shop.scripts["Again."] = [refund(2)]
    assert shop.send("b", "Again.", output_type=[str, DeferredToolRequests]) == PAUSED
    assert "big-refund" in shop.waiting["b"].metadata["call_2"]["tracecheck"]
    shop.restart(
        HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True)), output_type=str
    )
    shop.say("Now.", refund(3), "Done.", chat="c")
    assert shop.ran == ["refund 3"]


def test_an_approval_that_the_tool_asks_for_overrides_no_rule():
    shop = PydanticShop(ORDER)
    shop.restart(tools=[Tool(one, requires_approval=True) for one in shop.functions()])
    assert shop.say("Go.", refund(), "Done.") == PAUSED
    assert shop.decide("a", True) == "Done."
    assert shop.ran == []


def test_run_stream_refuses_calls_and_warns_of_a_stop_that_it_cannot():
    async def run():
        async with shop.agent.run_stream("Go.") as result:
            return await result.get_output(), shop.guard.report(result)

    shop = PydanticShop(ORDER + SAVES)
    shop.scripts["Go."] = [refund(), "Done."]
    with pytest.warns(RuntimeWarning, match="cannot be sent back to work here.\nmust-save"):
        answer, report = asyncio.run(run())
    assert (answer, found(report), shop.ran) == ("Done.", ["must-save"], [])


def test_a_structured_answer_is_a_stop_and_no_call():
    class Verdict(BaseModel):
        good: bool

    shop = PydanticShop(SAVES + rule("allows", "tools = ['save']") + rule("ends"))
    shop.restart(output_type=Verdict)
    assert shop.say("Go.", [("final_result", {"good": False})], SAVE, [("final_result", {"good": True})]).good
    shop.say("Sure?", [("final_result", {"good": True})])
    for _ in range(2):
        assert found(shop.report("a")) == []
        assert [text for kind, text in TestPydanticAi().journal(shop) if kind == "user"] == ["Go.", "Sure?"]
        shop.restart()


def test_an_exception_is_raised_on():
    shop = PydanticShop(ORDER)
    shop.failure = KeyError
    with pytest.raises(KeyError):
        shop.say("Go.", get(0))


def test_mcp_tools():
    shop = PydanticShop(ORDER)
    shop.restart(tools=[], toolsets=[MCPToolset(StdioTransport(**MCP_SERVER, keep_alive=False))])
    shop.say("Go.", *MCP_SCRIPT)
    check_mcp_refunds(shop)


def test_a_hosted_tool_is_warned_of_and_its_calls_are_reported():
    shop = PydanticShop(rule("forbids", "id = 'offline'\ntool = 'web_search'"))
    shop.restart(NativeTool(WebSearchTool()))
    with pytest.warns(RuntimeWarning, match="cannot refuse a call of web_search"):
        shop.say("Go.", "Done.")
    with pytest.warns(RuntimeWarning, match="web_search"):
        assert found(shop.guard.report([ModelResponse([NativeToolCallPart("web_search", {})])])) == ["offline"]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_run_whose_nodes_are_streamed_has_its_history(restarts):
    async def run():
        async with shop.agent.iter("Again.", message_history=shop.messages("a")) as nodes:
            async for node in nodes:
                if Agent.is_model_request_node(node) or Agent.is_call_tools_node(node):
                    async with node.stream(nodes.ctx) as events:
                        await listed(events)
            return shop.keep("a", nodes.result)

    shop = PydanticShop(ONE_REFUND + rule("requires", "tool = 'get_order'"))
    with pytest.warns(RuntimeWarning):
        shop.say("Go.", refund(1), *["No."] * 4)
    if restarts:
        shop.restart()
    shop.scripts["Again."] = [refund(2), "Too soon.", get(), "Done."]
    assert asyncio.run(run()) == "Done."
    assert shop.ran == ["refund 1", "get 7"]
    assert [text for kind, text in TestPydanticAi().journal(shop) if kind == "user"] == ["Go.", "Again."]


def test_a_conversation_is_remembered_after_run_stream():
    async def run():
        async with shop.agent.run_stream("Go.") as result:
            await result.get_output()
            shop.stored["a"] = result.all_messages_json()

    shop = PydanticShop(ONE_REFUND)
    shop.scripts = {"Go.": [delegate("Help."), "Done."], "Help.": [refund(1), "Helped."]}
    asyncio.run(run())
    shop.say("Again.", refund(2), "Done.")
    assert shop.ran == ["refund 1"]
    assert TestPydanticAi().journal(shop).count(("model", "Done.")) == 2


def test_a_prompt_that_comes_with_an_approval_is_the_persons():
    shop = PydanticShop(ASKS)
    shop.say("Go.", refund())
    shop.scripts["And more."] = [SAVE, "Done."]
    shop.send("a", "And more.", deferred_tool_results=DeferredToolResults(approvals={"call_1": True}))
    assert [text for kind, text in TestPydanticAi().journal(shop) if kind == "user"] == ["Go.", "And more."]


@pytest.mark.parametrize(("first", "second"), [(ONE_REFUND, ORDER), (ORDER, ONE_REFUND)])
def test_a_call_that_another_guard_refused_uses_up_no_count(first, second):
    shop = PydanticShop(first)
    shop.restart(GuardCapability(tracecheck.parse_rules(second)))
    shop.say("Go.", refund(1), get(), refund(2), refund(3), "Done.")
    assert shop.ran == ["get 7", "refund 2"]


def test_a_prompt_that_another_capability_blocks_stays_blocked():
    class Blocks(AbstractCapability):
        async def wrap_model_request(self, ctx, *, request_context, handler):
            return await handler(request_context) if ctx.run_step > 1 else ModelResponse([TextPart("Blocked.")])

    shop = PydanticShop(SAVES)
    shop.restart(Blocks())
    with pytest.warns(RuntimeWarning, match="cannot be sent back to work here.\nmust-save"):
        assert shop.say("Go.") == "Blocked."


def test_a_response_that_another_capability_replaces_is_still_the_models():
    class Rewrites(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            return ModelResponse(response.parts)

    shop = PydanticShop(ONE_REFUND + SAVES)
    shop.restart(Rewrites())
    shop.scripts["Help."] = [refund(1), "Helped."]
    shop.say("Go.", delegate("Help."), "Too soon.", SAVE, "Done.")
    shop.say("Again.", refund(2), "Done.")
    assert shop.ran == ["refund 1", "save"]
