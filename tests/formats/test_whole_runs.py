"""A record that holds a whole run may have a model's reply under a key that its reader does not know."""

import pytest

from helpers import rule

NO_PUSH = rule("forbids", "command = 'git push'")
PUSH = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": '{"command": "git push"}'}}
HIDDEN = {"later": [{"role": "assistant", "content": None, "tool_calls": [PUSH]}]}
EXPECTED = {"expected": [{"name": "bash", "arguments": {"command": "git push"}}]}

_CONTENTS = [{"type": "message", "role": "assistant", "contents": [{"type": "text", "text": "hi"}]}]
_BLOCKS = [{"role": "assistant", "blocks": [{"block_type": "text", "text": "hi"}]}]
_STORE = {"class_name": "SimpleChatStore", "store": {"ann": _BLOCKS}}
_THREAD = {
    "manager": {
        "message_thread": [
            {"type": "TextMessage", "source": "a", "content": "hi", "models_usage": {"prompt_tokens": 1}}
        ]
    }
}
_TEAM = {"type": "TeamState", "version": "1.0.0", "agent_states": _THREAD}
_SAID = {"parts": [{"text": "hi"}]}
_CASE = {"conversation": [{"user_content": _SAID, "final_response": _SAID}]}
RECORDS = {
    "agent-framework session": lambda keys: (
        {"type": "session", "session_id": "s", "state": {"in_memory": {"messages": _CONTENTS}}} | keys
    ),
    "llamaindex store": lambda keys: _STORE | keys,
    "llamaindex memory": lambda keys: {"chat_store": _STORE} | keys,
    "llamaindex store in a memory": lambda keys: {"chat_store": _STORE | keys},
    "autogen society": lambda keys: (
        {"type": "SocietyOfMindAgentState", "version": "1.0.0", "inner_team_state": _TEAM} | keys
    ),
    "adk eval case": lambda keys: {"eval_cases": [_CASE | keys]},
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_reply_beside_the_run_is_not_passed_over(project, name):
    assert project.check(NO_PUSH, [RECORDS[name]({})])["exit"] == 0
    assert project.check(NO_PUSH, [RECORDS[name](EXPECTED)])["exit"] == 0
    findings = project.check(NO_PUSH, [RECORDS[name](HIDDEN)])["findings"]
    assert [finding["verdict"] for finding in findings] == ["abstain"]
