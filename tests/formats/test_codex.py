import json

import pytest

from formats.agent_events import events, outcomes, run_of, user_words
from helpers import rule
from tracecheck.formats.codex.exec_stream import unwrapped
from tracecheck.formats.codex.outputs import EXITED, read_output
from tracecheck.trace.events import Aside, Call, Result
from tracecheck.trace.recorder import STILL_RUNNING

RUNNING = "Chunk ID: a\nWall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\ncollecting\n"
THREAD = {"type": "thread.started", "thread_id": "t"}
TURN = {"type": "turn.started"}


def header(name="s", **keys):
    return {"type": "session_meta", "payload": {"id": name, **keys}}


def item(kind, **keys):
    return {"type": "response_item", "payload": {"type": kind, **keys}}


def event(kind, /, **keys):
    return {"type": "event_msg", "payload": {"type": kind, **keys}}


def says(role, text):
    return item("message", role=role, content=[{"type": "input_text", "text": text}])


def call(call_id="c", name="exec_command", **args):
    return item("function_call", name=name, call_id=call_id, arguments=json.dumps(args))


def output(text, call_id="c"):
    return item("function_call_output", call_id=call_id, output=text)


def exited(code, call_id="c"):
    return output(f"Chunk ID: a\nProcess exited with code {code}\nOutput:\n", call_id)


def tokens(last, total):
    usage = {"input_tokens": last, "cached_input_tokens": last // 2, "output_tokens": last // 10}
    return event("token_count", info={"last_token_usage": usage, "total_token_usage": {"input_tokens": total}})


def step(kind, phase="completed", **keys):
    return {"type": f"item.{phase}", "item": {"id": "item_0", "type": kind, **keys}}


def turn_done(total):
    return {"type": "turn.completed", "usage": {"input_tokens": total, "output_tokens": 1}}


def totals(project, records, *keys):
    report = project.stats(records)
    assert report["errors"] == []
    return [tuple(run[key] for key in keys) for run in report["runs"]]


@pytest.mark.parametrize(
    "records",
    [
        [tokens(100, 100), call(), exited(0), call("d"), exited(0, "d"), tokens(200, 300), says("assistant", "ok")],
        [call(), tokens(100, 100), exited(0), tokens(100, 100), says("assistant", "ok"), tokens(200, 300)],
        [call(), exited(0), says("developer", "saved"), tokens(100, 100), says("assistant", "ok"), tokens(200, 300)],
        [says("assistant", "a"), tokens(100, 9000), tokens(0, 9001), says("assistant", "ok"), tokens(200, 200)],
    ],
    ids=["before", "between-and-repeated", "after", "compacted-and-restarted"],
)
def test_tokens_find_their_response(project, records):
    assert totals(project, [header(), *records], "model_calls", "input_tokens", "ended") == [(2, 300, True)]


def test_a_response_without_tokens_makes_them_unknown(project):
    records = [header(), call(), exited(0), tokens(100, 100), call("d")]
    assert totals(project, records, "model_calls", "input_tokens") == [(2, None)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"output":"no","metadata":{"exit_code":1}}', ("no", False, EXITED)),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1\n", ("Exit code: 1\n", True, EXITED)),
        (RUNNING, ("collecting\n", None, "7")),
        ([{"text": "Script failed\nWall time 1 seconds\nOutput:"}, {"text": "no"}], ("no", False, EXITED)),
        ("Script running with cell ID 3\nWall time 1 seconds\nOutput:\n", ("", None, "cell 3")),
        ("patch rejected by user", ("patch rejected by user", False, None)),
        ("log\nProcess exited with code 1\n", ("log\nProcess exited with code 1\n", None, None)),
        (None, (None, None, None)),
    ],
)
def test_only_the_header_gives_the_outcome(text, expected):
    assert read_output(text) == expected


