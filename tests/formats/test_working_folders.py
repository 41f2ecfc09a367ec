import json

from helpers import timelines
from tracecheck.trace.events import Call
from tracecheck.trace.run import RunState


def line(kind, cwd, content, **keys):
    return {"type": kind, "parentUuid": None, "sessionId": "s", "cwd": cwd, "message": {"content": content}, **keys}


def uses(cwd, tool="Bash"):
    return line("assistant", cwd, [{"type": "tool_use", "id": "1", "name": tool, "input": {}}])


def answers(cwd, **keys):
    return line("user", cwd, [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}], **keys)


def folders(records):
    """The folder of each call, and the run's roots."""
    timeline = timelines(records)[0]
    run = RunState(timeline.run.start)
    return [run.folder for _ in run.follow(timeline.events, {Call})], run.roots


SESSION = [
    line("user", "/w", "go"),
    *(uses("/w"), answers("/w/sub")),
    *(uses("/w/sub"), answers("/tmp")),
    line("user", "/tmp", "a reminder", isMeta=True),
    line("user", "/other", "go on"),
    *(uses("/other", "EnterWorktree"), answers("/tree", toolUseResult={"worktreePath": "/tree"})),
    {"type": "worktree-state", "worktreeSession": {"worktreePath": "/second"}},
    {"type": "worktree-state", "worktreeSession": None},
    *(uses("/w"), answers("/w")),
]
EXPECTED = (["/w", "/w/sub", "/other", "/w"], {"/w", "/other", "/tree", "/second"})


def test_claude_s_shell_moves_but_only_prompts_and_worktrees_are_roots():
    assert folders(SESSION) == EXPECTED
    assert timelines(SESSION)[0].run.cwd == "/w"


def test_folders_survive_the_native_format(project):
    project.write("t.jsonl", SESSION)
    lines = project.cli("show", "t.jsonl", "--format", "jsonl").stdout.splitlines()
    assert folders(list(map(json.loads, lines))) == EXPECTED


def test_each_cwd_in_the_metadata_is_a_root():
    request = {"type": "response_item", "payload": {"type": "function_call", "name": "t", "call_id": "c"}}
    header = {"type": "session_meta", "payload": {"id": "s", "cwd": "/a"}}
    context = {"type": "turn_context", "payload": {"cwd": "/b"}}
    assert folders([header, request, context, request]) == (["/a", "/b"], {"/a", "/b"})


def test_a_folder_event_needs_a_path(project):
    report = project.stats([{"type": "user", "text": "go"}, {"type": "folder"}])
    assert 'needs a "path"' in report["errors"][0]["message"]
