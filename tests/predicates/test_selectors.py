import pytest

from helpers import call, rule, start

PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n*** Move to: ../b.py\n*** End Patch"


def outcome(project, selector, args, cwd=None):
    found = project.findings(rule("forbids", selector), [start(meta={"cwd": cwd}), call("t", args)])
    return {(): False, ("forbids@2",): True, ("forbids?@2",): None}[tuple(found)]


@pytest.mark.parametrize(
    ("test", "value", "expected"),
    [
        ("1", 1.0, True),
        ("1", True, False),
        ("true", 1, False),
        ("[1, 2]", [1.0, 2], True),
        ("{ equals = { a = 1 } }", {"a": 1.0}, True),
        ("{ equals = false }", False, True),
        ("{ one_of = ['a', 2] }", "2", False),
        ("{ not = 'a' }", "b", True),
        ("{ not = { gt = 1 } }", "5", None),
        ("{ gt = 0 }", True, None),
        ("{ gt = 0 }", float("nan"), None),
        ("{ gt = 0 }", None, False),
        ("{ ge = 0, lt = 1 }", 0, True),
        ("{ ge = 2024-05-14 }", "2024-05-14T10:00:00", True),
        ("{ ge = 2024-05-14T15:00:00Z }", "2024-05-14T16:00:00+09:00", False),
        ("{ ge = 2024-05-14T15:00:00Z, le = '2024-05-14T15:00' }", "2024-05-14 10:00:00.000-0500", True),
        ("{ gt = '2024-05-14T15:00:00Z' }", "2024-05-14T15:00:00.000000001Z", True),
        ("{ lt = 2024-05-14 }", "2024-05-14T01:00:00+02:00", True),
        ("{ le = 2024-05-14 }", "2024-05-14", True),
        ("{ ge = 2024-05-14T00:00:00Z }", "2024-05-14", True),
        ("{ ge = 2024-05-14T15:00:00Z }", "2024-05-14", None),
        ("{ ge = 2024-05-14T15:00:00Z }", "2024-05-13", False),
        ("{ lt = 2024-05-14 }", "0001-01-01T00:00:00+14:00", True),
        ("{ gt = 2024-05-14 }", "2024-13-45", True),
        ("{ gt = '200.00' }", "1000", True),
        ("{ ge = '1.50', le = '1.5' }", "+1.500", True),
        ("{ lt = '-2' }", "-10", True),
        ("{ gt = '90071992547409920000' }", "90071992547409920001", True),
        ("{ gt = '200' }", "1,000", None),
        ("{ gt = '2023' }", "2024-05-14", True),
        ("{ gt = 'b' }", "a", False),
        ("{ matches = '1' }", 1, False),
        ("{ matches = 'rm' }", ["rm"], None),
    ],
)
def test_value_tests(project, test, value, expected):
    assert outcome(project, f"where = {{ x = {test} }}", {"x": value}) is expected


def test_a_missing_field_never_matches_and_a_list_means_any(project):
    assert outcome(project, "where = { x = { not = 1 } }", {"y": 1}) is False
    assert outcome(project, "where = [{ x = { gt = 1 } }, { y = 1 }]", {"x": "a", "y": 1}) is True
    assert outcome(project, "where = { x = { gt = 1 }, y = 2 }", {"x": "a", "y": 1}) is False
    assert outcome(project, "where = { x = 1 }", '{"x": 1') is None


@pytest.mark.parametrize(
    ("test", "path", "cwd", "expected"),
    [
        ("under = '.'", "/w", "/w", True),
        ("under = '.'", "/w2/a", "/w", False),
        ("under = '.'", "a/../../b", None, False),
        ("under = '..'", "a", None, True),
        ("under = '.'", "/w/a", None, None),
        ("under = '.'", "~/.ssh/id", "/w", None),
        ("under = '~/.ssh'", "~/.ssh/id", "/w", True),
        ("under = '/'", "//etc", None, True),
        ("under = 'src'", "c:\\w\\src\\a", "C:\\w", True),
        ("under = ['a', 'b']", "b/x", None, True),
        ("glob = 'src/*.py'", "/w/./src/a.py", "/w", True),
        ("glob = 'src/*.py'", "src/x/a.py", None, False),
        ("glob = 'src/*'", "src2/a", None, False),
        ("glob = 'src/**/*.py'", "src/a.py", None, True),
        ("glob = 'src/**'", "src/x/y", "/w[1]", True),
        ("glob = '**/.env'", "/etc/app/.env", None, True),
        ("glob = '**/.env'", ".env", None, True),
        ("glob = '*.md'", "docs/a.md", "/w", False),
        ("glob = '/etc/*'", "passwd", None, None),
        ("glob = '**/tests/**'", "src/a.c", "/home/tests/p", False),
        ("glob = '**/*.[ch]'", "a/x.c", None, True),
        ("glob = 'app/[id]/*'", "app/[id]/page", None, True),
        ("matches = '^/etc/'", "../etc/p", "/w", True),
        ("matches = '^src/'", "/w/x/../src/a", "/w", True),
        ("matches = '^src/'", "src/../a", None, False),
        ("glob = 'a.txt'", "a.txt2", None, False),
    ],
)
def test_paths(project, test, path, cwd, expected):
    assert outcome(project, f"path = {{ {test} }}", {"file_path": path}, cwd) is expected


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"changes": [{"path": "a"}, {"path": "../b"}]}, True),
        ({"input": PATCH}, True),
        (PATCH, True),
        ({"command": ["apply_patch", PATCH]}, True),
        ({"patch": "--- /dev/null\n+++ b/../b\n@@"}, True),
        ({"patch": "--- /dev/null\n+++ b/b\n@@"}, False),
        ({"path": "a.patch", "content": PATCH}, False),
        ({"patch": "diff --git a/a b/../b\nrename from a\nrename to ../b\n"}, True),
        ({"patch": '--- "a/../\\303\\251"\n+++ "b/../\\303\\251"\n'}, True),
        ({"patchText": "  *** Add File: /etc/a"}, True),
        ({"other": "/etc"}, False),
    ],
)
def test_the_files_that_a_call_names(project, args, expected):
    assert outcome(project, "path = { not = { under = '.' } }", args, "/w") is expected