@pytest.mark.parametrize(
    ("later", "failures", "passes"),
    [
        ([exited(0, "p")], 0, True),
        ([exited(1, "p")], 1, False),
        ([event("exec_command_end", call_id="c", exit_code=1), exited(1, "p")], 1, False),
        ([output(RUNNING, "p")], 0, False),
        ([output("write_stdin failed: closed", "p"), call("q", "write_stdin", session_id=7), exited(0, "q")], 1, True),
    ],
)
def test_a_long_command_takes_its_later_exit_code(project, later, failures, passes):
    records = [header(), call(cmd="pytest"), output(RUNNING), call("p", "write_stdin", session_id=7), *later]
    assert totals(project, records, "failed_tool_calls") == [(failures,)]
    assert (outcomes(records)[0] is True) is passes


def test_an_event_flags_a_result_that_has_no_header(project):
    failure = event("mcp_tool_call_end", call_id="c", result={"Ok": {"isError": True}})
    assert totals(project, [header(), call(name="find"), failure, output("no")], "failed_tool_calls") == [(1,)]


def test_code_mode_hides_calls(project):
    records = [header(), item("custom_tool_call", name="exec", call_id="c", input="tools.exec_command(made)")]
    (finding,) = project.check(rule("forbids", "tool = 'exec_command'"), records)["findings"]
    assert finding["verdict"] == "abstain"


def test_every_kind_of_call_is_seen(project):
    records = [
        header(),
        item("local_shell_call", call_id="c", action={"command": ["ls"]}),
        exited(0),
        item("web_search_call", status="completed", action={"query": "q"}),
        item("teleport_call", status="failed"),
        says("assistant", "found"),
    ]
    tools = {"local_shell": 1, "web_search": 1, "teleport": 1}
    assert totals(project, records, "tools", "failed_tool_calls", "ended") == [(tools, 1, True)]


@pytest.mark.parametrize(
    ("marks", "ended"),
    [
        ([event("task_started"), event("task_complete")], True),
        ([event("task_complete"), event("task_started")], False),
        ([event("turn_aborted")], False),
        ([event("turn_aborted"), event("user_message", message="go on"), says("assistant", "ok")], True),
    ],
)
def test_the_last_turn_decides_the_end(project, marks, ended):
    assert totals(project, [header(), says("assistant", "hi"), *marks], "ended") == [(ended,)]


@pytest.mark.parametrize(
    ("phase", "later", "ended"),
    [
        ("final_answer", [], True),
        ("commentary", [], False),
        ("final_answer", [call()], False),
        ("final_answer", [event("turn_aborted")], False),
    ],
)
def test_a_final_answer_ends_a_turn_whose_mark_is_not_written_yet(phase, later, ended):
    reply = item("message", role="assistant", phase=phase, content=[{"type": "output_text", "text": "Done."}])
    assert run_of([header(), event("task_started"), reply, *later]).ended is ended


OLD_PROMPT = event("user_message", message="hi")
NEW_PROMPT = event("item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": "hi"}]})


@pytest.mark.parametrize("announced", [[], [OLD_PROMPT], [NEW_PROMPT], [OLD_PROMPT, NEW_PROMPT]])
def test_a_prompt_counts_once_and_injected_text_never(announced):
    run = run_of([header(), says("user", "<environment_context>"), says("user", "hi"), *announced, call()])
    assert (run.user_messages, run.system_messages) == (1, 1)


def test_a_subagent_has_no_user():
    run = run_of([header(source={"subagent": "review"}), OLD_PROMPT])
    assert (run.user_messages, "user" in run.gaps) == (0, True)


def test_state_for_rules():
    run = run_of(
        [
            header(),
            {"type": "turn_context", "payload": {"cwd": "/app", "approval_policy": "never", "model": "m"}},
            call(name="update_plan", plan=[{"step": "a", "status": "pending"}]),
            output("Plan updated"),
            call(name="update_plan", plan=[]),
            output("failed to parse function arguments"),
            {"type": "compacted", "payload": {"replacement_history": [call()["payload"]]}},
            event("context_compacted"),
        ]
    )
    assert (run.meta, run.last_turn.model) == ({"cwd": "/app", "auto": True}, "m")
    assert (run.todos, run.compactions, run.tool_calls) == ((("a", "pending"),), 1, 2)


