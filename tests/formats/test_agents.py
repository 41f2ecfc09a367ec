"""Gemini CLI, ATIF and SWE-agent: the traps of each format."""

import json

import pytest

from formats.agent_events import events, outcomes, run_of, user_words
from helpers import rule, timelines
from tracecheck.formats.registry import FORMATS
from tracecheck.trace.events import Aside, Result
from tracecheck.trace.recorder import STILL_RUNNING

HEADER = {"sessionId": "s", "projectHash": "p"}
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
CALLS = ("tool_calls", "failed_tool_calls")
USAGE = ("model_calls", "input_tokens", "output_tokens")


def totals(project, records, *keys):
    report = project.stats(records)
    assert report["errors"] == []
    (run,) = report["runs"]
    return tuple(run[key] for key in keys)


def gemini(key, *calls, text="", **keys):
    tokens = {"input": 10, "cached": 4, "output": 2, "thoughts": 3, "tool": 1}
    return {"id": key, "type": "gemini", "content": text, "tokens": tokens, "toolCalls": calls, **keys}


def echo(key, output="", name="run_shell_command"):
    return [{"functionResponse": {"id": key, "name": name, "response": {"output": output}}}]


def shell(key, output="", name="run_shell_command", **keys):
    return {"id": key, "name": name, "args": {}, "status": "success", "result": echo(key, output, name), **keys}


def test_gemini_counts_a_rewritten_response_once_however_late(project):
    records = [HEADER, gemini("a"), gemini("a", shell("1")), gemini("b"), gemini("a", shell("1"), shell("2"))]
    assert totals(project, records, *USAGE, "tool_calls") == (2, 22, 10, 2)


def test_gemini_keeps_what_a_rewind_erases_and_counts_no_copies(project):
    summary = {"id": "x", "type": "user", "content": [{"text": "<state_snapshot>"}]}
    records = [HEADER, gemini("a"), gemini("b", shell("1")), {"$rewindTo": "b"}, {"$set": {"messages": [gemini("a")]}}]
    records.append({"$set": {"messages": [summary, gemini("y", shell("1"), tokens=None)]}})
    assert totals(project, records, *USAGE, "tool_calls") == (2, 22, 10, 1)


@pytest.mark.parametrize(
    ("call", "failed"),
    [
        (shell("1", "Output: x\nExit Code: 2\nProcess Group PGID: 7"), 1),
        (shell("1", "Output: x\nExit Code: (none)\nSignal: 9"), 1),
        (shell("1", "Output: x\nExit Code: 1\nError: (none)\nExit Code: 0\nSignal: 0"), 0),
        (shell("1", "log\nExit Code: 1", name="read_file"), 0),
        (shell("1", status="cancelled"), 1),
        (shell("1", status="executing", result=None), 0),
        (shell("1", status="scheduled", result=None), 1),
        (shell("1", "Command was cancelled by user before it could complete."), 1),
        (shell("1", "<untrusted_context>\nCommand was automatically cancelled because it exceeded the timeout"), 1),
        (shell("1", "Command injection detected: command substitution syntax"), 1),
        (shell("1", "Output: Command injection detected"), 0),
        (shell("1", "Subagent 'mine' finished.\nTermination Reason: MAX_TURNS", name="mine"), 1),
    ],
)
def test_gemini_failures(project, call, failed):
    assert totals(project, [HEADER, gemini("a", call)], *CALLS) == (1, failed)


def test_gemini_sees_a_call_that_only_its_result_shows(project):
    records = [HEADER, gemini("a", shell("1")), {"id": "r", "type": "user", "content": echo("1") + echo("2")}]
    assert totals(project, records, *CALLS) == (2, 0)


def test_gemini_calls_filed_apart_from_their_response(project):
    records = [HEADER, gemini("a"), {"id": "i", "type": "info", "content": ""}, gemini("b", shell("1"), tokens=None)]
    assert totals(project, records, *USAGE) == (1, 11, 5)


def test_gemini_has_not_ended_on_an_api_error(project):
    records = [HEADER, gemini("a", text="Hi"), {"id": "u", "type": "user", "content": "Go"}]
    assert totals(project, [*records, {"id": "e", "type": "error", "content": "quota"}], "ended") == (False,)


