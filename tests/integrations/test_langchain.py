# ruff: noqa: E402
import asyncio
import json

import pytest

from outside.programs import needs_module

needs_module("langchain")
needs_module("fastmcp")

from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    after_model,
    before_agent,
    before_model,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.mcp import MCPAdapter
from langchain.tools import ToolRuntime
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import InjectedToolCallId, StructuredTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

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
    found,
    get,
    listed,
    refund,
)
from tracecheck.integrations.langchain import GuardMiddleware

USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}


class Scripted(BaseChatModel):
    shop: Shop
    _llm_type = "scripted"

    def bind_tools(self, tools, **keys):
        return self

    def _generate(self, messages, *args, **keys):
        step = self.shop.next_step(
            [one.text for one in messages if one.type == "human"], [one.content for one in messages]
        )
        calls = [] if isinstance(step, str) else [{"id": id, "name": name, "args": args} for id, name, args in step]
        message = AIMessage("" if calls else step, tool_calls=calls, usage_metadata=USAGE)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, *args, **keys):
        message = self._generate(messages).generations[0].message
        calls = [call | {"args": json.dumps(call["args"]), "index": n} for n, call in enumerate(message.tool_calls)]
        yield from (ChatGenerationChunk(message=AIMessageChunk(letter)) for letter in message.content)
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=calls, usage_metadata=USAGE))


class LangChainShop(Shop):
    failure = ToolException

    def __init__(self, *args):
        self.saver = InMemorySaver()
        super().__init__(*args)

    def model(self):
        return Scripted(shop=self)

    def tools(self):
        return [StructuredTool.from_function(one, handle_tool_error=True) for one in self.functions()]

    def restart(self, *middleware, tools=(), **keys):
        self.guard = GuardMiddleware(self.rules)
        helper = create_agent(self.model(), self.tools(), middleware=[self.guard])

        @tool
        def delegate(request: str) -> str:
            """Hand a task on."""
            return helper.invoke({"messages": request})["messages"][-1].text

        keys = {"checkpointer": self.saver, "system_prompt": "Be brief."} | keys
        self.agent = create_agent(
            self.model(), [*self.tools(), delegate, *tools], middleware=[*middleware, self.guard], **keys
        )

    def send(self, chat, prompt):
        given = prompt if isinstance(prompt, Command) else {"messages": prompt}
        if self.mode == "sync":
            self.agent.invoke(given, thread(chat))
        elif self.mode == "async":
            asyncio.run(self.agent.ainvoke(given, thread(chat)))
        else:
            assert asyncio.run(listed(self.agent.astream(given, thread(chat), stream_mode="messages")))
        state = self.agent.get_state(thread(chat))
        return PAUSED if state.interrupts else state.values["messages"][-1].text

    async def asend(self, chat, prompt):
        await self.agent.ainvoke({"messages": prompt}, thread(chat))

    def decide(self, chat, approves):
        return self.send(chat, Command(resume={"decisions": [{"type": "approve" if approves else "reject"}]}))

    def report(self, chat):
        return self.guard.report(self.agent.get_state(thread(chat)).values)


def thread(chat):
    return {"configurable": {"thread_id": chat}}


class TestLangChain(Contract):
    Shop = LangChainShop
    heading = "LangChain"


def test_without_a_checkpointer_the_messages_decide_and_ask_is_refused():
    shop = LangChainShop(ONE_REFUND + rule("forbids", "tool = 'save'\nlive = 'ask'"))
    shop.restart(checkpointer=None)
    shop.scripts = {
        "Hi.": [SAVE, "Hello."],
        "A.": [refund(1), "Done."],
        "B.": [refund(2), "Done."],
        "C.": [refund(3), "Done."],
    }
    start = shop.agent.invoke({"messages": "Hi."}, thread("a"))["messages"]
    assert "ask the user to do it" in shop.requests[1]
    shop.agent.invoke({"messages": [*start, "A."]})
    second = shop.agent.invoke({"messages": [*start, "B."]})["messages"]
    shop.agent.invoke({"messages": [*second, "C."]})
    assert shop.ran == ["refund 1", "refund 2"]


