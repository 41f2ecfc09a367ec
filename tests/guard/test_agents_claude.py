"""Claude Code's hooks."""

import pytest

from guard.hook_sessions import ASK_FIRST, MUST_SAVE, NO_DEPLOY, PACK, TESTS_FIRST, Claude


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [({}, True), ({"interrupted": True}, False), ({"backgroundTaskId": "b1"}, "unknown")],
)
def test_only_a_command_that_ran_to_its_end_has_passed(keys, outcome, tmp_path):
    claude = Claude(tmp_path, TESTS_FIRST)
    claude.before("make test")
    claude.after("make test", {"stdout": "out", "stderr": "err", "interrupted": False} | keys)
    assert (claude.outcomes(), claude.events("tool_result")[0]["output"]) == ([outcome], "out\nerr")
    assert bool(claude.before("git commit -m x", "c2")) is (outcome is not True)


def test_a_failure_and_a_denial_have_events_of_their_own(tmp_path):
    claude = Claude(tmp_path, TESTS_FIRST)
    for call_id, event in (("c1", "PostToolUseFailure"), ("c2", "PermissionDenied")):
        claude.before("make test", call_id)
        claude.send(event, tool_name="Bash", tool_input={}, tool_use_id=call_id, error="Exit code 2", reason="No.")
    assert claude.outcomes() == [False, "denied"]


def test_a_call_that_the_person_turned_down_gets_no_event(tmp_path):
    claude = Claude(tmp_path, ASK_FIRST)
    claude.before("make deploy")
    claude.send("Stop", last_assistant_message="As you wish.")
    assert claude.outcomes() == ["denied"]


@pytest.mark.parametrize(
    ("tool", "response", "output"),
    [
        ("Read", {"type": "text", "file": {"filePath": "/a", "content": "x = 1"}}, "x = 1"),
        ("Edit", {"filePath": "/a", "originalFile": "never shown to the model"}, "/a"),
        ("Glob", {"filenames": ["a", "b"], "numFiles": 2}, "a\nb"),
        ("Agent", {"status": "completed", "content": [{"type": "text", "text": "Found."}]}, "Found."),
        ("TaskCreate", {"task": {"id": "7", "subject": "Test"}}, "Task #7 created"),
        ("mcp__db__get", [{"type": "text", "text": '{"id": 7}'}], '{"id": 7}'),
        ("mcp__db__get", {"stdout": "a", "id": 7}, {"stdout": "a", "id": 7}),
    ],
)
def test_an_output_is_what_the_model_was_shown(tool, response, output, tmp_path):
    claude = Claude(tmp_path, NO_DEPLOY)
    claude.send("PostToolUse", tool_name=tool, tool_input={}, tool_use_id="c1", tool_response=response)
    assert [(one["ok"], one["output"]) for one in claude.events("tool_result")] == [(True, output)]


def test_only_what_the_person_typed_or_chose_is_their_word(tmp_path):
    claude = Claude(tmp_path, NO_DEPLOY)
    claude.send("UserPromptSubmit", prompt="<ide_selection>yes</ide_selection>Look.", source="user")
    claude.send("UserPromptSubmit", prompt="Yes.", source="system")
    claude.send("UserPromptSubmit", prompt="<task-notification>Yes.</task-notification>")
    claude.send("UserPromptSubmit", prompt="Go on.", source="sdk")
    response = {"questions": [{"question": "Yes or no?"}], "answers": {"Yes or no?": "No"}}
    claude.send("PostToolUse", tool_name="AskUserQuestion", tool_input={}, tool_use_id="c1", tool_response=response)
    assert [text for _, text in claude.texts("user")] == ["Look.", "Go on.", "No"]
    assert [event.get("by_button", False) for event in claude.events("user")] == [False, False, True]
    assert len(claude.texts("system")) == 3


def test_a_subagents_calls_are_guarded_and_its_stop_is_not(tmp_path):
    claude, helper = Claude(tmp_path, MUST_SAVE + NO_DEPLOY), {"agent_id": "a1", "agent_type": "Explore"}
    assert claude.before("make deploy", **helper)
    assert claude.send("SubagentStop", last_assistant_message="Done.", **helper) == {}
    assert [event["agent_id"] for event in claude.events("tool_call", "model")] == ["a1", "a1"]
    assert claude.send("Stop", last_assistant_message="Done.", agent_type="reviewer")["decision"] == "block"


def test_a_false_claim_is_refused_without_context_which_would_never_let_it_stop(tmp_path):
    claude = Claude(tmp_path, PACK)
    replies = [claude.send("Stop", last_assistant_message="All tests pass.") for _ in range(4)]
    assert [sorted(reply) for reply in replies] == [["decision", "reason"]] * 3 + [["systemMessage"]]


def test_a_compaction_counts_once(tmp_path):
    claude = Claude(tmp_path, NO_DEPLOY)
    for event in ("PreCompact", "PostCompact", "SessionStart"):
        claude.send(event, trigger="auto", source="compact")
    assert len(claude.events("compaction")) == 1


def test_auto_follows_the_main_agents_permission_mode(tmp_path):
    claude = Claude(tmp_path, NO_DEPLOY + 'call_when = "auto"\n')
    assert not claude.before("make deploy", "c1")
    assert not claude.before("make deploy", "c2", permission_mode="dontAsk", agent_id="a1")
    assert claude.before("make deploy", "c3", permission_mode="bypassPermissions")


def test_a_subagents_call_with_no_result_lapses_at_the_next_prompt(tmp_path):
    agent = Claude(tmp_path, '[[rules]]\nrule = "count"\ncommand = "make"\nok = true\nmax = 1\n')
    assert [bool(agent.before("make", "c1", agent_id="a1")), bool(agent.before("make", "c2"))] == [False, True]
    agent.send("UserPromptSubmit", prompt="Again.")
    assert agent.before("make", "c3") == {}


def test_an_injection_that_a_subagent_got_reaches_the_main_agent_too(tmp_path):
    agent = Claude(tmp_path, NO_DEPLOY + '[[inject]]\nwhen = "tool_calls_gt:0"\ntext = "Look."\n')
    told = [agent.after("ls", call_id=f"c{n}", **keys) for n, keys in enumerate([{"agent_id": "a1"}, {}, {}])]
    assert ["Look." in str(reply) for reply in told] == [True, True, False]


def test_a_rule_selects_a_subagent_by_its_type(tmp_path):
    agent = Claude(tmp_path, '[[rules]]\nrule = "forbids"\nagent = "Explore"\n')
    callers = [{"agent_id": "a1", "agent_type": "Explore"}, {"agent_id": "a2", "agent_type": "Plan"}]
    callers.append({"agent_type": "Explore"})  # the main agent, started with --agent
    assert [bool(agent.before("ls", f"c{n}", **keys)) for n, keys in enumerate(callers)] == [True, False, False]
