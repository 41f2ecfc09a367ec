# ruff: noqa: E402
import asyncio
from typing import Any

import pytest

from outside.programs import needs_module

needs_module("google.adk")
needs_module("mcp")

from google.adk import Agent, Runner, Workflow
from google.adk.agents import ParallelAgent, RunConfig, SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, FunctionTool, LongRunningFunctionTool, google_search
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters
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
    delegate,
    found,
    get,
    listed,
    refund,
)
from tracecheck.integrations.google_adk import GuardPlugin

USAGE = types.GenerateContentResponseUsageMetadata(prompt_token_count=100, candidates_token_count=10)


class Scripted(BaseLlm):
    """`script` is the one that it follows, whatever the prompt."""

    shop: Any
    script: str = ""

    async def generate_content_async(self, llm_request, stream=False):
        await asyncio.sleep(0)
        parts = [part for content in llm_request.contents for part in content.parts]
        shown = [part.model_dump(exclude_none=True) for part in parts]
        step = self.shop.next_step([self.script] if self.script else [part.text for part in parts], shown)
        if isinstance(step, str):
            parts = [types.Part(text=step)]
        else:
            parts = [types.Part.from_function_call(name=name, args=args) for _, name, args in step]
        if stream:
            yield LlmResponse(content=types.ModelContent(parts), partial=True)
        yield LlmResponse(content=types.ModelContent(parts), usage_metadata=USAGE, finish_reason="STOP")


class AdkShop(Shop):
    failure = ValueError

    def __init__(self, *args):
        self.sessions, self.waiting = InMemorySessionService(), {}
        super().__init__(*args)

    def model(self, script=""):
        return Scripted(model="gemini-2.5-scripted", shop=self, script=script)

    def tools(self):
        return self.functions()

    def agent(self, name, script="", **keys):
        keys = {"tools": self.tools(), "on_tool_error_callback": lambda **_: {"note": "It went wrong."}} | keys
        return Agent(name=name, model=self.model(script), instruction="Be brief.", **keys)

    def restart(self, root=None):
        self.guard = GuardPlugin(self.rules)
        root = root or self.agent("shop", tools=[*self.tools(), AgentTool(self.agent("delegate"))])
        app = App(name="shop", root_agent=root, plugins=[self.guard])
        self.runner = Runner(app=app, session_service=self.sessions, auto_create_session=True)

    def send(self, chat, prompt):
        if self.mode == "sync":
            return self.keep(chat, list(self.runner.run(**self.arguments(chat, prompt))))
        return asyncio.run(self.asend(chat, prompt))

    async def asend(self, chat, prompt):
        return self.keep(chat, await listed(self.runner.run_async(**self.arguments(chat, prompt))))

    def arguments(self, chat, prompt):
        config = RunConfig(streaming_mode=StreamingMode.SSE if self.mode == "stream" else StreamingMode.NONE)
        return {"user_id": "ann", "session_id": chat, "new_message": types.UserContent(prompt), "run_config": config}

    def keep(self, chat, events):
        calls = [call for event in events for call in event.get_function_calls()]
        self.waiting[chat] = [call for call in calls if call.name == "adk_request_confirmation"]
        self.calls = calls
        answers = [event.content.parts[0].text for event in events if event.content and event.is_final_response()]
        return PAUSED if self.waiting[chat] else answers[-1]

    def decide(self, chat, approves):
        return self.send(chat, [answer_to(call, confirmed=approves) for call in self.waiting[chat]])

    def session(self, chat):
        return asyncio.run(self.sessions.get_session(app_name="shop", user_id="ann", session_id=chat))

    def report(self, chat):
        return self.guard.report(self.session(chat))


def answer_to(call, **response):
    return types.Part(function_response=types.FunctionResponse(id=call.id, name=call.name, response=response))


class TestGoogleAdk(Contract):
    Shop = AdkShop
    heading = "Google ADK"


def test_the_model_sees_a_refused_stop_as_a_message_and_not_as_a_call():
    shop = AdkShop(SAVES)
    shop.say("Go.", "Too soon.", SAVE, "Done.")
    assert "{'text': 'Too soon.'}, {'text': 'tracecheck refused" in shop.requests[1].replace('"', "'")
    assert "tracecheck_go_on" not in "".join(shop.requests)


