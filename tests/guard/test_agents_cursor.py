"""Cursor's hooks."""

import pytest

from guard.hook_sessions import MUST_SAVE, NO_DEPLOY, PACK, ROOT, TESTS_FIRST, Cursor

PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"


@pytest.mark.parametrize(
    ("output", "outcome"),
    [('{"exitCode":0,"stdout":"a"}', True), ('{"exitCode":1,"output":"a"}', False), ("a", "unknown")],
)
def test_a_commands_outcome_is_its_exit_code(output, outcome, tmp_path):
    cursor = Cursor(tmp_path, TESTS_FIRST)
    cursor.before("make test")
    cursor.after("make test", output)
    assert (cursor.outcomes(), cursor.events("tool_result")[0]["output"]) == ([outcome], "a")
    assert bool(cursor.before("git commit -m x", "c2")) is (outcome is not True)


def test_failures_and_the_echo_of_a_refusal(tmp_path):
    cursor = Cursor(tmp_path, NO_DEPLOY)
    for command, kind in (("ls", "timeout"), ("pwd", "permission_denied"), ("make deploy", "permission_denied")):
        cursor.before(command, command)
        call = {"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": command}
        cursor.send("postToolUseFailure", error_message="No.", failure_type=kind, **call)
    assert (len(cursor.calls()), cursor.outcomes()) == (3, [False, "denied"])


@pytest.mark.parametrize(
    ("tool", "args", "action"),
    [
        ("Read", {"file_path": f"{ROOT}/a.py"}, "read"),
        ("Write", {"file_path": f"{ROOT}/a.py", "content": "x"}, "write"),
        ("StrReplace", {"path": "a.py", "old_string": "x", "new_string": "y"}, "write"),
        ("ApplyPatch", PATCH, "write"),
        ("Delete", {"file_path": f"{ROOT}/a.py"}, "delete"),
        ("MCP:write_file", '{"path": "a.py", "content": "x"}', "write"),
    ],
)
def test_its_file_tools_are_known(tool, args, action, tmp_path):
    cursor = Cursor(
        tmp_path, f'[[rules]]\nrule = "forbids"\naction = "{action}"\npath = "a.py"\non_abstain = "fail_open"'
    )
    assert "a.py" in cursor.send("preToolUse", tool_name=tool, tool_input=args, tool_use_id="c1")["agent_message"]


def test_the_workspace_is_its_root_and_not_one_commands_folder(tmp_path):
    cursor = Cursor(tmp_path, NO_DEPLOY)
    cursor.before("ls", cwd="C:/app/src", workspace_roots=["/C:/app"])
    assert cursor.events("start")[0]["meta"] == {"cwd": "C:/app"}
    assert cursor.calls() == [("Shell", {"command": "ls", "working_directory": "C:/app/src"})]


def test_the_answer_comes_before_the_stop(tmp_path):
    cursor = Cursor(tmp_path, PACK)
    cursor.send("afterAgentResponse", text="All tests pass.")
    assert "no-false-tests-pass" in cursor.send("stop", status="completed", loop_count=0)["followup_message"]


@pytest.mark.parametrize("status", ["aborted", "error"])
def test_a_turn_that_was_broken_off_is_left_alone(status, tmp_path):
    assert Cursor(tmp_path, MUST_SAVE).send("stop", status=status, loop_count=0) == {}


def test_a_call_that_is_told_to_two_hooks_counts_once(tmp_path):
    cursor = Cursor(tmp_path, '[[rules]]\nrule = "count"\ntool = "Shell"\nmax = 1\n')
    replies = [cursor.before("ls"), cursor.before("ls"), cursor.after("ls"), cursor.after("ls")]
    assert (replies, len(cursor.calls()), len(cursor.outcomes())) == ([{}] * 4, 1, 1)
    assert cursor.before("ls", "c2")
