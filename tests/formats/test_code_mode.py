import json
import time

import pytest

from formats.agent_events import events, run_of
from helpers import rule, timelines
from tracecheck.formats.codex.code_mode.script import read_script
from tracecheck.trace.events import Result
from tracecheck.trace.recorder import NOT_SHOWN, STILL_RUNNING

HEADER = {"type": "session_meta", "payload": {"id": "s", "cwd": "/w"}}
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"
BLOCKED = "Script error:\nCommand blocked by PreToolUse hook: no"


def item(kind, **keys):
    return {"type": "response_item", "payload": {"type": kind, **keys}}


def script(source, call_id="c"):
    return item("custom_tool_call", name="exec", call_id=call_id, input=source)


def printed(*texts, state="completed", call_id="c"):
    blocks = [f"Script {state}\nWall time 0.1 seconds\nOutput:\n", *texts]
    return item("custom_tool_call_output", call_id=call_id, output=[{"type": "input_text", "text": t} for t in blocks])


def completed(kind, number, **keys):
    return {
        "type": "event_msg",
        "payload": {"type": "item_completed", "item": {"type": kind, "id": f"exec-{number}", **keys}},
    }


def ran(command, code=0, number=1):
    argv = ["/bin/sh", "-lc", command]
    return completed("CommandExecution", number, command=argv, exit_code=code, aggregated_output="out")


def runs(command):
    return f"await tools.exec_command({{cmd: {json.dumps(command)}}})"


def returned(output="", **keys):
    return json.dumps({"wall_time_seconds": 0.1, **keys, "output": output})


def inner(*records):
    """Each inner call's command or tool, outcome and output; and whether the run has a gap in its calls."""
    results = sorted(events([HEADER, *records], Result), key=lambda result: result.call.index)
    calls = [
        (result.call.args.get("cmd", result.call.tool), "denied" if result.denied else result.ok, result.output)
        for result in results
        if result.call.tool not in ("exec", "wait")
    ]
    return calls, "tool_calls" in run_of([HEADER, *records]).gaps


@pytest.mark.parametrize(
    "source",
    [
        'await tools.exec_command({"cmd": "ls a",})',
        "await tools['exec_command']({cmd: 'ls\\x20\\u0061'})",
        "const cmd = `ls a`\nconst r = await tools.exec_command({cmd})",
        "const args = {cmd: 'ls ' + 'a'}; tools.exec_command(args)",
        "tools.exec_command({cmd: ['ls', String.raw`a`].join(' ')})",
        "// tools.x()\n/* tools.y() */ text('tools.z()', /tools.w(')/, 1 / 2); tools.exec_command({cmd: 'ls a'})",
        "text(`got ${await tools.exec_command({cmd: 'ls a'})}`)",
        "if (x) { text({tools: a.tools}) }\ntry { await tools.exec_command({cmd: 'ls a'}) } catch (e) {}",
    ],
)
def test_literal_arguments_are_read(source):
    found = read_script(source)
    assert [(site.tool, site.args) for site in found.sites] == [("exec_command", {"cmd": "ls a"})]
    assert not found.is_opaque


@pytest.mark.parametrize(
    "source",
    [
        "await tools.exec_command({cmd: `ls ${x}`})",
        "await tools.exec_command({cmd: 'ls' + x})",
        "await tools.exec_command({cmd: 'ls', ...more})",
        "let cmd = 'ls'; cmd = x; await tools.exec_command({cmd})",
        "const cmd = 'ls'.replace(a, b); await tools.exec_command({cmd})",
        "const a = {cmd: 'ls'}; a.cmd = x; await tools.exec_command(a)",
        "for (const x of xs) await tools.exec_command({cmd: 'ls'})",
        "xs.map(x => tools.exec_command({cmd: 'ls'}))",
        "if (x) { text(1); await tools.exec_command({cmd: 'ls'}) }",
        "x && await tools.exec_command({cmd: 'ls'})",
        "if (x) exit(); await tools.exec_command({cmd: 'ls'})",
        "await tools[name]({})",
        "const {exec_command} = tools",
        "globalThis['too' + 'ls'].x()",
        "text('unfinished",
    ],
)
def test_what_is_not_certain_is_a_gap_and_no_call(source):
    assert inner(script(source), printed()) == ([], True)


def test_a_script_with_no_calls_is_no_gap():
    assert inner(script("text(ALL_TOOLS.length)"), printed("3")) == ([], False)


def test_records_answer_the_literals_in_the_order_written():
    source = script(f"await Promise.all([{runs('a')}, {runs('b')}, {runs('a')}])")
    records = [ran("b", 1, 1), ran("a", 0, 2), ran("a", 2, 3), ran("a", 2, 3)]
    assert inner(source, *records, printed()) == ([("a", True, "out"), ("b", False, "out"), ("a", False, "out")], False)


def test_records_show_what_a_loop_ran():
    source = script("for (const cmd of xs) await tools.exec_command({cmd})")
    assert inner(source, ran("a"), ran("b", 1, 2), printed()) == ([("a", True, "out"), ("b", False, "out")], False)


def test_a_command_that_a_hook_rewrote_counts_once():
    assert inner(script(runs("ls")), ran("rtk ls"), printed()) == ([("rtk ls", True, "out")], False)


