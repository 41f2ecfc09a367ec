# ruff: noqa: E402
import asyncio
import copy
import uuid

import pytest

from outside.programs import needs_module

needs_module("agents")

from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    Handoff,
    MaxTurnsExceeded,
    Runner,
    RunState,
    ShellTool,
    SQLiteSession,
    Usage,
    UserError,
    WebSearchTool,
    function_tool,
    set_tracing_disabled,
)
from agents.mcp import MCPServerStdio
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseApplyPatchToolCall, ResponseFunctionShellToolCall, ResponseFunctionWebSearch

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
from tracecheck.integrations.openai_agents import GuardedRunner

set_tracing_disabled(True)


class OpenAiShop(Shop):
    failure = ValueError

    def __init__(self, *args):
        self.sessions, self.results, self.prompt = {}, {}, None
        super().__init__(*args)

    def model(self):
        def respond(call):
            prompts = [item["content"] for item in call.input if item.get("role") == "user"]
            step = self.next_step([self.prompt, *prompts], call.input)
            output = [assistant_message(step)] if isinstance(step, str) else [item_for(*one) for one in step]
            usage = Usage(requests=1, input_tokens=100, output_tokens=10, total_tokens=110)
            return ModelStep(output=output, usage=usage, response_id=f"resp_{uuid.uuid4().hex}")

        return ScriptedModel([ModelStep.respond(respond) for _ in range(40)])

    def tools(self):
        return [function_tool(one, failure_error_function=self.word_error) for one in self.functions()]

    def word_error(self, context, error):
        return f"Error: {error}"

    def restart(self, **keys):
        self.runner = GuardedRunner(self.rules)
        helper = Agent("helper", model=self.model(), tools=self.tools())
        keys = {"tools": [*self.tools(), helper.as_tool("delegate", "Hand a task on.")]} | keys
        self.agent = Agent("shop", model=self.model(), instructions="Be brief.", **keys)

    def session(self, chat):
        return self.sessions.setdefault(chat, SQLiteSession(chat))

    def send(self, chat, prompt, **keys):
        if self.mode == "sync":
            return self.keep(chat, self.runner.run_sync(self.agent, prompt, session=self.session(chat)))
        return asyncio.run(self.asend(chat, prompt, **keys))

    async def asend(self, chat, prompt, **keys):
        keys = {"session": self.session(chat)} | keys
        if self.mode == "async":
            return self.keep(chat, await self.runner.run(self.agent, prompt, **keys))
        result = self.runner.run_streamed(self.agent, prompt, **keys)
        self.events = await listed(result.stream_events())
        return self.keep(chat, result)

    def keep(self, chat, result):
        self.results = {chat: result}
        return PAUSED if result.interruptions else result.final_output

    def decide(self, chat, approves):
        state = asyncio.run(RunState.from_string(self.agent, self.results[chat].to_state().to_string()))
        for item in state.get_interruptions():
            (state.approve if approves else state.reject)(item)
        return self.send(chat, state)

    def report(self, chat):
        return self.runner.report(self.results[chat])


def item_for(id, name, args):
    if name == "shell":
        return ResponseFunctionShellToolCall(type="shell_call", id=id, call_id=id, action=args, status="completed")
    if name == "apply_patch":
        return ResponseApplyPatchToolCall(
            type="apply_patch_call", id=id, call_id=id, operation=args, status="completed"
        )
    if name == "web_search":
        return ResponseFunctionWebSearch(type="web_search_call", id=id, action=args, status="completed")
    return function_call(name, {"input": args["request"]} if name == "delegate" else args, call_id=id)


class TestOpenAiAgents(Contract):
    Shop = OpenAiShop
    heading = "OpenAI Agents SDK"


def test_an_exception_has_failed_however_it_is_worded():
    shop = OpenAiShop(ORDER)
    shop.word_error = lambda context, error: "Try later."
    shop.restart()
    shop.say("Go.", get(0), refund(), "Done.")
    assert shop.ran == ["get 0"]


def test_a_call_that_timed_out_has_failed():
    @function_tool(timeout=0.01, timeout_error_function=lambda context, error: "Try later.")
    async def get_order(order: int) -> str:
        await asyncio.sleep(60)

    shop = OpenAiShop(ORDER)
    shop.restart(tools=[get_order, shop.tools()[1]])
    shop.say("Go.", get(), refund(), "Done.")
    assert shop.ran == []


def test_without_a_session_the_input_list_decides():
    shop = OpenAiShop(ONE_REFUND + SAVES)
    shop.scripts = {
        "Go.": ["Too soon.", SAVE, "Done."],
        "A.": [refund(1), "Done."],
        "B.": [refund(2), "Done."],
        "C.": [refund(3), "Done."],
    }
    shop.send("a", "Go.", session=None)
    first = shop.results["a"]
    assert first.context_wrapper.usage.requests == 3
    assert first.to_input_list()[0]["content"] == "Go."
    for prompt, earlier in (("A.", first), ("B.", first), ("C.", None)):
        history = (earlier or shop.results["a"]).to_input_list()
        shop.send("a", [*history, {"role": "user", "content": prompt}], session=None)
    assert shop.ran == ["save", "refund 1", "refund 2"]


