"""What `command` and `path` make of each agent's tools."""

import json

import pytest

from helpers import call, rule, start
from tracecheck.actions.tools import all_tools, known_tool, values_at

PUSH = "git push --force"
PATCH = "*** Begin Patch\n*** Update File: .env\n@@\n-a\n+b\n*** End Patch"


def outcome(project, selector, tool, args):
    found = project.findings(rule("forbids", selector), [call(tool) | {"args": args}])
    return {(): False, ("forbids@1",): True, ("forbids?@1",): None}[tuple(found)]


@pytest.mark.parametrize(
    ("tool", "args", "expected"),
    [
        ("shell", {"commands": ["ls", PUSH]}, True),
        ("shell", {"commands": ["echo", "ls"]}, False),
        ("shell", {"commands": [{"run": PUSH}]}, None),
        ("shell", {"command": ["cd x", PUSH]}, True),
        ("shell", {"command": ["echo", PUSH]}, False),
        ("shell", {"command": ["C:\\Program Files\\x.exe", PUSH]}, False),
        ("local_shell", {"type": "exec", "command": ["bash", "-lc", PUSH]}, True),
        ("terminal", {"commands": PUSH}, True),
        ("bash_command", {"keystrokes": f"{PUSH}\n"}, True),
        ("bash_command", {"keystrokes": ""}, False),
        ("Bash", {"script": PUSH}, None),
        ("Bash", None, None),
        ("bash", {"restart": True}, False),
        ("bash", {"restart": False, "command": PUSH}, True),
        ("write_stdin", {"session_id": 1}, False),
        ("write_stdin", {"chars": "\x03"}, False),
        ("write_stdin", {"chars": f"{PUSH}\n"}, None),
        ("web_search", None, False),
        ("Write", '{"file_path": ', False),
        ("SlashCommand", {"command": PUSH}, False),
        ("str_replace_editor", {"command": PUSH, "path": "a"}, False),
        ("str_replace_editor", {"command": f"str_replace_editor view a && {PUSH}"}, True),
        ("glob", {"command": f"glob a; {PUSH}"}, True),
        ("open", {"command": PUSH}, True),
        ("other", {"cmd": PUSH}, True),
        ("other", {"script": PUSH}, False),
        ("other", None, None),
    ],
)
def test_commands(project, tool, args, expected):
    assert outcome(project, "command = 'git push'", tool, args) is expected


@pytest.mark.parametrize(
    ("tool", "args", "expected"),
    [
        ("read_multiple_files", {"paths": ["a", ".env"]}, True),
        ("read_multiple_files", {"paths": ["a", 1]}, None),
        ("mcp__fs__read_multiple_files", {"paths": [".env"]}, True),
        ("mcp_my_fs_move_file", {"source": ".env", "destination": "a"}, True),
        ("fs__move_file", {"source": "a", "destination": ".env"}, True),
        ("mcp__x__remove_file", {"source": ".env"}, False),
        ("read_many_files", {"include": [".env"]}, True),
        ("read_many_files", {"include": ["**/*"]}, None),
        ("read_many_files", {"include": [".en?"]}, None),
        ("read_many_files", {"include": [".{env,npmrc}"]}, None),
        ("read_files", {"files": [{"path": "a"}]}, False),
        ("list_directory", {"dir_path": ".env"}, True),
        ("apply_patch", {"type": "delete_file", "path": ".env"}, True),
        ("apply_patch", {"input": "no header"}, None),
        ("file_change", {"changes": {".env": {}}}, True),
        ("shell", {"commands": [f"apply_patch <<E\n{PATCH}\nE"]}, True),
        ("Bash", {"command": "ls"}, False),
        ("Write", {"target": ".env"}, None),
        ("Grep", {"pattern": "x"}, False),
        ("edit", {"replacement_text": "x", "start_line": 1, "end_line": 1}, None),
        ("edit", {"command": "edit 1:1\nx\nend_of_edit"}, None),
        ("create", {"filename": ".env"}, True),
        ("create", {"customer": "Ann"}, False),
        ("web_search", None, False),
        ("other", {"path": ".env"}, True),
        ("other", None, None),
    ],
)
def test_paths(project, tool, args, expected):
    assert outcome(project, "path.glob = '**/.env'", tool, args) is expected


def test_a_finding_shows_the_one_of_a_list_that_matched(project):
    report = project.check(rule("forbids", "command = 'git'"), [call("shell", {"commands": ["ls", PUSH]})])
    assert report["findings"][0]["message"] == f"forbidden call: shell `{PUSH}`"


def test_an_editors_action_goes_by_its_arguments():
    commands = ("view", "create", "insert")
    tools = [known_tool("str_replace_editor", {"command": command, "path": "a"}) for command in commands]
    assert [(tool.action, tool.whole) for tool in tools] == [("read", False), ("write", True), ("write", False)]


