"""What is saved by mistake is named, with the line that saves the run rightly."""

import pytest

from helpers import ROOT, call, rule
from tracecheck.formats.files.lookalikes import SAVED_WITH

MISTAKES = [
    (b"[ModelRequest(parts=[UserPromptPart(content='Go')])]", "pydantic-ai"),
    (b"[\n  \"TaskStep(task='Go')\"\n]", "smolagents"),
    (b"{'messages': [HumanMessage(content='Go')]}", "LangGraph"),
    (b'{"messages": ["content=\'Go\' additional_kwargs={}"]}', "LangGraph"),
    (b"Trace(trace_id=tr-1)", "MLflow"),
    ([{"event_kind": "part_start", "index": 0}], "pydantic-ai"),
    ([{"id": "msg_1", "sessionID": "s", "role": "assistant", "time": {"created": 1}}], "OpenCode"),
    ([{"id": "s", "appName": "shop", "userId": "u", "events": []}], "Google ADK"),
    ([{"saved": {"turns": [{"models_usage": None}]}}], "AutoGen"),
]


def only_error(project, trace):
    report = project.check(rule("forbids", "tool = 'rm'"), trace)
    (error,) = report["errors"]
    assert report["exit"] == 2
    return error["message"]


@pytest.mark.parametrize(("trace", "name"), MISTAKES)
def test_the_framework_is_named_with_its_line(project, trace, name):
    message = only_error(project, trace)
    assert name in message
    assert message.endswith(SAVED_WITH[name])


@pytest.mark.parametrize(
    ("trace", "says"),
    [
        (b"SQLite format 3\0\x10\0\1", "SQLite database"),
        (b"\n# aider chat started at 2026-01-01", "Aider"),
        (b"[{'role': 'user', 'content': 'Go'}]", "json.dump"),
        ([{"colour": "red"}], "[input.map]"),
    ],
)
def test_other_files(project, trace, says):
    assert says in only_error(project, trace)


def test_printed_objects_in_a_folder_are_not_passed_over(project):
    project.write("rules.toml", rule("forbids", "tool = 'rm'"))
    project.write("logs/a.jsonl", [call("ls")])
    project.write("logs/b.json", b'["ModelRequest(parts=[])"]')
    assert project.cli("run", "rules.toml", "logs").exit_code == 2


def test_a_message_with_the_same_keys_and_its_text_is_read(project):
    trace = [{"sessionID": "s", "role": "assistant", "time": 1, "content": "Hello."}]
    assert project.stats(trace)["runs"][0]["input_format"] == "openai-chat"


@pytest.mark.parametrize("name", SAVED_WITH)
def test_the_manual_gives_the_same_line(name):
    assert f"`{SAVED_WITH[name]}`" in (ROOT / "docs/recording.md").read_text("utf-8")


@pytest.mark.parametrize(
    "beside",
    [
        {"instance_id": "a", "model_patch": "diff"},
        {"query": "Go", "expected_tool_use": []},
        {"request_id": "r", "request_metadata": {}},
        {"eval": {"task": "t"}, "version": 1},
        {"id": 1, "epoch": 1, "input": "Go", "target": "Done."},
        {"chat_history": [], "summary": "Done.", "human_input": []},
        {"author": "ann", "invocation_id": "i"},
        {"task_images": []},
        {"id": "a", "name": "refunds", "triggers": []},
    ],
)
def test_the_keys_beside_plain_messages_tell_no_format(project, beside):
    asks = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "rm", "arguments": "{}"}}]}
    (run,) = project.stats([{"messages": [{"role": "user", "content": "Go"}, asks], **beside}])["runs"]
    assert (run["input_format"], run["tool_calls"]) == ("openai-chat", 1)


def test_a_history_with_a_summary_is_not_read_with_its_roles_swapped(project):
    trace = [{"chat_history": [{"role": "user", "content": "Go"}], "summary": "Done."}]
    assert all(run["input_format"] != "autogen" for run in project.stats(trace)["runs"])