@pytest.mark.parametrize("key", ["previous_response_id", "conversation_id"])
def test_a_history_that_the_provider_keeps(key):
    shop = OpenAiShop(ONE_REFUND + SAVES + rule("forbids", "id = 'rather-not'\ntool = 'save'\nlive = 'warn'"))
    shop.prompt, shop.scripts["Go."] = "Go.", [refund(1), "Too soon.", SAVE, "Done.", refund(2), "Done."]
    with pytest.warns(RuntimeWarning, match=f"has not seen this {key}"):
        assert shop.send("a", "Go.", session=None, **{key: "earlier"}) == "Done."
    assert "refused to let you stop" in shop.requests[2]
    assert "Go." not in shop.requests[2]
    assert "rather-not" in shop.requests[3]
    given = "earlier" if key == "conversation_id" else shop.results["a"].last_response_id
    shop.send("a", "Go.", session=None, **{key: given})
    assert shop.ran == ["refund 1", "save"]


def test_the_calls_of_a_run_that_raised_count_in_the_conversation_of_the_provider():
    shop = OpenAiShop(ONE_REFUND)
    shop.prompt, shop.scripts["Go."] = "Go.", [refund(1), refund(2), "Done."]
    with pytest.warns(RuntimeWarning), pytest.raises(MaxTurnsExceeded):
        shop.send("a", "Go.", session=None, conversation_id="c", max_turns=1)
    shop.send("a", "Go.", session=None, conversation_id="c")
    assert shop.ran == ["refund 1"]


def test_a_refused_stop_gets_no_more_turns_than_the_run_has():
    shop = OpenAiShop(SAVES)
    shop.scripts["Go."] = ["No.", "No!"]
    with pytest.warns(RuntimeWarning, match="cannot be sent back to work here.\nmust-save"):
        assert shop.send("a", "Go.", max_turns=2) == "No!"


@pytest.mark.parametrize("is_built_by_hand", [False, True])
def test_a_handoff_keeps_the_conversation(is_built_by_hand):
    async def to_billing(context, arguments):
        return billing

    shop = OpenAiShop(ONE_REFUND + SAVES + rule("order", "before = 'transfer_to_billing'\nafter = 'save'"))
    billing = Agent("billing", model=shop.model(), tools=shop.tools())
    shop.restart(
        handoffs=[Handoff("transfer_to_billing", "", {}, to_billing, "billing") if is_built_by_hand else billing]
    )
    shop.say("Go.", refund(1), [("transfer_to_billing", {})], refund(2), "Too soon.", SAVE, "Done.")
    assert shop.ran == ["refund 1", "save"]
    assert shop.results["a"].last_agent is billing


def test_a_refused_handoff_ends_the_run():
    shop = OpenAiShop(rule("forbids", "id = 'stay'\ntool = 'transfer_to_billing'"))
    shop.restart(handoffs=[Agent("billing", model=shop.model())])
    with pytest.raises(UserError, match="stay"):
        shop.say("Go.", [("transfer_to_billing", {})])


def test_ask_stops_only_the_call_that_it_is_about():
    shop = OpenAiShop(rule("forbids", "where.order = 2\nlive = 'ask'"), "stream")
    assert shop.say("Go.", refund(1) + refund(2), refund(3), "Done.") == PAUSED
    assert shop.decide("a", True) == "Done."
    assert shop.ran == ["refund 1", "refund 2", "refund 3"]


def test_a_subagent_can_ask():
    shop = OpenAiShop(ASKS + ONE_REFUND)
    shop.scripts["Help."] = [refund(1), "Helped."]
    assert shop.say("Go.", delegate("Help."), refund(2), "Done.") == PAUSED
    assert shop.decide("a", True) == "Done."
    assert shop.ran == ["refund 1"]
    assert [text for kind, text in TestOpenAiAgents().journal(shop) if kind == "user"] == ["Go."]


@pytest.mark.parametrize(("approves", "ran"), [(True, ["refund 1"]), (False, ["refund 2"])])
def test_a_call_that_the_tool_has_approved_counts_only_if_it_runs(approves, ran):
    shop = OpenAiShop(ONE_REFUND)

    async def is_first(context, args, call_id):
        return args["order"] == 1

    shop.restart(tools=[function_tool(shop.functions()[1], needs_approval=is_first)])
    assert shop.say("Go.", refund(1), refund(2), "Done.") == PAUSED
    state = shop.results["a"].to_state()
    (item,) = state.get_interruptions()
    state.approve(item) if approves else state.reject(item, rejection_message="Not that one.")
    assert shop.send("a", state) == "Done."
    assert shop.ran == ran