def test_gemini_stream_cut_off_after_a_silent_failure(project):
    records = [{"type": "init", "session_id": "s"}]
    records += [{"type": "tool_use", "tool_name": "run_shell_command", "tool_id": key} for key in "ab"]
    for key, output in (("a", "Command exited with code: 1"), ("b", "1 failed")):
        records.append({"type": "tool_result", "tool_id": key, "status": "success", "output": output})
    assert totals(project, records, *CALLS, *USAGE, "ended") == (2, 1, 1, None, None, False)
    assert "no exit code" in str(project.stats(records)["warnings"])


BACKGROUND = shell("1", "Command moved to background (PID: 7). Output hidden.")


@pytest.mark.parametrize(
    ("listed", "outcome"),
    [
        ("- [PID 7] RUNNING: `a`\n- [PID 8] EXITED: `b` (Exit Code: 0)", STILL_RUNNING),
        ("- [PID 7] EXITED: `a\nb` (Exit Code: 0)\n- [PID 8] EXITED: `c` (Exit Code: 1)", True),
        ("- [PID 7] EXITED: `a` (Exit Code: 5)", False),
        ("- [PID 7] EXITED: `a` (Signal: 9)", False),
    ],
)
def test_gemini_background_command_takes_its_listed_outcome(listed, outcome):
    records = [HEADER, gemini("a", BACKGROUND), gemini("b", shell("2", listed, "list_background_processes"))]
    assert outcomes(records) == [outcome, True]


@pytest.mark.parametrize("call", [shell("1", name="invoke_agent"), shell("1", name="mine", agentId="x")])
def test_gemini_subagent_is_a_gap(call):
    assert "subagents" in run_of([HEADER, gemini("a", call)]).gaps


@pytest.mark.parametrize(
    "notice", ["\u26a0  Response truncated due to token limits.", "The session has reached the maximum number of turns"]
)
def test_gemini_reply_that_was_cut_off(notice):
    assert not run_of([HEADER, gemini("a", text="So"), {"id": "i", "type": "info", "content": notice}]).ended


def test_gemini_user_is_only_the_person():
    parts = ["<hook_context>yes</hook_context>\n\nRead @a", "\n--- Content from referenced files ---", "attached"]
    prompt = {"id": "u", "type": "user", "content": [{"text": text} for text in parts]}
    asked = gemini("a", shell("1", '{"answers":{"0":"Go on"}}', "ask_user"), thoughts=[{"description": "thought"}])
    records = [HEADER, prompt, asked]
    assert user_words(records) == [("Read @a", False), ("Go on", True)]
    assert all(
        word in str([aside.value for aside in events(records, Aside)]) for word in ("yes", "attached", "thought")
    )
    assert not run_of(records).ended


@pytest.mark.parametrize(("call_id", "is_gap"), [("1", False), ("2", True)])
@pytest.mark.parametrize(("edit", "key"), [("$patch", "updates"), ("$set", "messages")])
def test_gemini_rewritten_history_may_only_repeat_calls(edit, key, call_id, is_gap):
    copy = {"id": "a", "content": [{"functionCall": {"id": call_id, "name": "t", "args": {}}}]}
    rewritten = {edit: {key: [copy | {"type": "gemini"} if edit == "$set" else copy]}}
    run = run_of([HEADER, gemini("a", shell("1")), rewritten])
    assert (run.tool_calls, "tool_calls" in run.gaps) == (1, is_gap)


INIT = {"type": "init", "session_id": "s"}
FINISHED = {"type": "result", "status": "success"}


@pytest.mark.parametrize(("severity", "ended"), [("error", False), ("warning", True)])
def test_gemini_stream_stopped_by_an_error(severity, ended):
    reply = {"type": "message", "role": "assistant", "content": "So"}
    assert run_of([INIT, reply, {"type": "error", "severity": severity, "message": "No"}, FINISHED]).ended is ended


@pytest.mark.parametrize(("end", "warns"), [([FINISHED], False), ([], True)])
def test_gemini_stream_end_marker(project, end, warns):
    assert ("lacks its closing" in str(project.stats([INIT, *end])["warnings"])) is warns


