import json

import pytest

from formats.agent_events import events, outcomes
from helpers import call, model, result, rule, start_call
from tracecheck.formats.options import ReadOptions
from tracecheck.trace.events import Call, Result, Turn
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import STILL_RUNNING
from tracecheck.trace.skipping import MOST_HELD

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
LAUNCHED = "Command running in background with ID: b1"
SKIP = "[input]\nskip_denied = true\n"
AT = Origin("t", 1)


def claude(output, **keys):
    use = {"type": "tool_use", "id": "1", "name": "Bash", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "1", "content": output, "is_error": True}
    line = {"parentUuid": None, "sessionId": "s"}
    return [
        {**line, "type": "assistant", "message": {"id": "a", "content": [use]}},
        {**line, "type": "user", "message": {"content": [answer]}, **keys},
    ]


def codex(output, *between):
    request = {"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": "{}"}
    answer = {"type": "function_call_output", "call_id": "c", "output": output}
    told = [{"type": "event_msg", "payload": event} for event in between]
    return [{"type": "response_item", "payload": request}, *told, {"type": "response_item", "payload": answer}]


def codex_exec(status):
    item = {"id": "1", "type": "command_execution", "command": "ls", "status": status, "aggregated_output": ""}
    return [{"type": "item.completed", "item": item}, {"type": "turn.completed"}]


def gemini(error):
    answer = [{"functionResponse": {"response": {"error": error}}}]
    request = {"id": "1", "name": "replace", "args": {}, "status": "cancelled", "result": answer}
    return [{"sessionId": "s", "projectHash": "p", "messages": [{"type": "gemini", "id": "m", "toolCalls": [request]}]}]


def atif(output):
    request = {"tool_call_id": "c", "function_name": "Bash", "arguments": {}}
    step = {"source": "agent", "tool_calls": [request], "observation": {"results": [{"content": output}]}}
    return [{"schema_version": "ATIF-v1.8", "agent": {"name": "claude-code"}, "steps": [step]}]


def mini(text):
    reply = {"role": "assistant", "content": "", "extra": {"actions": [{"command": "ls"}]}}
    return [{"trajectory_format": "mini-swe-agent-1", "messages": [reply, {"role": "user", "content": text}]}]


APPROVAL = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "go"}]},
    {"type": "mcp_approval_request", "id": "r", "name": "drop", "arguments": "{}"},
    {"type": "mcp_approval_response", "approval_request_id": "r", "approve": False},
]
DENIED = [
    claude(REJECTED),
    claude("Permission to use Bash with command a\nb has been denied."),
    claude("PreToolUse:Bash hook error: [guard]: no"),
    claude("<tool_use_error>Sibling tool call errored</tool_use_error>"),
    claude("<tool_use_error>InputValidationError: Bash failed</tool_use_error>"),
    claude("a hook's own words", toolDenialKind="permission-rule"),
    [claude("")[0], *claude("of a call that is written twice", toolDenialKind="permission-rule")],
    codex("Command blocked by PreToolUse hook: no"),
    codex('exec_command failed for `rm a`: CreateProcess { message: "Rejected(\\"no\\")" }'),
    codex("a reviewer's own words", {"type": "exec_command_end", "call_id": "c", "status": "declined"}),
    codex_exec("declined"),
    gemini("[Operation Cancelled] Reason: User denied execution."),
    gemini("Tool execution blocked: no"),
    atif("Claude requested permissions to write to a, but you haven't granted it yet."),
    mini("Command not executed. Switching to human mode"),
    APPROVAL,
    [start_call("t", output="Tool execution was not approved.")],
    [start_call("t", output="User rejected the tool call for `t` with id 1")],
    [start_call("t", denied=True)],
    [start_call("t", id="1"), {"type": "tool_result", "id": "1", "denied": True}],
]
ONLY_FAILED = [
    claude("Exit code 1\nPermission denied"),
    claude("<tool_use_error>String to replace not found in file.</tool_use_error>"),
    claude("stopped", toolDenialKind="interrupted"),
    codex("Process exited with code 1\nOutput:\npatch rejected"),
    codex("aborted by user after 3s"),
    codex_exec("failed"),
    gemini("[Operation Cancelled] Reason: User cancelled tool execution."),
    mini(f"<returncode>1</returncode>{REJECTED}"),
    [call("t", ok=False, output="Permission denied")],
]


def stored(project, trace):
    project.write("t.jsonl", trace)
    return list(map(json.loads, project.cli("show", "t.jsonl", "--format", "jsonl").stdout.splitlines()))


@pytest.mark.parametrize(("trace", "denied"), [(one, one in DENIED) for one in DENIED + ONLY_FAILED])
def test_a_denial_is_told_from_a_failure_and_is_stored(project, trace, denied):
    for records in (trace, stored(project, trace)):
        assert [(one.ok, one.denied) for one in events(records, Result)] == [(False, denied)]


def test_skip_denied_leaves_a_call_out_of_rules_and_totals(project):
    trace = [start_call("rm", id="1"), call("rm", ok=False), {**result("1", ok=False), "denied": True}]
    assert project.findings(rule("forbids", "tool = 'rm'"), trace) == ["forbids@1", "forbids@2"]
    assert project.findings(SKIP + rule("forbids", "tool = 'rm'"), trace) == ["forbids@2"]
    (run,) = project.stats(trace, "--rules", "rules.toml")["runs"]
    assert (run["tool_calls"], run["failed_tool_calls"]) == (1, 1)


def test_what_follows_a_skipped_call_is_renumbered():
    file = TraceFile("t", ReadOptions(skip_denied=True))
    run = file.open_run(AT)
    refused, kept = run.call(AT, "a", {}), run.call(AT, "b", {})
    assert not any(type(event) is Call for event in file.take_events()[0][1])
    run.result(AT, refused, "", denied=True)
    run.result(AT, kept, "", True)
    run.turn(AT, "done")
    first, answer, turn = (event for event in file.take_events()[0][1] if type(event) in (Call, Result, Turn))
    assert (first.tool, first.index, answer.call, turn.calls_before) == ("b", 0, first, 1)


def test_an_unanswered_call_holds_back_only_so_much():
    file = TraceFile("t", ReadOptions(skip_denied=True))
    run = file.open_run(AT)
    waiting = run.call(AT, "a", {})
    for _ in range(MOST_HELD):
        run.turn(AT, "")
    assert len(file.take_events()[0][1]) > MOST_HELD
    run.result(AT, waiting, "", denied=True)
    assert file.take_events()[0][1][0].denied
    assert "did not leave it out" in str(file.diagnostics.first_warnings)


def test_the_actions_of_a_stored_call_are_ignored(project):
    actions = [{"action": "run", "argv": ["ls"], "command": "ls"}]
    report = project.check(
        rule("forbids", "tool = 'rm'"), [call("Bash", actions=actions), model("ok"), {"type": "end"}]
    )
    assert (report["exit"], report["findings"], report["warnings"]) == (0, [], [])


def test_a_flag_on_a_launch_is_no_outcome(project):
    launch = call("Bash", {"run_in_background": True}, output=LAUNCHED)
    assert outcomes([launch]) == [STILL_RUNNING]
    assert outcomes([{**launch, "output": f"{LAUNCHED}\n3 passed"}]) == [True]
    finished = [start_call("Bash", launch["args"], id="1"), {**result("1", output=LAUNCHED), "running": False}]
    assert [(one.ok, one.output) for one in events(stored(project, finished), Result)] == [(True, LAUNCHED)]