def test_shell_and_patch_calls_are_refused():
    class Editor:
        def delete_file(self, operation):
            shop.ran.append(operation.path)

    shop = OpenAiShop(
        'include = ["tracecheck:coding-agent"]\n' + rule("forbids", "id = 'no-patch'\ntool = 'apply_patch'")
    )
    shop.restart(
        tools=[
            ShellTool(executor=lambda request: shop.ran.extend(request.data.action.commands) or "ok"),
            ApplyPatchTool(Editor()),
        ]
    )
    shell = [[("shell", {"commands": [command]})] for command in ("git push --force", "ls")]
    shop.say("Go.", *shell, [("apply_patch", {"type": "delete_file", "path": "a.txt"})], "Done.")
    assert shop.ran == ["ls"]
    assert "tracecheck refused" in shop.requests[1]
    assert "no-patch" in shop.requests[3]


def test_an_agent_is_as_before_outside_a_guarded_run():
    class Counting(AgentHooks):
        starts = 0

        async def on_llm_start(self, *args):
            self.starts += 1

    shop = OpenAiShop(ORDER)
    shop.restart(hooks=Counting())
    shop.say("Go.", refund(1), "Done.")
    shop.scripts["Unguarded."] = [refund(2), "Done."]
    asyncio.run(Runner.run(shop.agent, "Unguarded."))
    shop.agent = shop.agent.clone(name="copy")
    shop.say("Again.", refund(3), "Done.")
    assert (shop.ran, shop.agent.hooks.starts) == (["refund 2"], 6)


def test_mcp_tools():
    async def run():
        async with MCPServerStdio(MCP_SERVER, client_session_timeout_seconds=60) as server:
            shop.restart(tools=[], mcp_servers=[server])
            await shop.asend("a", "Go.")

    shop = OpenAiShop(ORDER)
    shop.scripts["Go."] = list(MCP_SCRIPT)
    asyncio.run(run())
    check_mcp_refunds(shop)


def test_a_hosted_tool_is_warned_of_and_its_calls_are_reported():
    shop = OpenAiShop(rule("forbids", "id = 'offline'\ntool = 'web_search'"))
    shop.restart(tools=[WebSearchTool(), *shop.tools()])
    with pytest.warns(RuntimeWarning, match="cannot refuse a call of web_search"):
        shop.say("Go.", [("web_search", {"type": "search", "query": "x"}), *SAVE], "Done.")
    assert found(shop.report("a")) == ["offline"]


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_a_refusal_is_not_the_final_output(mode):
    shop = OpenAiShop(ORDER, mode)
    shop.restart(tool_use_behavior={"stop_at_tool_names": ["refund"]})
    assert shop.say("Go.", refund(1), get(), refund(2)) == "refunded"
    assert "look-first" in shop.requests[1]
    assert [text for kind, text in TestOpenAiAgents().journal(shop) if kind == "user"] == ["Go."]


@pytest.mark.parametrize("key", ["previous_response_id", "conversation_id"])
def test_the_provider_gets_the_result_that_ended_a_refused_run(key):
    shop = OpenAiShop(SAVES)
    shop.restart(tool_use_behavior={"stop_at_tool_names": ["refund"]})
    shop.prompt, shop.scripts["Go."] = "Go.", [refund(), SAVE, "Done."]
    with pytest.warns(RuntimeWarning, match="has not seen"):
        assert shop.send("a", "Go.", session=None, **{key: "earlier"}) == "Done."
    assert "'output': 'refunded'" in shop.requests[1]


@pytest.mark.parametrize("ending", ["max_turns", "model_error", "cancel"])
def test_a_run_that_was_cut_short_is_remembered(ending):
    async def cancel():
        result = shop.runner.run_streamed(shop.agent, "Go.", session=shop.session("a"))
        async for event in result.stream_events():
            if getattr(event, "name", None) == "tool_called":
                result.cancel(mode="after_turn")

    shop = OpenAiShop(ONE_REFUND)
    shop.scripts = {"Go.": [delegate("Help."), SAVE], "Help.": [refund(1), "Helped."]}
    if ending == "cancel":
        asyncio.run(cancel())
    else:
        with pytest.raises(MaxTurnsExceeded if ending == "max_turns" else IndexError):
            shop.send("a", "Go.", max_turns=2 if ending == "max_turns" else 3)
    shop.say("Again.", refund(2), "Done.")
    assert [one for one in shop.ran if one != "save"] == ["refund 1"]


def test_a_copy_of_an_agent_has_its_own_tools():
    shop = OpenAiShop(ORDER)
    shop.restart(tools=[])
    shop.say("Go.", "Done.")
    shop.agent = copy.copy(shop.agent)
    shop.agent.tools = shop.tools()
    shop.say("Again.", refund(), SAVE, "Done.")
    assert shop.ran == ["save"]
