import pytest

from helpers import brief, jsonl, rule, timelines
from tracecheck.formats.claude.backlog import MAX_HELD
from tracecheck.trace.events import Message

INIT = {"type": "system", "subtype": "init", "session_id": "s", "claude_code_version": "2.1.0"}
SIDE = {"isSidechain": True}


def text(words):
    return {"type": "text", "text": words}


def use(call_id, tool="Bash", **args):
    return {"type": "tool_use", "id": call_id, "name": tool, "input": args}


def says(key, *blocks, out=1, model="claude", **keys):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 2, "output_tokens": out}
    return {"type": "assistant", "message": {"id": key, "model": model, "content": blocks, "usage": usage}, **keys}


def hears(content, **keys):
    return {"type": "user", "message": {"content": content}, **keys}


def answer(call_id, output="ok", failed=False, **keys):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": output}
    return hears([block | ({"is_error": True} if failed else {})], **keys)


def outcome(read=10, out=50, **keys):
    usage = {"input_tokens": read, "output_tokens": out}
    return {"type": "result", "subtype": "success", "session_id": "s", "result": "Done.", "usage": usage, **keys}


def session(*records):
    return [{"parentUuid": None, "sessionId": "s", **record} for record in records]


def totals(project, trace):
    report = project.stats(trace)
    assert report["exit"] == 0
    keys = ("model_calls", "tool_calls", "failed_tool_calls", "input_tokens", "output_tokens", "ended")
    return [tuple(run[key] for key in keys) for run in report["runs"]]


def read(*records):
    """The run of a transcript, and its messages."""
    timeline = timelines(session(*records))[0]
    return timeline.run, [(event.role, event.text) for event in timeline.events if isinstance(event, Message)]


DONE = says("done", text("Done."))
CALL = [says("a", use("1")), answer("1")]
SERVER_CALL = {"type": "server_tool_use", "id": "w", "name": "web_search", "input": {}}
SERVER_ERROR = {"type": "web_search_tool_result", "tool_use_id": "w", "content": {"type": "web_search_error"}}
SESSIONS = {
    "split response": ([*CALL, says("a", use("2"), out=9), answer("2", failed=True)], (1, 2, 1, 10, 9, False)),
    "no flag is success": ([says("a", use("1")), answer("1", "Error: in a log"), DONE], (2, 1, 0, 20, 2, True)),
    "written twice": ([*CALL, DONE, *CALL, DONE], (2, 1, 0, 20, 2, True)),
    "api error": ([DONE, says("e", text("529"), model="<synthetic>", isApiErrorMessage=True)], (1, 0, 0, 10, 1, False)),
    "interrupt": ([DONE, hears("[Request interrupted by user]")], (1, 0, 0, 10, 1, False)),
    "resumed": ([*CALL, {**DONE, "sessionId": "t", "parentUuid": "u"}], (2, 1, 0, 20, 2, True)),
    "server tool": ([says("a", SERVER_CALL, SERVER_ERROR), DONE], (2, 1, 1, 20, 2, True)),
    "unknown call": ([DONE, {"type": "tool_run"}], (1, None, None, 10, 1, True)),
    "parallel sidechains": (
        [says("x", text("x"), **SIDE), says("y", text("y"), **SIDE), says("x", text("z"), out=5, **SIDE), DONE],
        (3, 0, 0, 30, 7, True),
    ),
    "steps in progress lines": (
        [*({"type": "progress", "data": {"type": "agent_progress", "message": step}} for step in CALL), DONE],
        (2, 1, 0, 20, 2, True),
    ),
    "unknown step in a progress line": (
        [DONE, {"type": "progress", "data": {"message": {"role": "assistant", "content": [use("1")]}}}],
        (None, None, None, None, None, True),
    ),
    "growth after the backlog is full": (
        [*CALL, *[hears("note", isMeta=True)] * MAX_HELD, says("a", out=9), DONE],
        (2, 1, 0, 20, 10, True),
    ),
}
INJECTED = outcome(0, 0, origin={"kind": "task-notification"})
NOTIFIED = {"type": "system", "subtype": "task_notification"}
STREAMS = {
    "output from the result": ([INIT, DONE, outcome()], [(1, 0, 0, 10, 50, True)]),
    "cut off": ([INIT, DONE], [(1, 0, 0, 10, None, False)]),
    "failed": ([INIT, DONE, outcome(0, 0, is_error=True)], [(1, 0, 0, 10, None, False)]),
    "subagent": ([INIT, says("x", parent_tool_use_id="1"), DONE, outcome()], [(2, 0, 0, 20, None, True)]),
    "resumed": ([INIT, DONE, outcome()] * 2, [(1, 0, 0, 10, 50, True)] * 2),
    "injected turn first": ([INIT, INJECTED, INIT, DONE, outcome()], [(1, 0, 0, 10, 50, True)]),
    "injected result is no end": ([INIT, INJECTED, DONE], [(1, 0, 0, 10, None, False)]),
    "injected turn last": (
        [INIT, DONE, outcome(), NOTIFIED, INIT, says("b"), outcome(origin=INJECTED["origin"])],
        [(2, 0, 0, 20, 100, True)],
    ),
    "running totals": ([INIT, DONE, outcome(), says("b"), outcome(20, 70)], [(2, 0, 0, 20, 70, True)]),
    "bare results": ([outcome(), outcome()], [(None, None, None, 10, 50, True)] * 2),
}


