"""What holds for the hooks of every agent, above all the exact shape of each reply."""

import json
from unittest.mock import ANY

import pytest

from guard.hook_sessions import ASK_FIRST, MUST_SAVE, NO_DEPLOY, WARN_ONLY, Claude, Codex, Copilot, Cursor, Gemini
from tracecheck.guard.hooks.agents import AGENTS, agent_of
from tracecheck.guard.hooks.agents.transcript_tail import FAR, latest_records
from tracecheck.guard.hooks.last_resort import last_resort

EVERY_AGENT = pytest.mark.parametrize("agent", [Claude, Codex, Gemini, Cursor, Copilot])


def nested(event, **keys):
    return {"hookSpecificOutput": {"hookEventName": event, **keys}}


DENIALS = {
    Claude: nested("PreToolUse", permissionDecision="deny", permissionDecisionReason=ANY),
    Codex: nested("PreToolUse", permissionDecision="deny", permissionDecisionReason=ANY),
    Gemini: {"decision": "deny", "reason": ANY},
    Cursor: {"permission": "deny", "agent_message": ANY, "user_message": ANY},
    Copilot: {"permissionDecision": "deny", "permissionDecisionReason": ANY},
}
ASKS = {
    Claude: nested("PreToolUse", permissionDecision="ask", permissionDecisionReason=ANY),
    Copilot: {"permissionDecision": "ask", "permissionDecisionReason": ANY},
}
NOTES = {
    Claude: nested("PostToolUse", additionalContext=ANY),
    Codex: nested("PostToolUse", additionalContext=ANY),
    Gemini: nested("AfterTool", additionalContext=ANY),
    Cursor: {"additional_context": ANY},
    Copilot: {"additionalContext": ANY},
}
CALL_EVENTS = {Claude: "PreToolUse", Codex: "PreToolUse", Gemini: "BeforeTool", Cursor: "preToolUse"}


@EVERY_AGENT
def test_the_agent_is_told_from_the_payload(agent, tmp_path):
    session = agent(tmp_path, NO_DEPLOY)
    for event in (agent.prompt, agent.stop):
        assert agent_of(session.payload(event)) is AGENTS[agent.__name__.lower()]


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"hook_event_name": "PreToolUse", "turn_id": "t", "transcript_path": None}, "codex"),
        ({"hook_event_name": "SessionStart", "transcript_path": "/h/rollout-1.jsonl", "model": "m"}, "codex"),
        ({"hook_event_name": "SessionStart", "transcript_path": "/h/1.jsonl", "model": "m"}, "claude"),
        ({"hook_event_name": "SessionStart", "transcript_path": "/h/1.jsonl", "timestamp": "2026"}, "gemini"),
        ({"hook_event_name": "PreToolUse", "timestamp": "2026"}, "copilot"),
        ({"hook_event_name": "PreToolUse", "cursor_version": "3"}, "cursor"),
        ({"hook_event_name": ["PreToolUse"]}, None),
        ({}, None),
    ],
)
def test_payloads_that_look_alike(keys, name):
    assert agent_of({"session_id": "s"} | keys) is AGENTS.get(name)


@EVERY_AGENT
def test_no_objection_is_silence(agent, tmp_path):
    session = agent(tmp_path, NO_DEPLOY)
    replies = [session.send(agent.prompt, prompt="Go."), session.before("ls"), session.after("ls")]
    assert [*replies, session.send(agent.stop)] == [{}] * 4
    assert [event["type"] for event in session.events("user", "tool_call", "tool_result")] == [
        "user",
        "tool_call",
        "tool_result",
    ]


@EVERY_AGENT
def test_a_denial_has_the_agents_own_keys_and_no_others(agent, tmp_path):
    reply = agent(tmp_path, NO_DEPLOY).before("make deploy")
    assert reply == DENIALS[agent]
    assert "no-deploy" in json.dumps(reply)


@EVERY_AGENT
def test_an_agent_that_cannot_ask_denies(agent, tmp_path):
    session = agent(tmp_path, ASK_FIRST)
    assert session.before("make deploy") == ASKS.get(agent, DENIALS[agent])
    assert session.events("tool_call")[0].get("denied", False) is (agent not in ASKS)