def test_records_of_patches_say_nothing_of_commands():
    source = script("await tools.apply_patch(made); for (const cmd of xs) await tools.exec_command({cmd})")
    changes = {"/w/a.py": {"type": "add", "content": "x\n"}, "/w/b.py": {"type": "delete"}}
    records = [source, completed("FileChange", 1, changes=changes, status="completed"), printed()]
    assert inner(*records) == ([("apply_patch", True, "")], True)
    patch = events([HEADER, *records], Result)[0].call.args["input"]
    assert "*** Add File: /w/a.py\n+x\n*** Delete File: /w/b.py" in patch


def test_an_mcp_call_has_its_record_s_outcome():
    result = {"content": [{"type": "text", "text": "no"}], "isError": True}
    record = completed("McpToolCall", 1, server="my-git", tool="show", arguments={"n": 1}, result=result)
    calls, _ = inner(script("await tools.mcp__my_git__show({n: 1})"), record, printed())
    assert calls == [("mcp__my_git__show", False, "no")]


def test_a_record_may_come_after_its_script_has_ended():
    records = [script(f"{runs('a')}; {runs('b')}"), ran("a"), printed()]
    assert inner(*records)[0][1] == ("b", STILL_RUNNING, "")
    assert inner(*records, ran("b", 1, 2)) == ([("a", True, "out"), ("b", False, "out")], False)


@pytest.mark.parametrize(
    ("source", "texts", "calls"),
    [
        (f"const r = {runs('a')}; text(r.output)", ["1 failed"], [("a", NOT_SHOWN, "1 failed")]),
        (f"{runs('a')}; text('5 passed')", ["5 passed"], [("a", NOT_SHOWN, "")]),
        (
            f"text({runs('a')}); text({runs('b')})",
            [returned("x", exit_code=1), returned("y", exit_code=0)],
            [("a", False, "x"), ("b", True, "y")],
        ),
        (
            f"const a = {runs('a')}, b = {runs('b')}; text(b); text(a)",
            [returned("y", exit_code=0), returned("x", exit_code=1)],
            [("a", NOT_SHOWN, ""), ("b", NOT_SHOWN, "")],
        ),
        (f"await tools.apply_patch({json.dumps(PATCH)})", [], [("apply_patch", True, "")]),
        (f"try {{ await tools.apply_patch({json.dumps(PATCH)}) }} catch {{}}", [], [("apply_patch", NOT_SHOWN, "")]),
    ],
)
def test_without_records_the_output_shows_what_it_can(source, texts, calls):
    assert inner(script(source), printed(*texts)) == (calls, False)


def test_a_later_script_polls_a_command_to_its_end():
    first = [script(f"text({runs('a')})"), printed(returned("x", session_id=7))]
    poll = [script("text(await tools.write_stdin({session_id: 7}))"), printed(returned("y", exit_code=1))]
    assert inner(*first, *poll) == ([("a", False, "xy"), ("write_stdin", True, "y")], False)


def test_a_script_that_yields_is_followed_through_wait():
    wait = item("function_call", name="wait", call_id="w", arguments='{"cell_id": "4"}')
    records = [script(f"text({runs('a')})"), printed(state="running with cell ID 4"), wait]
    assert inner(*records, printed(returned("x", exit_code=1), call_id="w")) == ([("a", False, "x")], False)
    assert inner(*records) == ([("a", NOT_SHOWN, "")], False)


def test_a_refusal_belongs_to_the_call_that_it_stopped():
    failure, three = printed(BLOCKED, state="failed"), script(f"{runs('a')}; {runs('b')}; {runs('c')}")
    assert inner(script(runs("a")), failure)[0][0][:2] == ("a", "denied")
    calls, has_gap = inner(three, ran("a"), failure)
    assert ([call[:2] for call in calls], has_gap) == ([("a", True), ("b", "denied")], False)
    assert inner(three, failure) == ([], True)


def test_an_outcome_that_is_not_shown_survives_the_native_format(project):
    project.write("t.jsonl", [HEADER, script(runs("a")), printed()])
    lines = project.cli("show", "t.jsonl", "--format", "jsonl").stdout.splitlines()
    again = timelines(list(map(json.loads, lines)))[0]
    assert [event.ok for event in again.events if type(event) is Result] == [NOT_SHOWN, True]


def test_atif_gives_one_finding_for_a_literal_command(project):
    request = {"tool_call_id": "c", "function_name": "exec", "arguments": {"input": runs("git push")}}
    results = [{"source_call_id": "c", "content": "Script completed\nOutput:\n"}]
    step = {"source": "agent", "message": "", "tool_calls": [request], "observation": {"results": results}}
    trace = [{"schema_version": "ATIF-v1.8", "agent": {"name": "codex"}, "steps": [step]}]
    assert project.findings(rule("forbids", "command = 'git push'"), trace) == ["forbids@1"]


@pytest.mark.parametrize("piece", ["tools.a(", "tools.a([", "`${", "/*", "/[", "const a=[", "'\\", "const a='b'+"])
def test_hostile_scripts_take_linear_time(piece):
    started = time.monotonic()
    assert all(site.args is None for site in read_script(piece * 20_000).sites)
    assert time.monotonic() - started < 5


def test_constants_cannot_double_without_end():
    doubling = "".join(f"const a{n + 1} = a{n} + a{n};" for n in range(80))
    assert read_script(f"const a0 = 'x'; {doubling} tools.a(a80)").sites[0].args is None
