"""Gemini CLI, ATIF and SWE-agent: the traps of each format."""

import json

import pytest

from helpers import rule
from tracecheck.formats.registry import FORMATS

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
        (shell("1", status="executing", result=None), 1),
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


def mini(*messages, status="Submitted"):
    return {"info": {"mini_version": "2", "exit_status": status}, "messages": messages}


def fenced(command, fence="bash"):
    return {"role": "assistant", "content": f"Next.\n```{fence}\n{command}\n```"}


@pytest.mark.parametrize("last", [{"role": "exit", "extra": {}}, {"role": "user", "content": "diff"}])
def test_mini_submission_answers_its_call(project, last):
    record = mini(fenced("false"), {"role": "user", "content": "<returncode>1</returncode>"}, fenced(SUBMIT), last)
    assert totals(project, [record], *CALLS, "ended") == (2, 1, True)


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