@EVERY_AGENT
def test_a_warning_comes_with_the_result(agent, tmp_path):
    session = agent(tmp_path, WARN_ONLY)
    assert session.before("make deploy") == {}
    reply = session.after("make deploy")
    assert reply == NOTES[agent]
    assert "no-deploy" in json.dumps(reply)


@EVERY_AGENT
def test_a_stop_is_refused_only_so_often_though_each_refusal_comes_back_as_a_prompt(agent, tmp_path):
    session = agent(tmp_path, MUST_SAVE)
    session.send(agent.prompt, prompt="Go.")
    for _ in range(2):
        reply = session.send(agent.stop, stop_hook_active=False)
        assert reply == ({"followup_message": ANY} if agent is Cursor else {"decision": "block", "reason": ANY})
        session.send(agent.prompt, prompt=reply.get("reason") or reply["followup_message"])
    to_person = {Cursor: {}, Copilot: {"type": "progress", "message": ANY}}
    assert session.send(agent.stop) == to_person.get(agent, {"systemMessage": ANY})
    assert session.texts("user") == [("user", "Go.")]


@EVERY_AGENT
def test_a_long_text_is_cut_to_what_every_agent_shows(agent, tmp_path):
    session = agent(tmp_path, f'{NO_DEPLOY}[[inject]]\nwhen = "tool_calls_gt:0"\ntext = "{"é" * 20_000}"\n')
    session.before("ls")
    assert 8_000 < len(json.dumps(session.after("ls"), ensure_ascii=False).encode()) < 10_000


@pytest.mark.parametrize("agent", CALL_EVENTS)
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"tool_input": {}}, 'no "tool_name"'),
        ({"tool_name": "Bash"}, 'no "tool_input"'),
        ({"tool_name": 7, "tool_input": {}}, '"tool_name" must be'),
    ],
)
def test_a_call_that_cannot_be_read_is_refused_with_the_cause(agent, keys, cause, tmp_path):
    reply = agent(tmp_path, NO_DEPLOY).send(CALL_EVENTS[agent], **keys)
    assert reply == DENIALS[agent]
    assert json.dumps(cause)[1:-1] in json.dumps(reply)


@EVERY_AGENT
def test_the_last_resort_refuses_a_call_and_nothing_else(agent, tmp_path):
    session = agent(tmp_path, NO_DEPLOY)
    call = session.payload(CALL_EVENTS.get(agent, "preToolUse"), **({"toolName": "bash"} if agent is Copilot else {}))
    assert json.loads(last_resort(json.dumps(call).encode(), "why")) == DENIALS[Claude if agent is Cursor else agent]
    assert json.loads(last_resort(json.dumps(session.payload(agent.stop)).encode(), "why")) == {"systemMessage": ANY}


def test_the_last_resort_refuses_a_call_that_copilot_sends_to_claude_codes_hooks(tmp_path):
    call = Copilot(tmp_path, NO_DEPLOY).payload("PreToolUse", tool_name="Bash")
    assert json.loads(last_resort(json.dumps(call).encode(), "why")) == DENIALS[Copilot] | DENIALS[Claude]


def test_a_transcript_is_read_from_its_end_and_no_further_than_asked(tmp_path):
    path = tmp_path / "transcript.jsonl"
    records = [{"n": number, "mark": "x" * (number * 997 % 90_000)} for number in range(200)]
    path.write_text("".join(json.dumps(record) + "\r\n" for record in records) + '{"mark": "torn')
    assert list(latest_records(str(path), '"mark"', FAR)) == records[::-1]
    assert list(latest_records(str(path), '"n": 0,', FAR)) == records[:1]
    assert list(latest_records(str(path), '"n": 0,', 1_000_000)) == []
    for unreadable in (None, str(tmp_path), str(tmp_path / "absent"), "a\0b"):
        assert list(latest_records(unreadable, "mark", FAR)) == []