@pytest.mark.parametrize(
    ("tool", "shown", "expected"),
    [
        ("run_shell_command", "", (True, "")),
        ("read_file", "", (True, None)),
        ("run_shell_command", "Blocked: command substitution", (False, "Blocked: command substitution")),
        (
            "run_shell_command",
            "Command moved to background (PID: 7)",
            (STILL_RUNNING, "Command moved to background (PID: 7)"),
        ),
    ],
)
def test_gemini_stream_results(tool, shown, expected):
    use = {"type": "tool_use", "tool_name": tool, "tool_id": "a"}
    (result,) = events([INIT, use, {"type": "tool_result", "tool_id": "a", "output": shown}, FINISHED], Result)
    assert (result.ok, result.output) == expected


def atif(*steps, name="demo", **keys):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": name}, "steps": steps, **keys}


def step(*tools, results=None, **keys):
    calls = [{"tool_call_id": tool, "function_name": tool, "arguments": {}} for tool in tools]
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    seen = results and {"results": results}
    return {"source": "agent", "message": "", "tool_calls": calls, "observation": seen, "metrics": usage, **keys}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([step("a", "b", results=[{"content": "one screen"}])], (2, 0)),
        ([step("a", "b", results=[{"source_call_id": "b", "content": ""}])], (2, 1)),
        ([step("a"), {"source": "system", "observation": {"results": [{"source_call_id": "a"}]}}], (1, 0)),
        ([step("finish")], (1, 0)),
        ([step("a", results=[{"content": "x", "extra": {"tool_result_is_error": True}}])], (1, 1)),
        ([step("a", results=[{"content": "Error"}], extra={"tool_result_is_error": False})], (1, 0)),
        ([step("a", results=[{"content": "x\n\n[error] tool reported failure"}])], (1, 1)),
        ([step("a", results=[{"content": "Wall time: 1 seconds\nProcess exited with code 2\nOutput:"}])], (1, 1)),
        ([step("a", is_copied_context=True), step()], (0, 0)),
    ],
)
def test_atif_calls(project, steps, expected):
    assert totals(project, [atif(*steps)], *CALLS) == expected


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (atif(step(), step(), final_metrics={"total_prompt_tokens": 99}), (2, 20, 4)),
        (atif(step(), step(), name="claude-code"), (1, 10, 2)),
        (atif(step(llm_call_count=3), step(llm_call_count=0, metrics=None)), (3, 10, 2)),
        (atif(step(metrics=None), final_metrics={"total_prompt_tokens": 9}), (1, 9, None)),
        (atif(step(), step("a", metrics=None), step("b", metrics=None), name="claude-code"), (1, 10, 2)),
        (atif(step(timestamp="1"), step("a", metrics=None, timestamp="1")), (1, 10, 2)),
        (atif(step(timestamp="1"), step("a", metrics=None, timestamp="2")), (2, None, None)),
        (atif(step(extra={"api_call_id": "r"}), step(extra={"api_call_id": "r"})), (1, 10, 2)),
        (atif(step(), schema_version="1.4"), (1, 10, 2)),
    ],
)
def test_atif_usage(project, record, expected):
    assert totals(project, [record], *USAGE) == expected


def test_atif_commands_in_text_do_not_pass(project):
    record = atif(step(results=[{"content": "$ rm -rf /"}]))
    assert project.findings(rule("forbids", "args_match = 'rm'"), [record]) == ["forbids?@1"]


def test_atif_subagents_count_but_do_not_answer(project):
    done = [{"content": ""}]
    children = [atif(step(key, results=done), trajectory_id=key) for key in ("named", "unnamed")]
    spawn = step("task", results=[{"subagent_trajectory_ref": [{"trajectory_id": "named"}]}])
    late = step("inline", results=done, extra={"is_sidechain": True})
    record = atif(spawn, step(message="Done."), late, subagent_trajectories=children)
    assert totals(project, [record], *CALLS, "model_calls") == (4, 0, 5)
    assert project.findings(rule("ends"), [record]) == []


