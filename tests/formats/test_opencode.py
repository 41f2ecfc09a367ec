import json

import pytest

from helpers import jsonl, rule

START = {"type": "step-start"}
NO_PUSH = rule("forbids", "command = 'git push'")


def text(words, **keys):
    return {"type": "text", "text": words, **keys}


def tool(name, args, status="completed", **state):
    return {"type": "tool", "tool": name, "callID": "c", "state": {"status": status, "input": args, **state}}


def bash(command, exit_code=0, **state):
    return tool("bash", {"command": command}, **{"output": "", "metadata": {"exit": exit_code}} | state)


def task(child):
    return tool("task", {"subagent_type": "general", "prompt": "p"}, output="done", metadata={"sessionId": child})


def finish(reason="stop", cost=0, **tokens):
    return {"type": "step-finish", "reason": reason, "cost": cost, "tokens": {"input": 10, "output": 1} | tokens}


def prompt(*parts):
    return {"info": {"role": "user", "sessionID": "s"}, "parts": list(parts)}


def reply(*parts, **info):
    return {"info": {"role": "assistant", "sessionID": "s", **info}, "parts": list(parts)}


def step(*parts):
    return reply(START, *parts, finish("tool-calls" if parts[-1]["type"] == "tool" else "stop"))


def export(*messages, **info):
    return {"info": {"id": "s", "directory": "/w", **info}, "messages": list(messages)}


def stream(*parts):
    return [{"type": part["type"], "timestamp": 1, "sessionID": "s", "part": part} for part in parts]


def shown(project, records, kind):
    project.write("trace.jsonl", records)
    lines = map(json.loads, project.cli("show", "trace.jsonl", "--format", "jsonl").stdout.splitlines())
    return [line for line in lines if line["type"] == kind]


def verdicts(project, rules, records):
    report = project.check(rules, records)
    assert report["errors"] == []
    return [finding["verdict"] for finding in report["findings"]]


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (bash("a"), {"ok": True}),
        (bash("a", 2), {"ok": False}),
        (bash("a", None), {"ok": False}),
        (bash("a", metadata={}), {"unknown": True}),
        (tool("bash", {"command": "a"}, "running"), {"running": True}),
        (tool("read", {"filePath": "a"}, output="Error: only the file's text"), {"ok": True}),
        (tool("read", {"filePath": "a"}, "error", error="File not found"), {"ok": False}),
        (tool("read", {"filePath": "a"}, "error", error="The user rejected permission to use"), {"denied": True}),
        (tool("edit", {"a": 1}, "error", error="The edit tool was called with invalid arguments"), {"denied": True}),
        (tool("edit", {}, "error", raw="", error="Tool execution aborted"), {"denied": True}),
        (tool("invalid", {"tool": "nope"}, output="no such tool"), {"denied": True}),
    ],
)
def test_outcomes(project, part, expected):
    (result,) = shown(project, [export(step(part))], "tool_result")
    assert expected.items() <= result.items()
    assert result.get("denied") == expected.get("denied")


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ({"output": 7, "reasoning": 3, "total": 65, "cache": {"read": 40, "write": 5}}, (55, 10)),
        ({"output": 7, "reasoning": 3, "total": 17}, (10, 7)),
        ({"output": 7, "reasoning": 30}, (10, 37)),
    ],
)
def test_tokens_include_the_cache_and_count_reasoning_once(project, tokens, expected):
    (run,) = project.stats([export(reply(START, text("a"), finish(cost=0.5, **tokens)))])["runs"]
    assert (run["input_tokens"], run["output_tokens"], run["cost"]) == (*expected, 0.5)


def test_each_step_of_an_older_reply_is_a_model_call(project):
    message = reply(START, bash("a"), finish(None), START, text("done"), finish(None), tokens={"input": 9, "output": 9})
    (run,) = project.stats([export(message)])["runs"]
    assert (run["model_calls"], run["input_tokens"], run["ended"]) == (2, 20, True)


@pytest.mark.parametrize(
    "last",
    [
        step(bash("a")),
        reply(START, text("a"), finish("length")),
        reply(START, text("a"), error={"name": "MessageAbortedError"}),
        reply(START, text("a"), time={"created": 1}, tokens={"input": 0, "output": 0}),
        prompt(text("and now?")),
    ],
)
def test_a_run_that_did_not_end(project, last):
    assert project.stats([export(step(text("hello")), last)])["runs"][0]["ended"] is False


def test_only_a_persons_words_are_user_messages(project):
    question = tool("question", {}, output="answered", metadata={"answers": [["Yes"]]})
    records = [export(prompt(text("go"), text("a file", synthetic=True)), step(question))]
    assert [line["text"] for line in shown(project, records, "user")] == ["go", "Yes"]


def test_a_command_that_the_user_ran_is_not_the_agents(project):
    typed = prompt(text("The following tool was executed by the user", synthetic=True))
    assert verdicts(project, NO_PUSH, [export(typed, reply(bash("git push")), step(text("ok")))]) == []
    assert verdicts(project, NO_PUSH, [export(typed, step(bash("git push")))]) == ["fail"]


def test_a_summary_is_a_compaction_and_a_list_sets_the_todos(project):
    todos = tool("todowrite", {"todos": [{"content": "a", "status": "in_progress"}]}, output="")
    records = [
        export(step(todos), prompt({"type": "compaction"}), reply(START, text("so far"), finish(), summary=True))
    ]
    assert len(shown(project, records, "compaction")) == 1
    assert shown(project, records, "todos")[0]["items"] == [{"text": "a", "status": "in_progress"}]