def test_a_session_in_a_database_keeps_the_calls_of_a_subagent():
    shop = AdkShop(ONE_REFUND)
    shop.sessions = SqliteSessionService("sessions.db")
    shop.restart()
    shop.scripts["Help."] = [refund(1), "Helped."]
    shop.say("Go.", delegate("Help."), "Done.")
    shop.say("Again.", refund(2), "Done.")
    assert shop.ran == ["refund 1"]


def test_a_transfer_keeps_the_conversation_and_can_be_refused():
    shop = AdkShop(ONE_REFUND + SAVES + rule("order", "before = 'refund'\nafter = 'transfer_to_agent'"))
    shop.restart(shop.agent("desk", sub_agents=[shop.agent("billing", "Billing.")]))
    transfer = [("transfer_to_agent", {"agent_name": "billing"})]
    shop.scripts["Billing."] = [refund(2), "Too soon.", SAVE, "Done."]
    assert shop.say("Go.", transfer, refund(1), transfer) == "Done."
    assert shop.ran == ["refund 1", "save"]


def test_only_the_last_of_a_sequence_makes_a_stop():
    shop = AdkShop(SAVES)
    shop.restart(SequentialAgent(name="line", sub_agents=[shop.agent("one", "1"), shop.agent("two", "2")]))
    shop.scripts = {"1": ["Mine is done."], "2": ["Too soon.", SAVE, "Done."]}
    assert shop.say("Go.") == "Done."


@pytest.mark.parametrize("kind", ["parallel", "workflow"])
def test_a_stop_that_cannot_be_refused_is_warned_of(kind):
    shop = AdkShop(SAVES + ONE_REFUND)
    one, two = shop.agent("one", "1"), shop.agent("two", "2")
    shop.restart(
        ParallelAgent(name="both", sub_agents=[one, two])
        if kind == "parallel"
        else Workflow(name="both", edges=[("START", one, two)])
    )
    shop.scripts = {"1": [refund(), "Done."], "2": [refund(), "Done."]}
    with pytest.warns(RuntimeWarning, match="cannot be sent back to work here.\nmust-save"):
        shop.say("Go.")
    assert shop.ran == ["refund 7"]
    shop.restart()
    assert [text for kind, text in TestGoogleAdk().journal(shop) if kind == "user"] == ["Go."]


def test_a_single_turn_subagent_is_part_of_the_conversation():
    shop = AdkShop(ONE_REFUND + SAVES)
    shop.restart(shop.agent("desk", sub_agents=[shop.agent("delegate", "Help.", mode="single_turn")]))
    shop.scripts["Help."] = [refund(1), "Helped."]
    shop.say("Go.", delegate("Help me."), refund(2), SAVE, "Done.")
    assert shop.ran == ["refund 1", "save"]
    shop.restart()
    assert [text for kind, text in TestGoogleAdk().journal(shop) if kind == "user"] == ["Go."]


def test_ask_inside_an_agent_tool_is_refused():
    shop = AdkShop(ASKS)
    shop.scripts["Help."] = [refund(), "Helped."]
    assert shop.say("Go.", delegate("Help."), "Done.") == "Done."
    assert shop.ran == []
    assert "ask the user to do it" in shop.requests[2]


@pytest.mark.parametrize(("approves", "ran"), [(True, ["refund 1"]), (False, ["refund 2"])])
def test_a_call_that_the_tool_has_confirmed_counts_only_if_it_runs(approves, ran):
    shop = AdkShop(ONE_REFUND)
    shop.restart(
        shop.agent("shop", tools=[FunctionTool(shop.functions()[1], require_confirmation=lambda order: order == 1)])
    )
    assert shop.say("Go.", refund(1), refund(2), "Done.") == PAUSED
    assert shop.decide("a", approves) == "Done."
    assert shop.ran == ran