@pytest.mark.parametrize(
    ("record", "gap"),
    [
        (atif(step("exec"), name="codex"), "tool_calls"),
        (atif(step("exec")), None),
        (atif(step("Task"), name="claude-code"), "subagents"),
        (atif(step("Task"), step(extra={"is_sidechain": True}), name="claude-code"), None),
        (atif(step("t", results=[{"subagent_trajectory_ref": [{"trajectory_path": "a.json"}]}])), "subagents"),
        (atif(step(extra={"stop_reason": "tool_use"})), "tool_calls"),
        (atif(step(), extra={"expected_actions": [{"name": "rm", "arguments": {}}]}, task={"command": "ls"}), None),
    ],
)
def test_atif_hidden_calls(record, gap):
    assert getattr(run_of([record]).gaps.get("tool_calls"), "aspect", None) == gap


def answered(tool, content, **args):
    call = {"tool_call_id": tool, "function_name": tool, "arguments": args}
    return step(tool_calls=[call], results=[{"source_call_id": tool, "content": content}])


IN_BACKGROUND = answered("Bash", "Command running in background with ID: b1. Output is in a file")
IN_SESSION = answered("exec_command", "Process running with session ID 7\nOutput:\n")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([IN_BACKGROUND], [STILL_RUNNING]),
        ([IN_BACKGROUND, answered("TaskOutput", "<task_id>b1</task_id>\n<status>failed</status>")], [False, True]),
        ([IN_SESSION, answered("write_stdin", "Process exited with code 1\nOutput:\n", session_id=7)], [False, True]),
        ([answered("exec_command", "Command blocked by PreToolUse hook: no")], [False]),
    ],
)
def test_atif_outcomes_in_the_agents_own_words(steps, expected):
    assert outcomes([atif(*steps, name="codex")]) == expected


def test_atif_reply_that_was_cut_off():
    assert not run_of([atif(step(message="So", extra={"stop_reason": "max_tokens"}))]).ended


def test_atif_user_is_only_the_person():
    steps = [{"source": "user", "message": text} for text in ("<environment_context>", "Stop hook feedback: a", "Go")]
    assert user_words([atif(*steps)]) == [("Go", False)]


def test_atif_keeps_the_steps_around_a_bad_one(project):
    report = project.stats([atif(step(), 7, step())])
    assert report["runs"][0]["model_calls"] == 2
    assert "/steps/1" in report["errors"][0]["message"]


def test_atif_v2_is_refused_once(project):
    report = project.stats([{"type": "meta", "meta": {"schema_version": "ATIF-v2.0"}}, {"type": "step", "step": {}}])
    (error,) = report["errors"]
    assert "ATIF-v2.0 is not supported" in error["message"]
    assert (report["exit"], report["runs"]) == (2, [])


def swe(actions, history=(), status="submitted", **stats):
    steps = [{"action": action, "thought": "", "observation": ""} for action in actions]
    return {"trajectory": steps, "history": history, "info": {"exit_status": status, "model_stats": stats}}


def test_swe_agent_names_tools_from_its_own_replies(project):
    def reply(tool, **keys):
        return {"role": "assistant", "action": "ls", "tool_calls": [{"function": {"name": tool}}], **keys}

    record = swe(["pwd", "ls", "submit\n"], [reply("demo", is_demo=True), reply("bash")], tokens_sent=0)
    assert totals(project, [record], "tools", *USAGE) == ({"pwd": 1, "bash": 1, "submit": 1}, 3, None, None)


def test_swe_agent_out_of_budget(project):
    record = swe(["ls", "exit_cost"], status="submitted (exit_cost)", api_calls=3)
    assert totals(project, [record], "model_calls", "tool_calls", "ended") == (3, 1, False)


@pytest.mark.parametrize(
    "observation",
    [
        "The command 'pytest' was cancelled because it took more than 30 seconds.",
        "Operation 'vim' is not supported by this environment.",
    ],
)
def test_swe_agent_stopped_the_command(observation):
    assert outcomes([swe([]) | {"trajectory": [{"action": "a", "observation": observation}]}]) == [False]


def test_swe_agent_call_that_only_the_history_has():
    history = [{"role": "assistant", "action": action} for action in ("ls", "rm a")]
    assert "tool_calls" in run_of([swe(["ls"], history)]).gaps


def mini(*messages, status="Submitted"):
    return {"info": {"mini_version": "2", "exit_status": status}, "messages": messages}


def fenced(command, fence="bash"):
    return {"role": "assistant", "content": f"Next.\n```{fence}\n{command}\n```"}