def test_what_a_summary_replaced_still_counts():
    shop = LangChainShop(ONE_REFUND)
    shop.restart(
        SummarizationMiddleware(FakeListChatModel(responses=["Gist."]), trigger=("messages", 5), keep=("messages", 2))
    )
    shop.say("Go.", refund(1), "Done.")
    shop.scripts["Again."] = [refund(2), "Done."]
    shop.next_step = lambda prompts, request, step=shop.next_step: step(["Again."], request)
    shop.send("a", "Again.")
    assert "Gist." in shop.requests[2]
    assert "refunded" not in shop.requests[2]
    assert shop.ran == ["refund 1"]


def test_an_exception_is_raised_on_and_each_retry_is_judged():
    shop = LangChainShop(rule("count", "tool = 'get_order'\nmax = 2"))
    shop.failure = ValueError
    with pytest.raises(ValueError, match="no such order"):
        shop.say("Go.", get(0))
    shop.restart(ToolRetryMiddleware(max_retries=5, initial_delay=0))
    shop.ran.clear()
    shop.say("Go.", get(0), "Done.", chat="b")
    assert shop.ran == ["get 0", "get 0"]


@pytest.mark.parametrize(
    ("decision", "ran"),
    [
        ({"type": "reject"}, ["refund 2"]),
        ({"type": "edit", "edited_action": {"name": "refund", "args": {"order": 13}}}, ["refund 2"]),
        ({"type": "edit", "edited_action": {"name": "refund", "args": {"order": 5}}}, ["refund 5"]),
    ],
)
def test_a_call_is_judged_as_the_person_left_it(decision, ran):
    shop = LangChainShop(ONE_REFUND + rule("forbids", "where.order = 13"))
    shop.restart(HumanInTheLoopMiddleware({"refund": True}))
    assert shop.say("Go.", refund(1), refund(2), "Done.") == PAUSED
    shop.send("a", Command(resume={"decisions": [decision]}))
    assert shop.decide("a", True) == "Done."
    assert shop.ran == ran


def test_a_tool_that_interrupts_after_an_approval_is_one_call():
    @tool
    def pay() -> str:
        """Pay."""
        shop.ran.append(interrupt("Which card?"))
        return "paid"

    shop = LangChainShop(
        rule("forbids", "tool = 'pay'\nlive = 'ask'") + rule("count", "id = 'once'\ntool = 'pay'\nmax = 1")
    )
    shop.restart(tools=[pay])
    shop.say("Go.", [("pay", {})], "Done.")
    assert (
        "forbidden call: pay"
        in shop.agent.get_state(thread("a")).interrupts[0].value["action_requests"][0]["description"]
    )
    assert shop.decide("a", True) == PAUSED
    assert shop.send("a", Command(resume="Visa")) == "Done."
    assert shop.ran == ["Visa"]
    assert "once" not in found(shop.report("a"))


def test_a_subagent_can_ask():
    shop = LangChainShop(ASKS)
    shop.scripts["Help."] = [refund(), "Helped."]
    assert shop.say("Go.", [("delegate", {"request": "Help."})], "Done.") == PAUSED
    assert shop.decide("a", True) == "Done."
    assert shop.ran == ["refund 7"]


def test_a_structured_answer_is_a_stop_and_no_call():
    class Verdict(BaseModel):
        good: bool

    shop = LangChainShop(SAVES + rule("allows", "tools = ['save']") + rule("ends"))
    shop.restart(response_format=ToolStrategy(Verdict))
    shop.say("Go.", [("Verdict", {"good": False})], SAVE, [("Verdict", {"good": True})])
    assert shop.agent.get_state(thread("a")).values["structured_response"] in (Verdict(good=True), {"good": True})
    assert found(shop.report("a")) == []