@pytest.mark.parametrize("restarts", [False, True])
def test_a_long_running_call_ends_with_the_result_that_is_sent_later(restarts):
    def get_order(order: int):
        """Look an order up, slowly."""
        return {"status": "pending"}

    shop = AdkShop(ORDER)
    root = shop.agent("shop", tools=[LongRunningFunctionTool(get_order), shop.functions()[1]])
    shop.restart(root)
    shop.say("Go.", get(), refund(1), "Waiting.")
    if restarts:
        shop.restart(root)
    shop.scripts["Go."] = [refund(2), "Done."]
    shop.send("a", [answer_to(shop.calls[0], status="paid")])
    assert shop.ran == ["refund 2"]


def test_the_callbacks_of_the_agent_still_run():
    shop = AdkShop(rule("forbids", "id = 'rather-not'\ntool = 'refund'\nlive = 'warn'"))
    shop.restart(shop.agent("shop", after_tool_callback=lambda **_: {"result": "(hidden)"}))
    shop.say("Go.", refund(), "Done.")
    assert ("(hidden)" in shop.requests[1], "rather-not" in shop.requests[1]) == (True, True)
    assert "refunded" not in shop.requests[1]


def test_what_was_rewound_does_not_count():
    shop = AdkShop(ORDER)
    shop.say("Look.", get(), "Done.")
    first = shop.session("a").events[0].invocation_id
    asyncio.run(shop.runner.rewind_async(user_id="ann", session_id="a", rewind_before_invocation_id=first))
    shop.say("Go.", refund(), "Done.")
    assert shop.ran == ["get 7"]


def test_a_structured_answer_is_a_stop_and_no_call():
    class Verdict(BaseModel):
        good: bool

    shop = AdkShop(SAVES + rule("allows", "tools = ['save']") + rule("ends"))
    shop.restart(shop.agent("shop", output_schema=Verdict))
    steps = [("set_model_response", {"good": False})], SAVE, [("set_model_response", {"good": True})]
    assert shop.say("Go.", *steps) == '{"good": true}'
    assert found(shop.report("a")) == []


def test_mcp_tools():
    async def run():
        await shop.asend("a", "Go.")
        await shop.runner.close()

    shop = AdkShop(ORDER)
    server = StdioConnectionParams(server_params=StdioServerParameters(**MCP_SERVER), timeout=60)
    shop.restart(shop.agent("shop", tools=[McpToolset(connection_params=server)]))
    shop.scripts["Go."] = list(MCP_SCRIPT)
    asyncio.run(run())
    check_mcp_refunds(shop)


def test_a_hosted_tool_is_warned_of():
    shop = AdkShop(ORDER)
    shop.restart(shop.agent("shop", tools=[google_search]))
    with pytest.warns(RuntimeWarning, match="cannot refuse a call of google_search"):
        shop.say("Go.", "Done.")


def test_a_refused_answer_is_not_in_the_output_key():
    shop = AdkShop(SAVES)
    shop.restart(shop.agent("shop", output_key="answer"))
    shop.say("Go.", "Too soon.", SAVE, "Done.")
    assert shop.session("a").state == {"answer": "Done."}
    shop.restart()
    assert ("model", "Too soon.") in TestGoogleAdk().journal(shop)


def says_bye(callback_context, llm_response=None, llm_request=None):
    calls = llm_response.get_function_calls() if llm_response else []
    if all(call.name == "tracecheck_go_on" for call in calls):
        return LlmResponse(content=types.ModelContent("Bye."))
    return None


@pytest.mark.parametrize("callback", ["before_model_callback", "after_model_callback"])
def test_an_answer_that_a_callback_gives_is_warned_of(callback):
    shop = AdkShop(SAVES)
    shop.restart(shop.agent("shop", **{callback: says_bye}))
    shop.scripts["Go."] = ["Too soon."]
    with pytest.warns(RuntimeWarning, match="cannot be sent back to work here.\nmust-save"):
        assert shop.send("a", "Go.") == "Bye."


def test_a_conversation_is_remembered_if_a_callback_replaces_the_answer():
    shop = AdkShop(ONE_REFUND)
    tools = [*shop.tools(), AgentTool(shop.agent("delegate"))]
    shop.restart(shop.agent("shop", tools=tools, after_model_callback=says_bye))
    shop.scripts["Help."] = [refund(1), "Helped."]
    assert shop.say("Go.", delegate("Help."), "Done.") == "Bye."
    shop.say("Again.", refund(2), "Done.")
    assert shop.ran == ["refund 1"]
