"""Copilot CLI's hooks, its own and those that it takes from Claude Code's settings."""

import json

import pytest

from guard.hook_sessions import MUST_SAVE, NO_DEPLOY, PACK, TESTS_FIRST, Copilot

PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"
LISTING = {"tool_name": "Bash", "tool_input": {"command": "ls"}}
LISTED = "a.py\n<exited with exit code 0>"


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("<exited with exit code 0>", True),
        ("ok\n<shellId: 3 completed with exit code 0>\n", True),
        ("<exited with exit code 0>\n<exited with exit code 2>", False),
        ("It is still running.", "unknown"),
    ],
)
def test_a_commands_outcome_is_in_its_text(output, outcome, tmp_path):
    copilot = Copilot(tmp_path, TESTS_FIRST)
    copilot.before("make test")
    copilot.after("make test", output)
    assert copilot.outcomes() == [outcome]
    assert bool(copilot.before("git commit -m x")) is (outcome is not True)


@pytest.mark.parametrize(
    ("tool", "claude_name", "args", "action"),
    [
        ("view", "Read", {"path": "a.py"}, "read"),
        ("create", "Write", {"path": "a.py", "file_text": "x"}, "write"),
        ("edit", "Edit", {"path": "a.py", "old_str": "x", "new_str": "y"}, "write"),
        ("str_replace_editor", "Edit", {"command": "view", "path": "a.py"}, "read"),
        ("apply_patch", "Edit", PATCH, "write"),
        ("bash", "Bash", {"command": "rm a.py"}, "delete"),
    ],
)
def test_a_call_is_the_same_however_it_is_told(tool, claude_name, args, action, tmp_path):
    rules = f'[[rules]]\nrule = "forbids"\naction = "{action}"\npath = "a.py"\non_abstain = "fail_open"'
    copilot = Copilot(tmp_path, rules)
    replies = [
        copilot.send("preToolUse", toolName=tool, toolArgs=args),
        copilot.send("preToolUse", toolName=tool, toolArgs=json.dumps(args)),
        copilot.send("PreToolUse", tool_name=claude_name, tool_input=args),
    ]
    assert [reply["permissionDecision"] for reply in replies] == ["deny"] * 3
    assert copilot.calls() == [(tool, {"input": args} if args is PATCH else args)] * 3
    assert {event["alias"] for event in copilot.events("tool_call")} == {claude_name}


def test_a_call_that_is_told_to_two_hooks_counts_once_and_two_alike_count_twice(tmp_path):
    copilot = Copilot(tmp_path, '[[rules]]\nrule = "count"\ntool = "bash"\nmax = 3\n')
    for _ in range(2):
        assert [copilot.before("ls"), copilot.send("PreToolUse", **LISTING)] == [{}, {}]
        copilot.after("ls", LISTED)
        copilot.send("PostToolUse", tool_result={"result_type": "success", "text_result_for_llm": LISTED}, **LISTING)
    assert (len(copilot.calls()), copilot.outcomes()) == (2, [True, True])
    assert [bool(copilot.before("ls")) for _ in range(2)] == [False, True]


def test_a_failure_is_no_new_call(tmp_path):
    copilot = Copilot(tmp_path, NO_DEPLOY)
    for command in ("ls", "make deploy"):
        copilot.before(command)
        assert copilot.send("postToolUseFailure", toolName="bash", toolArgs={"command": command}, error="No.") == {}
    assert (len(copilot.calls()), copilot.outcomes()) == (2, [False])


def test_the_answer_is_read_from_the_transcript_if_it_is_there(tmp_path):
    copilot = Copilot(tmp_path, PACK)
    claim = {"type": "assistant.message", "data": {"content": "All tests pass.", "toolRequests": []}}
    copilot.record(claim, {"type": "user.message", "data": {"content": "Again."}})
    assert copilot.send("agentStop") == {}
    copilot.record(claim, {"type": "hook.start", "data": {}})
    assert "no-false-tests-pass" in copilot.send("agentStop")["reason"]
    assert "no-false-tests-pass" in copilot.send("Stop", stop_reason="end_turn")["reason"]


def test_events_are_told_apart_by_their_keys(tmp_path):
    copilot = Copilot(tmp_path, MUST_SAVE)
    assert copilot.send("subagentStop", agentName="explore", response="Done.") == {}
    assert copilot.send("sessionStart", source="new", initialPrompt="Go.") == {}
    assert copilot.send("errorOccurred", error={"message": "x"}, errorContext="system") == {}
    assert copilot.send("preCompact", trigger="auto", customInstructions="") == {}
    assert [event["type"] for event in copilot.events("user", "model", "tool_call", "compaction")] == ["compaction"]