@pytest.mark.parametrize("order", [1, -1])
def test_a_subagents_export_in_the_same_file_joins_its_parent(project, order):
    child = export(prompt(text("p")), step(bash("git push")), id="kid", parentID="s")
    records = [export(step(task("kid")), step(text("ok"))), child][::order]
    assert verdicts(project, NO_PUSH + "agent = 'general'", records) == ["fail"]
    assert [(run["tool_calls"], run["ended"]) for run in project.stats(records)["runs"]] == [(2, True)]
    assert shown(project, records, "user") == []


def test_a_resumed_subagent_is_read_at_each_call(project):
    child = export(prompt(text("p")), step(bash("one")), prompt(text("q")), step(bash("two")), id="kid", parentID="s")
    calls = shown(project, [export(step(task("kid")), step(task("kid"))), child], "tool_call")
    assert [call["args"].get("command") for call in calls] == [None, "one", None, "two"]


def test_a_subagents_messages_that_no_call_takes_in_are_a_gap(project):
    child = export(
        prompt(text("p")), step(text("a")), prompt(text("q")), step(bash("git push")), id="kid", parentID="s"
    )
    refused = tool(
        "task", {"prompt": "q"}, "error", error="The user rejected permission", metadata={"sessionId": "kid"}
    )
    assert verdicts(project, NO_PUSH, [export(step(task("kid")), step(refused)), child]) == ["abstain"]


def test_an_absent_subagent_is_a_gap_and_a_stray_one_a_run(project):
    stray = export(step(bash("git push")), id="other", parentID="elsewhere")
    assert sorted(verdicts(project, NO_PUSH, [export(step(task("kid"))), stray])) == ["abstain", "fail"]


def test_calls_in_code_mode_are_calls(project):
    script = tool("execute", {"code": ""}, output="", metadata={"toolCalls": [{"tool": "drop", "status": "completed"}]})
    assert verdicts(project, rule("forbids", "tool = 'drop'"), [export(step(script))]) == ["fail"]


def test_what_is_not_shown_makes_rules_abstain(project):
    sanitised = tool("bash", {"redacted": "tool-input:1"}, output="[redacted:tool-output:1]")
    unknown = {"type": "new-call", "name": "bash", "input": {"command": "git push"}}
    for part in (sanitised, unknown):
        assert verdicts(project, NO_PUSH, [export(reply(START, part, finish()))]) == ["abstain"]


@pytest.mark.parametrize(("version", "expected"), [("1.14.30", None), ("1.19.6", "1970-01-01T00:00:05Z")])
def test_a_start_that_was_reset_by_output_is_unknown(project, version, expected):
    part = bash("a", metadata={"exit": 0, "output": "x"}, time={"start": 5, "end": 6})
    (call,) = shown(project, [export(step(part), version=version)], "tool_call")
    assert call.get("time") == expected


@pytest.mark.parametrize("banner", ["Exporting session: ses_1\n", "Exporting session: ses_1"])
def test_the_line_before_an_export_is_passed_over(project, banner):
    trace = banner + json.dumps(export(step(bash("git push"))), indent=2)
    assert verdicts(project, NO_PUSH, trace.encode()) == ["fail"]


def test_messages_without_their_session_are_one_run(project):
    messages = [prompt(text("go")), step(bash("a")), step(text("done"))]
    for trace in (messages, json.dumps(messages).encode()):
        assert [(run["input_format"], run["model_calls"]) for run in project.stats(trace)["runs"]] == [("opencode", 2)]


def test_the_flat_messages_of_early_entire(project):
    records = [
        {"id": "1", "role": "user", "content": "go", "time": {"created": 1}},
        {"id": "2", "role": "assistant", "content": "", "time": {"created": 2}, "parts": [bash("git push")]},
    ]
    assert verdicts(project, NO_PUSH, records) == ["fail"]
    assert [line["text"] for line in shown(project, records, "user")] == ["go"]


def test_a_stream_that_stops_inside_a_step_keeps_its_calls_and_warns(project):
    report = project.check(NO_PUSH, jsonl(stream(START, bash("git push"))))
    assert [finding["verdict"] for finding in report["findings"]] == ["fail"]
    assert "cut off" in json.dumps(report["warnings"])


def test_an_error_ends_a_stream_badly(project):
    error = {"type": "error", "sessionID": "s", "error": {"name": "APIError"}}
    assert project.stats([*stream(START, text("a"), finish()), error])["runs"][0]["ended"] is False


@pytest.mark.parametrize(("info", "expected"), [({"agent": "explore"}, "fail"), ({}, "abstain")])
def test_a_subagents_export_alone_is_not_the_main_agents(project, info, expected):
    records = [export(prompt(text("p")), step(bash("git push")), parentID="elsewhere", **info)]
    assert verdicts(project, NO_PUSH + "agent = 'main'", records) == []
    assert verdicts(project, NO_PUSH + "agent = 'explore'", records) == [expected]


@pytest.mark.parametrize(("calls", "messages"), [(1, []), (1, [prompt(text("p"))]), (2, [step(text("ok"))])])
def test_an_export_that_was_taken_before_the_subagent_worked_is_a_gap(project, calls, messages):
    records = [export(*[step(task("kid"))] * calls), export(*messages, id="kid", parentID="s")]
    assert verdicts(project, NO_PUSH, records) == ["abstain"]


def test_a_subagents_compaction_is_not_the_runs(project):
    child = export(reply(START, text("So far."), finish(), summary=True), id="kid", parentID="s")
    assert shown(project, [export(step(task("kid"))), child], "compaction") == []
    assert len(shown(project, [child], "compaction")) == 1