def test_only_another_session_is_another_run(project):
    fork = [header("child", forked_from_id="s"), header(), call(), exited(0), header("child"), call(), exited(0)]
    assert totals(project, [*fork, header("other")], "tool_calls") == [(2,), (0,)]


def test_a_stray_result_loses_nothing_else(project):
    report = project.stats([header(), call(), exited(0, "stray"), exited(0), tokens(10, 10)])
    assert [error["line"] for error in report["errors"]] == [3]
    assert report["runs"][0]["failed_tool_calls"] == 0


def test_a_resumed_thread_is_one_run_with_its_last_total(project):
    first = [THREAD, TURN, step("command_execution", "started", command="a"), turn_done(10)]
    second = [THREAD, TURN, {"type": "error"}, step("command_execution", command="b", exit_code=0), turn_done(30)]
    keys = ("tool_calls", "failed_tool_calls", "input_tokens", "model_calls", "ended")
    assert totals(project, first + second, *keys) == [(2, 1, 30, None, True)]


def test_a_failed_turn_has_no_end_and_no_total(project):
    records = [THREAD, TURN, turn_done(10), TURN, {"type": "turn.failed"}]
    assert totals(project, records, "input_tokens", "ended") == [(None, False)]


def test_exec_items(project):
    records = [
        THREAD,
        step("web_search", "started", query=""),
        step("web_search", query="weather"),
        step("file_change", changes=[{"path": "a.py"}], status="failed"),
        step("mcp_tool_call", tool="find", arguments={}, error={"message": "no"}, status="failed"),
        step("todo_list", items=[{"text": "a", "completed": False}]),
        step("teleport", status="completed"),
    ]
    tools = {"web_search": 1, "file_change": 1, "find": 1, "teleport": 1}
    assert totals(project, records, "tools", "failed_tool_calls") == [(tools, 2)]
    assert project.findings(rule("requires", "args_match = 'weather'"), records) == []


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("/bin/bash -lc 'make test'", "make test"),
        ("zsh -lc ls", "ls"),
        (r"""/bin/zsh -lc "sed '1p' \"a b\" "'$X' """.strip(), """sed '1p' "a b" $X"""),
        ("bash -lc 'a' && rm b", "bash -lc 'a' && rm b"),
    ],
)
def test_the_shell_wrapper_is_removed(command, script):
    assert unwrapped(command) == script


def test_a_command_that_never_exits_keeps_its_output_and_has_no_outcome():
    (result,) = events([header(), call(cmd="serve"), output(RUNNING)], Result)
    assert (result.ok, result.output) == (STILL_RUNNING, "collecting\n")


def test_what_is_typed_into_a_process_has_no_outcome_until_it_exits():
    records = [header(), call(cmd="sh"), output(RUNNING), call("p", "write_stdin", session_id=7, chars="pytest\n")]
    records.append(output(RUNNING, "p"))
    assert outcomes(records) == [STILL_RUNNING, STILL_RUNNING]
    assert outcomes([*records, call("q", "write_stdin", session_id=7), exited(0, "q")]) == [True, True, True]


def test_a_script_takes_the_outcome_that_a_wait_gives():
    script = [call(name="exec"), output("Script running with cell ID 3\nOutput:\n")]
    waited = [call("w", "wait", cell_id="3"), output("Script failed\nOutput:\n", "w")]
    assert outcomes([header(), *script, *waited]) == [False, True]


@pytest.mark.parametrize(
    "text",
    [
        "Command blocked by PreToolUse hook: no",
        "Tool call blocked by PreToolUse hook: no",
        "unable to locate image at `a.png`: No such file",
        "image path `a` is not a file",
        'Wall time: 0.1 seconds\nOutput:\n[{"type":"text","text":"user rejected MCP tool call"}]',
    ],
)
def test_a_refusal_is_a_failure(text):
    assert outcomes([header(), call(), output(text)]) == [False]