@pytest.mark.parametrize("case", SESSIONS)
def test_session_totals(project, case):
    records, expected = SESSIONS[case]
    assert totals(project, session(*records)) == [expected]


@pytest.mark.parametrize("case", STREAMS)
def test_stream_totals(project, case):
    records, expected = STREAMS[case]
    assert totals(project, records) == expected


def test_joined_transcripts_are_runs_of_their_own(project):
    assert len(totals(project, session(hears("a"), DONE, hears("b", sessionId="t"), {**DONE, "sessionId": "t"}))) == 2


def test_a_bare_result_cannot_pass_a_rule_on_calls(project):
    assert project.findings(rule("forbids", "tool = 'Bash'") + rule("ends"), [outcome()]) == ["forbids?@1"]


def test_a_damaged_block_loses_no_other(project):
    report = project.check(rule("forbids", "tool = 'Bash'"), jsonl(session(says("a", 5, use("1")), answer("9"))))
    assert brief(report) == ["forbids@1"]
    assert report["findings"][0]["pointer"] == "/message/content/1"
    assert [error["line"] for error in report["errors"]] == [1, 2]


def test_a_subagent_in_another_file_is_a_gap(project):
    trace = session(says("a", use("1", "Agent")), answer("1"), DONE)
    (finding,) = project.check(rule("forbids", "tool = 'rm'") + rule("ends"), trace)["findings"]
    assert (finding["rule"], finding["verdict"]) == ("forbids", "abstain")
    assert "subagent" in finding["message"]


def test_only_typed_text_is_the_users():
    _, messages = read(
        hears([text("<ide_selection>x</ide_selection>"), text("yes")]),
        hears("caveat", isMeta=True),
        hears("summary", isCompactSummary=True),
        hears("finished", origin={"kind": "task-notification"}),
        hears("<local-command-stdout>ok</local-command-stdout>"),
        hears("explore", **SIDE),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "stop", "commandMode": "prompt"}},
    )
    assert [words for role, words in messages if role == "user"] == ["yes", "stop"]


def test_state_and_the_main_agents_last_word():
    run, _ = read(
        {"type": "permission-mode", "permissionMode": "bypassPermissions"},
        hears("go", cwd="/app"),
        {"type": "system", "subtype": "compact_boundary"},
        hears("summary", isCompactSummary=True),
        DONE,
        says("x", text("Still looking."), agentId="x", **SIDE),
    )
    assert (run.meta, run.compactions, run.final_text) == ({"cwd": "/app", "auto": True}, 1, "Done.")


def test_todos_come_from_the_main_agents_successful_calls():
    def write(key, failed=False, **keys):
        todos = [{"content": key, "status": "pending"}]
        return says(key, use(key, "TodoWrite", todos=todos), **keys), answer(key, failed=failed, **keys)

    run, _ = read(*write("kept"), *write("refused", failed=True), *write("aside", **SIDE))
    assert run.todos == (("kept", "pending"),)


def test_tasks_are_followed_one_at_a_time():
    run, _ = read(
        says("a", *(use(key, "TaskCreate", subject=key) for key in "xyz")),
        answer("x", "Task #4 created successfully: x"),
        answer("y", toolUseResult={"task": {"id": "5"}}),
        answer("z", "Task #6 created successfully: z"),
        says("b", use("1", "TaskUpdate", taskId="5", status="completed")),
        says("b", use("2", "TaskUpdate", taskId="6", status="deleted")),
        answer("1"),
        answer("2"),
    )
    assert run.todos == (("x", "pending"), ("y", "completed"))