def test_agents_of_one_graph_share_the_conversation_across_a_handoff():
    @tool
    def transfer(call_id: Annotated[str, InjectedToolCallId], runtime: ToolRuntime) -> Command:
        """Hand over to billing."""
        messages = [*runtime.state["messages"], ToolMessage("Handed over.", tool_call_id=call_id)]
        return Command(goto="billing", graph=Command.PARENT, update={"messages": messages})

    shop = LangChainShop(ORDER + ONE_REFUND)
    graph = StateGraph(MessagesState).add_edge(START, "desk")
    graph.add_node("desk", create_agent(shop.model(), [*shop.tools(), transfer], middleware=[shop.guard]))
    graph.add_node("billing", create_agent(shop.model(), shop.tools(), middleware=[shop.guard]))
    shop.scripts["Go."] = [get(), [("transfer", {})], refund(1), refund(2), "Done."]
    assert found(shop.guard.report(graph.compile().invoke({"messages": "Go."}))) == []
    assert shop.ran == ["get 7", "refund 1"]


def test_a_hosted_tool_is_warned_of_and_its_calls_are_reported():
    shop = LangChainShop(rule("forbids", "id = 'offline'\ntool = 'web_search'"))
    shop.restart(tools=[{"type": "web_search"}])
    with pytest.warns(RuntimeWarning, match="cannot refuse a call of web_search"):
        shop.say("Go.", "Done.")
    searched = AIMessage(content_blocks=[{"type": "server_tool_call", "id": "s", "name": "web_search", "args": {}}])
    with pytest.warns(RuntimeWarning, match="web_search"):
        assert found(shop.guard.report({"messages": [searched]})) == ["offline"]


def test_mcp_tools():
    async def run():
        async with MCPAdapter({"mcpServers": {"shop": MCP_SERVER}}) as adapter:
            agent = create_agent(shop.model(), await adapter.list_tools(), middleware=[shop.guard])
            await agent.ainvoke({"messages": "Go."})

    shop = LangChainShop(ORDER)
    shop.scripts["Go."] = list(MCP_SCRIPT)
    asyncio.run(run())
    check_mcp_refunds(shop)


@before_agent(can_jump_to=["end"])
def blocks_the_prompt(state, runtime):
    return {"messages": [AIMessage("Blocked.")], "jump_to": "end"}


@before_model(can_jump_to=["end"])
def allows_one_request(state, runtime):
    return {"jump_to": "end"} if len(state["messages"]) > 1 else None


@pytest.mark.parametrize(
    ("middleware", "requests"),
    [
        (blocks_the_prompt, 0),
        (allows_one_request, 1),
        (ModelCallLimitMiddleware(run_limit=1), 1),
        (ModelRetryMiddleware(max_retries=0), 2),
    ],
)
def test_a_run_that_other_middleware_ends_stays_ended(middleware, requests):
    shop = LangChainShop(ORDER + SAVES)
    shop.restart(middleware)
    shop.scripts["Go."] = [refund()]  # a second request raises
    with pytest.warns(RuntimeWarning, match="cannot be sent back to work here.\nmust-save"):
        shop.agent.invoke({"messages": "Go."}, thread("a") | {"recursion_limit": 30})
    assert len(shop.requests) == requests


def test_a_refusal_is_not_returned_directly():
    shop = LangChainShop(ORDER)
    direct = [StructuredTool.from_function(one, return_direct=one.__name__ == "refund") for one in shop.functions()]
    shop.tools = lambda: direct
    shop.restart()
    assert shop.say("Go.", refund(1), refund(2), get(), refund(3)) == "refunded"
    assert shop.ran == ["get 7", "refund 3"]


def test_a_call_that_other_middleware_drops_uses_up_no_count():
    @after_model
    def keeps_the_first(state, runtime):
        message = state["messages"][-1]
        return {"messages": [message.model_copy(update={"tool_calls": message.tool_calls[:1]})]}

    shop = LangChainShop(ONE_REFUND)
    shop.restart(keeps_the_first)
    shop.say("Go.", SAVE + refund(1), refund(2), "Done.")
    assert shop.ran == ["save", "refund 2"]


@pytest.mark.parametrize(("text", "ran"), [("Error: gone", []), ("Paid.", ["refund 7"])])
def test_a_result_may_be_a_dict_in_a_command(text, ran):
    @tool
    def look(call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Look."""
        return Command(update={"messages": [{"role": "tool", "content": text, "tool_call_id": call_id}]})

    shop = LangChainShop(rule("order", "before = 'look'\nafter = 'refund'"))
    shop.restart(tools=[look])
    shop.say("Go.", [("look", {})], refund(), "Done.")
    assert shop.ran == ran
