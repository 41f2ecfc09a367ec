"""Codex's hooks, and what they leave to its rollout."""

import json

import pytest

from guard.hook_sessions import NO_DEPLOY, PACK, ROOT, TESTS_FIRST, Codex

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch"
PATCHED = "Exit code: 0\nWall time: 0.1 seconds\nOutput:\nSuccess."
ARGUMENTS = {"apply_patch": {"command": PATCH}, "mcp__db__get": {"id": 7}, "Bash": {"command": "make"}}


def item(kind, call_id="c1", **keys):
    return {"type": "response_item", "payload": {"type": kind, "call_id": call_id, **keys}}


def completed(call_id="c1", kind="CommandExecution", **keys):
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": kind, "id": call_id, **keys}}}


@pytest.mark.parametrize("call_id", ["c1", "exec-1"])
@pytest.mark.parametrize(("code", "outcome"), [(0, True), (2, False), (None, "unknown")])
def test_the_exit_code_is_read_from_the_rollout(call_id, code, outcome, tmp_path):
    codex = Codex(tmp_path, TESTS_FIRST)
    codex.before("make test", call_id)
    if code is not None:
        codex.record(completed(call_id, exit_code=code, aggregated_output="x" * 2_000_000))
    codex.record(completed("c2", exit_code=0, aggregated_output=call_id))
    codex.after("make test", "Exit code: 0\nOutput:\n", call_id)
    assert codex.outcomes() == [outcome]
    assert bool(codex.before("git commit -m x", "c3")) is (outcome is not True)


def test_without_a_rollout_a_summary_may_still_tell(tmp_path):
    codex = Codex(tmp_path, PACK)
    codex.before("pytest", transcript_path=None)
    codex.after("pytest", "1 failed, 2 passed in 0.1s", transcript_path=None)
    assert "no-false-tests-pass" in codex.send("Stop", last_assistant_message="All tests pass.")["reason"]


def test_calls_are_named_as_in_the_rollout(tmp_path):
    codex, sent = (
        Codex(tmp_path, NO_DEPLOY),
        {"cmd": "ls", "workdir": "src", "sandbox_permissions": "require_escalated"},
    )
    codex.send("UserPromptSubmit", prompt="Go.")
    codex.record(item("function_call", name="exec_command", arguments=json.dumps(sent)))
    codex.before("ls", cwd=f"{ROOT}/src")
    codex.before("pwd", "exec-1", cwd="/srv")
    codex.send("PreToolUse", tool_name="apply_patch", tool_input={"command": PATCH}, tool_use_id="c2")
    codex.send("PreToolUse", tool_name="collaborationspawn_agent", tool_input={}, tool_use_id="c3")
    codex.send("PreToolUse", tool_name="mcp__git__git_log", tool_input={"command": "x"}, tool_use_id="c4")
    assert codex.calls() == [
        ("exec_command", sent),
        ("exec_command", {"cmd": "pwd", "workdir": "/srv"}),
        ("apply_patch", {"input": PATCH}),
        ("spawn_agent", {}),
        ("mcp__git__git_log", {"command": "x"}),
    ]
    assert codex.events("tool_call")[-1]["alias"] == "git_log"
    assert codex.events("folder") == []


def test_the_command_that_is_judged_is_the_hooks_own(tmp_path):
    codex = Codex(tmp_path, NO_DEPLOY)
    codex.record(item("function_call", name="exec_command", arguments='{"cmd": "ls"}'))
    assert codex.before("make deploy")


def test_a_patch_in_a_shell_command_is_one_call(tmp_path):
    codex = Codex(tmp_path, PACK + '[[rules]]\nrule = "count"\naction = "write"\nmax = 1\n')
    inner = {"tool_name": "apply_patch", "tool_input": {"command": PATCH}, "tool_use_id": "n1"}
    assert codex.before(f"apply_patch <<'EOF'\n{PATCH}\nEOF") == {}
    assert codex.send("PreToolUse", parent_tool_use_id="c1", **inner) == {}
    codex.send("PostToolUse", parent_tool_use_id="c1", tool_response=PATCHED, **inner)
    assert (len(codex.calls()), codex.outcomes()) == (1, [True])
    assert "tests-after-last-edit" in codex.send("Stop", last_assistant_message="Done.")["reason"]
    assert codex.send("PreToolUse", parent_tool_use_id="never seen", **inner)


@pytest.mark.parametrize(
    ("tool", "record", "outcomes"),
    [
        ("apply_patch", item("custom_tool_call_output", output="apply_patch verification failed: no"), [False]),
        ("mcp__db__get", completed(kind="McpToolCall", status="failed"), [False]),
        ("Bash", item("function_call_output", output="exec command rejected by user"), ["denied"]),
        ("Bash", item("function_call_output", output="Process running with session ID 7\nOutput:\n"), []),
        ("Bash", completed(exit_code=1), []),  # its own hook is on the way
    ],
)
def test_a_result_that_no_hook_tells_is_found_before_the_next_call(tool, record, outcomes, tmp_path):
    codex = Codex(tmp_path, NO_DEPLOY)
    codex.send("PreToolUse", tool_name=tool, tool_input=ARGUMENTS[tool], tool_use_id="c1")
    codex.record(record)
    codex.before("ls", "c2")
    assert codex.outcomes() == outcomes


def test_a_command_that_was_never_polled_is_looked_up_at_the_stop(tmp_path):
    codex = Codex(tmp_path, PACK)
    codex.before("make test")
    codex.record(item("function_call_output", output="Process running with session ID 7\nOutput:\n"))
    codex.record(completed(exit_code=0))
    assert codex.send("Stop", last_assistant_message="All tests pass.") == {}
    assert codex.outcomes() == [True]


def test_a_subagent_has_its_own_prompts_calls_and_rollout(tmp_path):
    codex, own = Codex(tmp_path, NO_DEPLOY), tmp_path / "rollout-2.jsonl"
    own.write_text(json.dumps(completed(exit_code=3)) + "\n")
    codex.send("UserPromptSubmit", prompt="Yes.", agent_id="a1")
    codex.before("sleep 9", agent_id="a1")
    codex.send("SubagentStop", agent_id="a1", agent_transcript_path=str(own), last_assistant_message=None)
    assert (codex.texts("user", "system"), codex.outcomes()) == ([("system", "Yes.")], [False])