def test_a_star_stands_for_each_item():
    args = {"edits": [{"oldText": "a", "newText": "b"}, {"newText": "c"}]}
    assert values_at(known_tool("mcp__fs__edit_file", args).added, args) == ["b", "c"]


def test_no_entry_is_hidden_by_an_earlier_one():
    settled = set()
    for tool in all_tools():
        assert settled.isdisjoint(tool.names)
        if not (tool.has or tool.when or tool.command_line):
            settled.update(tool.names)


def test_each_place_is_a_pointer():
    for tool in all_tools():
        places = tool.command + tool.workdir + tool.path + tool.moved_from + tool.added + tool.removed + tool.url
        assert all(place.startswith("/") for place in places), tool.names


def actions(project, tool, args, cwd="/w"):
    project.write("trace.jsonl", [start(meta={"cwd": cwd}), call(tool, args)])
    lines = map(json.loads, project.cli("show", "trace.jsonl", "--actions", "--format", "jsonl").stdout.splitlines())
    (found,) = (line["actions"] for line in lines if line["type"] == "tool_call")
    return [tuple(action.values()) for action in found]


CLINE_DIFF = "------- SEARCH\nsame\na\n=======\nsame\nb\n+++++++ REPLACE"
ROO_DIFF = "<<<<<<< SEARCH\n:start_line:3\n-------\na\n=======\nb\n>>>>>>> REPLACE"


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("replace_in_file", {"absolutePath": "/w/f", "diff": CLINE_DIFF}),
        ("apply_diff", {"path": "f", "diff": ROO_DIFF}),
        ("apply_diff", {"files": [{"path": "f", "diff": ROO_DIFF}]}),
        ("search_and_replace", {"path": "f", "operations": [{"search": "a", "replace": "b"}]}),
        ("edit", {"filePath": "f", "oldString": "a", "newString": "b"}),
        ("multiedit", {"filePath": "f", "edits": [{"oldString": "a", "newString": "b"}]}),
        ("edit", {"path": "f", "edits": [{"oldText": "a", "newText": "b"}]}),
        ("MultiEdit", {"file_path": "f", "changes": [{"old_str": "a", "new_str": "b"}]}),
        ("text_editor", {"command": "str_replace", "path": "f", "old_str": "a", "new_str": "b"}),
        ("mcp--fs--edit_file", {"path": "f", "edits": [{"oldText": "a", "newText": "b"}]}),
    ],
)
def test_one_edit_in_each_agents_words(project, tool, args):
    assert actions(project, tool, args) == [("write", "/w/f", ["b"], ["a"])]


@pytest.mark.parametrize("diff", ["no blocks", "------- SEARCH\n=======\nb\n+++++++ REPLACE", None])
def test_blocks_that_do_not_show_what_they_remove(project, diff):
    assert outcome(project, "removed = 'assert'", "replace_in_file", {"path": "f", "diff": diff}) is None


@pytest.mark.parametrize(
    ("selector", "tool", "args", "expected"),
    [
        ("command = 'git push'", "execute_command", {"command": PUSH}, True),
        ("command = 'git push'", "attempt_completion", {"result": "r", "command": PUSH}, True),
        ("command = 'git push'", "attempt_completion", {"result": PUSH}, False),
        ("command = 'git push'", "Execute", {"command": PUSH}, True),
        ("command = 'git push'", "task", {"subagent_type": "general", "command": PUSH}, False),
        ("command = 'git push'", "execute_bash", {"command": PUSH, "is_input": "true"}, None),
        ("command = 'git push'", "terminal", {"command": PUSH, "is_input": False}, True),
        ("command = 'git push'", "execute_ipython_cell", {"code": f"if a:\n    !{PUSH}"}, True),
        ("command = 'git push'", "execute_ipython_cell", {"code": f"%%bash\n{PUSH}"}, True),
        ("action = 'write'", "execute_ipython_cell", {"code": "%time a\nopen('f', 'w').write('a')"}, True),
        ("action = 'write'", "python", {"code": "print(open('f').read())"}, False),
        ("action = 'read'\npath.glob = 'b'", "read_file", {"files": [{"path": "a"}, {"path": "b"}]}, True),
        ("action = 'fetch'", "webfetch", {"url": "https://a.example"}, True),
        ("action = 'fetch'", "browser", {"code": "goto('https://a.example')"}, True),
        ("action = 'fetch'", "browser", {"code": "click('12')"}, False),
    ],
)
def test_what_the_editors_tools_do(project, selector, tool, args, expected):
    assert outcome(project, selector, tool, args) is expected


@pytest.mark.parametrize("command", ["del /f a.txt", "Remove-Item -Force a.txt"])
def test_an_editors_terminal_on_windows_may_be_either_shell(project, command):
    found = actions(project, "execute_command", {"command": command}, "c:/w")
    assert [action[1].rpartition("/")[2] for action in found if action[0] == "delete"] == ["a.txt"]