@pytest.mark.parametrize(
    ("records", "names"),
    [
        ([header(), item("function_call", name="rm", namespace="mcp__gh", call_id="c")], ("mcp__gh__rm", "rm")),
        ([header(), item("function_call", name="rm", namespace="mcp__gh__", call_id="c")], ("mcp__gh__rm", "rm")),
        ([header(), item("function_call", name="rm", namespace="files", call_id="c")], ("rm", None)),
        ([THREAD, step("mcp_tool_call", server="gh", tool="rm")], ("mcp__gh__rm", "rm")),
    ],
)
def test_an_mcp_tool_is_named_with_its_server(records, names):
    assert [(one.tool, one.alias) for one in events(records, Call)] == [names]


def test_declared_tools_are_offered():
    tools = [{"type": "namespace", "name": "mcp__gh", "tools": [{"name": "rm"}]}, {"type": "web_search"}]
    assert run_of([header(), item("additional_tools", tools=tools)]).offered == ("mcp__gh__rm", "web_search")


@pytest.mark.parametrize(
    "records", [[header(), call(name="spawn_agent")], [THREAD, step("collab_tool_call", tool="spawn_agent")]]
)
def test_a_subagent_is_a_gap(records):
    assert "subagents" in run_of(records).gaps


COMMAND_END = event("exec_command_end", call_id="c", command=["ls"], exit_code=0)


@pytest.mark.parametrize(
    ("records", "gaps"),
    [
        ([call(), COMMAND_END, exited(0)], []),
        ([COMMAND_END, call(), exited(0)], []),
        ([event("web_search_end", call_id="w"), item("web_search_call", results="found")], []),
        ([COMMAND_END], ["tool_calls"]),
        ([event("item_completed", item={"type": "FileChange", "id": "f"})], ["tool_calls"]),
        ([event("exec_teleport", command="rm a")], ["tool_calls"]),
        ([event("agent_message", message="Done.")], ["model_text"]),
    ],
)
def test_an_event_must_repeat_a_response_item(records, gaps):
    assert list(run_of([header(), *records, event("task_complete")]).gaps) == gaps


@pytest.mark.parametrize(
    "last", [item("message", role="assistant", content="So", status="incomplete"), event("error", message="limit")]
)
def test_a_turn_that_was_cut_off_has_not_ended(last):
    assert not run_of([header(), says("assistant", "hi"), last, event("task_complete")]).ended


def test_words_in_a_block_of_an_unknown_type_are_a_gap():
    reply = item("message", role="assistant", content=[{"type": "novel", "text": "Done."}])
    assert "model_text" in run_of([header(), reply]).gaps


def test_only_the_person_is_the_user():
    answer = [call(name="request_user_input"), output('{"answers":{"q":{"answers":["Yes"]}}}')]
    records = [header(), says("user", "hi"), says("user", '<hook_prompt id="1">yes</hook_prompt>'), *answer]
    assert user_words(records) == [("hi", False), ("Yes", True)]


def test_thoughts_and_injected_text_are_kept_but_not_ciphertext():
    thought = item("reasoning", summary=[], content=[{"type": "text", "text": "thought"}], encrypted_content="cipher")
    records = [header(instructions="rules"), says("user", "hi"), OLD_PROMPT, says("user", "injected"), thought]
    assert [aside.value for aside in events(records, Aside)] == ["rules", "injected", "thought"]


@pytest.mark.parametrize(("end", "outcome"), [([turn_done(1)], STILL_RUNNING), ([], False)])
def test_a_command_can_outlive_its_turn(end, outcome):
    assert outcomes([THREAD, step("command_execution", "started", command="a", status="in_progress"), *end]) == [
        outcome
    ]


@pytest.mark.parametrize(("end", "warns"), [([turn_done(1)], False), ([{"type": "turn.failed"}], False), ([], True)])
def test_the_end_marker_of_a_stream(project, end, warns):
    assert ("lacks its closing" in str(project.stats([THREAD, TURN, *end])["warnings"])) is warns


@pytest.mark.parametrize("returned", [{"content": "x", "isError": True}, '{"content": [], "isError": true}'])
def test_an_mcp_error_is_a_failure(returned):
    assert read_output(returned)[1] is False