@pytest.mark.parametrize("last", [{"role": "exit", "extra": {}}, {"role": "user", "content": "diff"}])
def test_mini_submission_answers_its_call(project, last):
    record = mini(fenced("false"), {"role": "user", "content": "<returncode>1</returncode>"}, fenced(SUBMIT), last)
    assert totals(project, [record], *CALLS, "ended") == (2, 1, True)


def test_mini_command_that_the_user_rejected():
    text = "Command not executed. The user rejected your command with the following message: no"
    records = [mini(fenced("rm a"), {"role": "user", "content": text})]
    assert (outcomes(records), user_words(records)) == ([False], [("no", False)])


def test_mini_bills_a_malformed_reply(project):
    extra = {"interrupt_type": "FormatError", "response": {"usage": {"prompt_tokens": 7, "completion_tokens": 1}}}
    record = mini({"role": "user", "content": "Try again", "extra": extra}, status="")
    assert totals(project, [record], *USAGE, "ended") == (1, 7, 1, False)


def test_mini_as_a_bare_array(project):
    prompt = {**fenced("example", "mswea_bash_command"), "role": "system"}
    text = json.dumps([prompt, fenced("ls", "mswea_bash_command")], indent=1)
    assert totals(project, text, "input_format", "tools") == ("swe-agent", {"bash": 1})


def test_mini_with_the_responses_api(project):
    extra = {"actions": [{"command": "false", "tool_call_id": "c"}]}
    reply = {"object": "response", "output": [], "usage": {"input_tokens": 7, "output_tokens": 1}, "extra": extra}
    result = {"type": "function_call_output", "call_id": "c", "output": "", "extra": {"returncode": 1}}
    assert totals(project, [mini(reply, result)], *CALLS, *USAGE) == (1, 1, 1, 7, 1)


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [{"role": "user"}], "info": {}},
        {"traj": [{"role": "user"}], "info": {}},
        {"trajectory": [{"role": "user"}], "info": {}},
        {"role": "system", "content": "Use ```bash"},
        {"type": "user", "sessionId": "s"},
        {"type": "tool_use", "id": "a", "name": "t"},
    ],
)
def test_other_formats_are_not_claimed(record):
    assert not any(FORMATS[name].recognises(record) for name in ("gemini-chat", "gemini-stream", "atif", "swe-agent"))


def test_mini_result_of_a_command_that_was_not_found():
    record = mini(fenced("rm -rf /", "sh"), {"role": "user", "content": "<returncode>0</returncode>"})
    assert "tool_calls" in run_of([record]).gaps


def test_atif_steps_far_apart_are_not_one_response(project):
    record = atif(step(timestamp="1"), step("a", metrics=None, timestamp="2"), name="claude-code")
    assert totals(project, [record], "model_calls") == (2,)


def test_atif_command_in_text_beside_real_calls():
    record = atif(step("a"), step(message='{"keystrokes": "rm -rf /"}', results=[{"content": ""}]))
    assert "tool_calls" in run_of([record]).gaps


def test_atif_subagent_of_an_agent_with_no_reader():
    assert "subagents" in run_of([atif(answered("task", "done", prompt="Fix it"), name="opencode")]).gaps


@pytest.mark.parametrize(
    "words", ["Exit code 1\nboom", "The user doesn't want to proceed with this tool use.", "Command timed out after 2m"]
)
def test_atif_failure_in_claudes_words(words):
    assert outcomes([atif(answered("Bash", words), name="claude-code")]) == [False]


def test_atif_calls_with_no_result_go_back_to_their_time():
    def step(second, **keys):
        return {"source": "agent", "timestamp": f"2026-01-01T00:00:0{second}Z", "message": "", **keys}

    def calls(tool):
        return [{"tool_call_id": tool, "function_name": tool, "arguments": {}}]

    answered = step(3, tool_calls=calls("edit"), observation={"results": [{"content": "ok"}]})
    steps = [step(1), answered, step(4, message="Done."), step(2, tool_calls=calls("read"))]
    trace = [{"schema_version": "ATIF-v1.2", "agent": {"name": "claude-code"}, "steps": steps}]
    (timeline,) = timelines(trace)
    assert [event.tool for event in timeline.events if hasattr(event, "tool")] == ["read", "edit"]
    assert (timeline.run.ended, timeline.run.final_text) == (True, "Done.")