@pytest.mark.parametrize("args", [{"command": None, "cmd": "rm x"}, {"command": ["rm -rf /tmp/x"]}])
def test_commands_in_odd_places(project, args):
    assert outcome(project, "command = 'rm '", args) is True


@pytest.mark.parametrize(
    ("regex", "command", "expected"),
    [
        ("./deploy.sh", "cd x && sudo ./deploy.sh prod", True),
        ("deploy.sh", "./deploy.sh", True),
        ("/tmp/", "A=1 /tmp/x", True),
        (r"curl .* \| /bin/sh", "curl x | /bin/sh", True),
        (r"\./deploy.sh", "cat ./deploy.sh", False),
        ("node", "node_modules/.bin/jest", False),
    ],
)
def test_a_program_is_also_tried_as_it_was_written(project, regex, command, expected):
    assert outcome(project, f"command = '{regex}'", {"command": command}) is expected


def test_an_alias_names_its_tool(project):
    trace = [
        call("mcp__gh__close", alias="close"),
        call("mcp__gh__close"),
        call("mcp__gh__open", alias="open"),
    ]
    assert project.findings(rule("forbids", "tool = 'close'"), trace) == ["forbids@1"]
    assert project.findings(rule("forbids", "tool = 'mcp__gh__c*'"), trace) == ["forbids@1", "forbids@2"]
    assert project.findings(rule("allows", "tools = ['close', 'mcp__gh__open']"), trace) == ["allows@2"]
    assert project.findings(rule("never_after", "first = 'close'\nthen = 'open'"), trace) == ["never_after@3"]
    assert project.findings(rule("calls", "calls = ['close']\nno_other = 'open'"), trace) == ["calls@3"]
    assert project.findings(rule("calls", "calls = ['close', 'open']"), trace) == []


def test_long_integers_are_compared_exactly(project):
    test = "where = { id = 89014103211118510720 }"
    assert [outcome(project, test, {"id": 89014103211118510720 + more}) for more in (0, 1)] == [True, False]


def test_a_verbose_regex_may_name_itself(project):
    (finding,) = project.check(rule("requires", 'command = "(?x) # a test runner\\npytest"'), [call("t")])["findings"]
    assert finding["message"] == "the run has no call that runs a test runner"


def test_a_bare_path_is_compared_normalised(project):
    assert outcome(project, "path = '.env'", {"path": "/w/x/../.env"}, "/w") is True
    assert outcome(project, "path = { not = { one_of = ['a', 'b'] } }", {"path": "./b"}) is False


@pytest.mark.parametrize(
    ("selector", "cause"),
    [
        ("where = { x = { not = { mathces = 'a' } } }", 'unknown key "where.x.not.mathces"; did you mean "matches"?'),
        ("where = [{ x = 1 }, { x = { matches = '(' } }]", "where[2].x.matches: invalid regex"),
        ("where = {}", "needs at least one field"),
        ("where = { x = { gt = true } }", "a number or a string"),
        ("path = { glob = '*.{a,b}' }", "list of globs"),
        ("command = 'a)|(b'", "invalid regex"),
    ],
)
def test_mistakes(project, selector, cause):
    (mistake,) = project.mistakes(rule("forbids", selector))
    assert cause in mistake


@pytest.mark.parametrize(
    ("command", "expected"),
    [("git push", True), ("sudo wipe -f", True), ("./go.sh now", True), ("ls | wc -l", False), ("$X", None)],
)
def test_a_choice_of_commands_misses_none(project, command, expected):
    selector = "any = [{ argv.program = 'gi*' }, { command = 'wipe' }, { any = [{ command = '[.]/go' }] }]"
    assert outcome(project, selector, {"command": command}) is expected


def test_a_choice_with_one_that_takes_any_command(project):
    assert outcome(project, "any = [{ argv.program = 'git' }, { argv.flags = '-f' }]", {"command": "rm -f a"})


@pytest.mark.parametrize(("path", "expected"), [("a/0.x", True), ("a/249.x", True), ("b/c", True), ("a/250.x", False)])
def test_each_of_many_globs_counts(project, path, expected):
    globs = [*(f"**/{n}.x" for n in range(250)), "b/*"]
    assert outcome(project, f"path.glob = {globs}", {"path": path}) is expected
