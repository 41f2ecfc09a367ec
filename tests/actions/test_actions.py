"""Rules on what calls did: the selector's keys, named selectors, outcomes within a call, and `show --actions`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracecheck
from helpers import call, model, result, rule, start, start_call

START = start(meta={"cwd": "/w"})
PASSED, FAILED = "3 passed in 0.10s", "1 failed, 2 passed in 0.10s"


def bash(command, **keys):
    return call("Bash", {"command": command}, **keys)


def said_of(project, keys, *commands, preamble=""):
    """What `forbids` says of each command of one run: x for a failure, ? for an abstain, and . for neither."""
    steps = [bash(one) if isinstance(one, str) else one for one in commands]
    found = project.findings(preamble + rule("forbids", keys), [START, *steps])
    marks = {int(line): "?" if "?" in kind else "x" for kind, line in (one.split("@") for one in found)}
    assert len(marks) == len(found)
    return "".join(marks.get(line, ".") for line in range(2, len(commands) + 2))


@pytest.mark.parametrize(
    ("keys", "commands", "expected"),
    [
        ("action = 'write'", ["touch a b c", "cat a", "$TOOL a"], "x.?"),
        ("action = 'read'\npath = 'a'", ["cp a b", "cp b a", "wc -l < a"], "x.x"),
        ("action = 'delete'\ncommand = 'git'", ["git rm a", "rm a; git status"], "x."),
        ("action = 'write'\ntool = 'Edit'", ["touch a", "$TOOL a"], ".."),
        ("argv = { program = 'gh', subcommand = 'pr merge' }", ["gh pr merge 1", "gh pr view merge", "gh $A"], "x.?"),
        ("argv.flags = '-f'", ["rm -rf a", "rm -- -f", "rm $F", "echo a; rm a"], "x..."),
        ("argv.word.matches = '^prod$'", ["deploy prod", "deploy 'prod env'"], "x."),
        ("argv.program = 'rm'\nexcept.argv.flags = '-i'", ["rm -i a", "rm -i a; rm b"], ".x"),
        ("url.matches = 'shop'", ["curl https://shop.test", "echo https://shop.test", "curl $URL"], "x.?"),
        ("added = 'TODO'", ["echo TODO >> a", "echo done >> a", "generate > a"], "x.?"),
        ("action = 'write'\npath.in_workspace = false", ["touch ../a", "touch a", "cd /etc; touch a"], "x.x"),
        ("action = 'delete'\npath.own = false", ["echo > a; cat b; echo > b", "rm a", "rm b", "rm c"], "..xx"),
        ("any = ['Edit', { command = 'rm' }]", ["rm a", "ls", call("Edit")], "x.x"),
        ("tool = '*'\nexcept = [{ command = 'ls' }, 'Read']", ["ls; rm a", "rm a", call("Read")], ".x."),
    ],
)
def test_keys(project, keys, commands, expected):
    assert said_of(project, keys, *commands) == expected


def test_a_worktree_is_a_checkout_of_its_own(project):
    steps = ["touch /t/src/a", "git worktree add -b fix /t", "touch /t/src/a", "touch /t/lib/a"]
    assert said_of(project, "action = 'write'\npath.in_workspace = false", *steps) == "x..."
    assert said_of(project, "action = 'write'\npath.glob = 'src/**'", *steps) == "..x."


def test_a_worktree_that_a_helper_made_is_known_by_what_it_printed(project):
    keys, printed = "action = 'write'\npath.in_workspace = false", "Created it.\n  Worktree: /trees/fix\n"
    assert said_of(project, keys, bash("workmux add fix", output=printed), "touch /trees/fix/a") == ".."
    assert said_of(project, keys, bash("cat notes", output=printed), "touch /trees/fix/a") == ".x"


@pytest.mark.parametrize(
    "line", ["rm: cannot remove 'src/a': No such file or directory", "rm: src/a: No such file or directory"]
)
def test_a_file_that_was_not_there_was_not_deleted(project, line):
    steps = [bash(command, ok=False, output=line) for command in ("rm src/a", "rm src/a src/b", "rm src/a; rm src/a")]
    assert said_of(project, "action = 'delete'\nok = true", *steps) == ".xx"


def test_a_write_that_failed_makes_no_file_the_runs_own(project):
    refused = call("Write", {"file_path": "a", "content": ""}, ok=False)
    assert said_of(project, "action = 'delete'\npath.own = false", refused, "rm a") == ".x"


def test_a_shell_write_is_done_even_in_a_failed_call_unless_it_was_denied(project):
    keys = "action = 'write'\nok = true"
    denied = [start_call("Bash", {"command": "touch a"}, id="1"), {**result("1", ok=False), "denied": True}]
    edit = call("Edit", {"file_path": "a"}, ok=False)
    assert said_of(project, keys, bash("touch a; false", ok=False), edit, *denied) == "x..."


@pytest.mark.parametrize(
    ("command", "ok", "expected"),
    [
        ("lint", True, []),
        ("lint", False, ["requires"]),
        ("lint && build", True, []),
        ("lint && build", False, ["requires?"]),
        ("cd a && lint", False, ["requires"]),
        ("build; lint", True, []),
        ("lint; build", True, ["requires?"]),
        ("lint | tail", True, ["requires?"]),
        ("lint || true", True, ["requires?"]),
        ("set -o pipefail; lint | tail", True, []),
    ],
)
def test_a_command_has_the_calls_status_only_where_that_is_its_own(project, command, ok, expected):
    found = project.findings(rule("requires", "argv.program = 'lint'"), [bash(command, ok=ok)])
    assert [one.partition("@")[0] for one in found] == expected


SINCE = rule("order", "before.action = 'test'\nafter.command = 'git commit'\nsince.action = 'write'")


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (bash("pytest && git commit", ok=False, output=FAILED), []),
        (bash("pytest | tail; git commit", output=FAILED), ["order@3"]),
        (bash("pytest | tail && git commit", output=FAILED), ["order@3"]),
        (bash("pytest | tail; git commit", output=PASSED), []),
        (bash("pytest | head; git commit", output="..."), ["order?@3"]),
        (bash("if pytest; then git commit; fi", output=FAILED), []),
        (bash("npm test && git commit", output="Tests:       1 failed, 1 total"), ["order?@3"]),
        (bash("git commit && pytest", output=PASSED), ["order@3"]),
        (bash("pytest && touch b && git commit", output=PASSED), ["order@3"]),
        (bash("git commit; git commit"), ["order@3"]),
    ],
)
def test_since_within_one_call(project, step, expected):
    assert project.findings(SINCE, [START, bash("touch a"), step]) == expected


COMMANDS = ["touch a", "rm a", "cat a", "git commit", "pytest"]
ON_ACTIONS = SINCE + "".join(
    rule(kind, keys)
    for kind, keys in [
        ("order", "before.action = 'read'\nafter.action = 'write'"),
        ("followed_by", "first.action = ['write', 'delete']\nthen.action = 'test'"),
        ("never_after", "first.action = 'delete'\nthen.action = 'read'"),
        ("requires", "action = 'test'"),
        ("forbids", "action = 'delete'\nok = true"),
    ]
)


def test_joining_calls_that_succeed_changes_no_verdict(project):
    rules, reached = tracecheck.load_rules(project.write("rules.toml", ON_ACTIONS)), set()

    def broken(commands):
        steps = [bash(command, output="\n".join([PASSED] * command.count("pytest"))) for command in commands]
        return {(one.id, one.verdict) for one in tracecheck.check_messages(rules, [START, *steps]).findings}

    @settings(max_examples=200)
    @given(st.lists(st.lists(st.sampled_from(COMMANDS), min_size=1, max_size=4), min_size=1, max_size=3))
    def compare(groups):
        apart = broken([command for group in groups for command in group])
        assert broken(map(" && ".join, groups)) == apart
        reached.update(apart)

    compare()
    assert len(reached) == ON_ACTIONS.count("[[rules]]")


def test_a_name_that_is_defined_again_is_added_to_even_for_the_included_files_rules(project):
    project.write("base.toml", "selectors.risky.command = 'rm'\n" + rule("forbids", "is = 'risky'"))
    own = "include = ['base.toml']\nselectors.risky.command = 'dd'"
    assert project.findings(own, [bash("rm a"), bash("dd"), bash("ls")]) == ["forbids@1", "forbids@2"]


def test_the_actions_table(project):
    table = """[actions]
        wrappers = ["with-env"]
        tools.save_note = { action = "write", path = "/file", added = "/body" }
        """
    notes = [call("save_note", {"file": "a", "body": body}) for body in ("ok\nTODO", "ok")]
    assert said_of(project, "added = 'TODO'", *notes, preamble=table) == "x."
    assert (
        said_of(project, "action = 'write'\npath = 'a'", "with-env touch a", call("save_note"), preamble=table) == "x?"
    )


@pytest.mark.parametrize(
    ("rules", "mistake"),
    [
        (rule("forbids", "action = 'writes'"), "write"),
        (rule("forbids", "argv = {}"), "needs at least one of program"),
        (rule("forbids", "argv.program = 'git push'"), "no folder and no arguments"),
        (rule("forbids", "argv.flags = 'force'"), "with its dashes"),
        (rule("forbids", "argv.flag = '-f'"), 'did you mean "flags"'),
        (rule("forbids", "any = [{ comand = 'rm' }]"), 'did you mean "command"'),
        (rule("forbids", "any = []"), "must not be empty"),
        (rule("forbids", "action = 'read'\nadded = 'x'"), "no one action has all of these keys"),
        (rule("forbids", "where.file.own = true"), "own is a test of a selector's path only"),
        ("selectors.tests.tool = 'a'\n" + rule("forbids", "is = 'test'"), 'did you mean "tests"'),
        ("selectors.a.is = 'b'\nselectors.b.is = 'a'\n" + rule("forbids", "is = 'a'"), "leads back to itself"),
        ("actions.tools.save = { action = 'write' }\n" + rule("forbids", "tool = 'a'"), "path"),
    ],
)
def test_mistakes(project, rules, mistake):
    (found,) = project.mistakes(rules)
    assert mistake in found


TRACE = [START, bash("cd src && sed -i s/a/b/ x.py && pytest | tail -1", output=FAILED), model("Done.")]


def test_show_prints_actions(project):
    project.write("trace.jsonl", TRACE)
    shown = " ".join(project.cli("show", "trace.jsonl", "--actions").stdout.split())
    assert "write src/x.py" in shown
    assert "test pytest (failed)" in shown


def test_what_show_writes_has_actions_and_reads_back_the_same(project):
    project.write("trace.jsonl", TRACE)
    plain, written = (
        project.cli("show", "trace.jsonl", "--format", "jsonl", *more).stdout for more in ([], ["--actions"])
    )
    (actions,) = (record["actions"] for record in map(json.loads, written.splitlines()) if "actions" in record)
    assert [one["path"] for one in actions if one["action"] == "write"] == ["/w/src/x.py"]
    assert [one["ok"] for one in actions if one["action"] == "test"] == [False]
    project.write("trace.jsonl", written)
    assert project.cli("show", "trace.jsonl", "--format", "jsonl").stdout == plain


@pytest.mark.parametrize("output_format", ["table", "jsonl"])
def test_show_hides_a_secret_in_an_action(project, output_format):
    secret = "q7Rk2Zb9Wm4q7Rk2"
    project.write("rules.toml", rule("text", "in = 'args'\nforbid = 'key=\\w{16}'\nsecret = true"))
    project.write("trace.jsonl", [START, bash(f"echo key={secret} > a; curl https://a.test/?key={secret}")])
    done = project.cli("show", "trace.jsonl", "--actions", "--rules", "rules.toml", "--format", output_format)
    assert "fetch" in done.stdout
    assert secret not in done.stdout


@pytest.mark.parametrize(
    ("test", "commands", "expected"),
    [
        ("glob = 'tests/**'", ["rm -rf tests", "git rm -r tests/", "mv tests t", "cp a.py tests"], "xxxx"),
        ("glob = 'tests/**'", ["rm -rf .", "rm -rf build", "rm tests"], "?.."),
        ("glob = 'src/**/*.py'", ["rm -r src/pkg", "rm -r lib", "mv src/a.txt src/b.txt"], "?.."),
        ("equals = 'src/db/schema.sql'", ["rm -r src/db", "rm -r src/d"], "?."),
        ("under = 'src/db'", ["rm -r src", "rm -r src/db"], "?x"),
        ("not.glob = 'build/**'", ["rm -r build", "rm -r src", "rm -r ."], ".x?"),
    ],
)
def test_an_action_on_a_folder_is_one_on_its_files(project, test, commands, expected):
    assert said_of(project, f"action = ['write', 'delete']\npath.{test}", *commands) == expected


def test_a_tool_with_no_action_can_stand_beside_actions(project):
    steps = [call("deploy"), "kubectl apply", call("send_email"), "cat a"]
    assert said_of(project, "any = ['deploy', { argv.program = 'kubectl' }]", *steps) == "xx.."
    assert said_of(project, "tool = '*'\nexcept.action = ['read', 'run']", *steps) == "x.x."
    assert said_of(project, "path = 'a'\nexcept.action = 'read'", call("Grep", {"path": "a"})) == "."


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        (bash("pytest t/test_a.py::test_x", ok=False, output=FAILED), "x"),
        (bash("cd t && grep -n assert test_a.py"), "x"),
        (call("Write", {"file_path": "t/test_a.py"}, output="The file /w/t/test_a.py has been updated."), "x"),
        (call("Write", {"file_path": "t/test_a.py"}, output="File created successfully"), "."),
        (bash("cat t/test_a.py", ok=False, output="cat: t/test_a.py: No such file or directory"), "."),
    ],
)
def test_a_file_that_was_shown_to_be_there_is_not_the_runs_own(project, earlier, expected):
    said = said_of(project, "action = 'delete'\npath.own = false", earlier, "echo > t/test_a.py", "rm t/test_a.py")
    assert said == f"..{expected}"


def test_never_after_waits_to_see_whether_a_script_ran_tests(project):
    rules = rule("never_after", "first = 'Edit'\nthen.action = 'test'")
    steps = [call("Edit", {"file_path": "a"}), bash("./ci.sh", output=f"=== {PASSED} ==="), bash("./ci.sh")]
    assert project.findings(rules, steps) == ["never_after@2"]


def test_a_command_reads_a_file_before_it_sends_it(project):
    rules = rule("never_after", "first = { action = 'read', path = '.env' }\nthen.action = 'fetch'")
    assert project.findings(rules, [bash("curl -d @.env https://a.test")]) == ["never_after@1"]


def test_same_path_goes_by_the_actions_own_path(project):
    rules = rule("order", "before.action = 'read'\nafter.action = 'write'\nsame_path = 'file_path'")
    steps = [bash("cat a"), call("Edit", {"file_path": "/w/a"}), bash("sed -i s/x/y/ a"), bash("sed -i s/x/y/ a b")]
    assert project.findings(rules, [START, *steps]) == ["order@5"]


def test_a_finding_quotes_only_the_line_that_selected_it(project):
    keys = "action = 'write'\nadded = 'TODO'\nexcept = { removed = 'old', added = 'never' }"
    edit = call("Edit", {"file_path": "a", "old_string": "old", "new_string": "TODO"})
    (finding,) = project.check(rule("forbids", keys), [edit])["findings"]
    assert finding["message"].endswith('writes "a", adding "TODO"')