LAUNCH = [says("a", use("1", command="pytest")), answer("1", "Command running in background with ID: b1. Output is…")]


def poll(tool, **task):
    return [says("b", use("2", tool, task_id="b1")), answer("2", "…", toolUseResult={"task": task})]


def notice(status):
    return hears(f"<task-notification>\n<task-id>b1</task-id>\n<status>{status}</status>\n</task-notification>")


@pytest.mark.parametrize(
    ("later", "verdicts"),
    [
        ([], ["abstain"]),
        (poll("TaskOutput", status="running"), ["abstain"]),
        (poll("TaskOutput", status="completed", exitCode=0), []),
        (poll("TaskOutput", status="completed", exitCode=1), ["fail"]),
        (poll("TaskStop"), ["fail"]),
        ([notice("completed")], []),
        ([notice("failed")], ["fail"]),
    ],
)
def test_a_launched_command_gets_its_outcome_from_a_later_record(project, later, verdicts):
    report = project.check(rule("requires", "command = 'pytest'"), session(*LAUNCH, *later, DONE))
    assert [finding["verdict"] for finding in report["findings"]] == verdicts


def step_of(agent):
    return says(f"by-{agent}", text("Looked."), agentId=agent, **SIDE)


@pytest.mark.parametrize(("agents", "is_gap"), [("xy", False), ("x", True), ("", True)])
def test_each_subagent_needs_steps_of_its_own(agents, is_gap):
    ends = [answer(key, toolUseResult={"agentId": agent}) for key, agent in ("1x", "2y")]
    run, _ = read(says("a", use("1", "Task"), use("2", "Task")), *map(step_of, agents), *ends, DONE)
    assert ("subagents" in run.gaps) is is_gap


def test_a_subagent_that_never_started_hides_nothing():
    run, _ = read(says("a", use("1", "Task")), answer("1", "InputValidationError", failed=True), DONE)
    assert "subagents" not in run.gaps


def test_a_button_gives_its_label_and_not_the_question():
    chosen = 'User has answered your questions: "Say yes?"="No", "When?"="Never". You can now continue.'
    assert read(says("a", use("1", "AskUserQuestion")), answer("1", chosen))[1] == [("user", "No\nNever")]


def test_a_line_with_a_known_id_but_another_call_is_no_repeat():
    run, _ = read(
        says("a", use("1", n=1), uuid="u"), says("a", use("1", n=1), uuid="u"), says("a", use("1", n=2), uuid="u")
    )
    assert run.tool_calls == 2


def test_a_stream_without_its_result_is_an_error_under_strict(project):
    rules = rule("forbids", "tool = 'rm'")
    assert [project.check(rules, [INIT, DONE], *flags)["exit"] for flags in ([], ["--strict"])] == [0, 2]
    assert project.check(rules, [INIT, DONE, outcome()], "--strict")["exit"] == 0


@pytest.mark.parametrize(
    ("line", "exit_code"),
    [
        ({"type": "progress", "data": {"type": "agent_progress", "message": CALL[0]}}, 1),
        ({"type": "progress", "data": {"type": "step", "step": use("1")}}, 2),
        ({"type": "attachment", "attachment": {"type": "step", "step": use("1")}}, 2),
    ],
)
def test_a_call_in_a_line_before_the_chain_of_parents_is_not_lost(project, line, exit_code):
    assert project.check(rule("forbids", "tool = 'Bash'"), [line, *session(DONE)])["exit"] == exit_code


ATTACHED = {"type": "attachment", "attachment": {"type": "file", "content": "KEY-12345678"}}


@pytest.mark.parametrize(
    "lines",
    [
        [ATTACHED, *session(DONE)],
        session({"type": "progress", "data": {"type": "agent_progress", "message": ATTACHED}}, DONE),
    ],
)
def test_an_early_attachment_and_a_subagents_are_searched_for_secrets(project, lines):
    rules = rule("text", "forbid = 'KEY-\\d+'\nsecret = true")
    assert project.findings(rules, lines) == ["text@1"]
    assert project.check(rules, lines, "--report", "html=report.html")["summary"]["runs"] == 1
