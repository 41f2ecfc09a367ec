"""What lets a team trust its rules: tests in rule files, `checked`, names and groups of runs, and waivers."""

import pytest

from helpers import END, ROOT, brief, call, model, rule, start, user

PACKS = [f"tracecheck:{pack.stem}" for pack in sorted((ROOT / "src/tracecheck/packs").glob("*.toml"))]
NO_RM = rule("forbids", "id = 'no-rm'\ntool = 'rm'")


def written(expect, keys="steps = [{ tool = 'rm' }]", rule_id="no-rm"):
    return f"[[test]]\nrule = '{rule_id}'\nexpect = '{expect}'\n{keys}\n"


@pytest.mark.parametrize("rules", [*PACKS, ROOT / "rules.example.toml", ROOT / "docs/customer-service.toml"])
def test_every_shipped_rule_has_a_failing_and_a_passing_test(project, rules):
    report = project.json("test", rules)
    assert (report["exit"], report["never_failed"]) == (0, [])
    by_verdict = [{test["rule"] for test in report["tests"] if test["verdict"] == one} for one in ("fail", "pass")]
    assert by_verdict[0] == by_verdict[1]


@pytest.mark.parametrize(
    ("tests", "code", "text"),
    [
        (written("fail"), 0, "1 of 1 test held"),
        (written("pass"), 1, "expected pass, got fail\n  rules.toml:5\n    step 1: forbidden call: rm"),
        (written("pass", "steps = [{ tool = 'ls' }]"), 0, "no test makes these rules fail: no-rm"),
        (written("fail", "trace = 'good.jsonl'"), 1, "the rule gave no finding"),
        (written("pass", "trace = 'torn.jsonl'"), 2, "torn.jsonl:1"),
        (written("pass", "trace = 'none.jsonl'"), 2, "there is no file"),
        (written("pass", "steps = [{ user = 'Hi.' }]"), 2, "nothing to check"),
        (written("fail", rule_id="no-rn"), 2, 'did you mean "no-rm"'),
        (written("fail", "steps = [{ tool = 'rm', user = 'x' }]"), 2, "exactly one of"),
        (written("fail") + "[[waive]]\nrule = 'no-rm'\nreason = 'x'", 0, "1 of 1 test held"),
        ("", 2, "has no tests"),
    ],
)
def test_the_test_command(project, tests, code, text):
    project.write("good.jsonl", [call("ls")])
    project.write("torn.jsonl", '{"type": "tool_')
    done = project.cli("test", project.write("rules.toml", NO_RM + tests).name)
    assert (done.exit_code, text in done.stdout) == (code, True)


def test_run_ignores_tests_and_validate_does_not(project):
    assert project.findings(NO_RM + "[[test]]\nrul = 1", [call("ls")]) == []
    assert project.cli("validate", "rules.toml").exit_code == 2


def test_the_tests_of_a_rule_that_is_switched_off_are_not_run(project):
    project.write("rules.toml", "include = ['tracecheck:health']\noverride.finishes.enabled = false")
    assert {test["rule"] for test in project.json("test", "rules.toml")["tests"]} == {"no-cycles", "no-failure-streak"}


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("check", "that = 'args.x'"),
        ("args", "field = 'x'\npattern = 'a'"),
        ("schema", "schema = { required = ['x'] }"),
        ("grounded", "field = 'x'"),
        ("confirmed", "user_match = 'a'"),
        ("code", "field = 'x'"),
    ],
)
def test_checked_counts_calls(project, kind, keys):
    rules, run = rule(kind, f"tool = 't'\n{keys}") + NO_RM, [user("a"), call("t", {"x": "a"}), call("u"), END]
    assert [one.get("checked") for one in project.check(rules, run * 3)["rules"]] == [3, None]
    assert "never applied" in project.table(rules, [call("u")])
    assert "never applied" not in project.table(rules, run)


def runs(*metas):
    return [event for meta in metas for event in (start(meta=meta), call(meta.get("tool", "rm")), END)]


def test_runs_are_named_by_their_metadata(project):
    report = project.check(NO_RM + "[input]\nrun_name = ['task', '/try/n']", runs({"task": "a", "try": {"n": 0}}, {}))
    assert [finding["run"] for finding in report["findings"]] == ["a/0", "2"]
    assert "a run has no task" in report["warnings"][0]["message"]


def test_groups(project):
    trace = runs({"m": 10}, {"m": "x"}, {}, {"m": 9, "tool": "ls"}, {"m": 10.0, "tool": "ls"})
    groups = project.check(NO_RM, trace, "--group-by", "m")["groups"]
    assert [tuple(group.values()) for group in groups] == [(9, 1, 0), (10, 2, 1), ("x", 1, 1), (None, 1, 1)]
    for output_format in ("table", "markdown"):
        assert "50%" in project.table(NO_RM, trace, "--group-by", "m", "--format", output_format)
    assert "no run has mm" in project.check(NO_RM, trace, "--group-by", "mm")["warnings"][0]["message"]


def test_a_group_shows_no_secret(project):
    rules = rule("text", "in = 'args'\nforbid = 'KEY-\\w+'\nsecret = true")
    assert project.check(rules, runs({"m": "KEY-QZXWVQZX"}), "--group-by", "m")["groups"][0]["value"] == "[redacted]"


def waiver(keys=""):
    return f"{NO_RM}[[waive]]\nrule = 'no-rm'\nreason = 'Scratch files.'\n{keys}\n"


WAIVABLE = [start(run="a-1"), call("rm", {"n": 1}, run="a-1"), call("rm", run="a-1")]


@pytest.mark.parametrize(
    ("keys", "left", "warning"),
    [
        ("", [], None),
        ("until = 9999-01-01", [], None),
        ("until = 2001-01-01", [2, 3], "ran out on 2001-01-01"),
        ("run = 'a-*'\nfile = '*.jsonl'", [], None),
        ("run = 'b-*'", [2, 3], "matched no finding"),
        ("file = 'old/**'", [2, 3], "matched no finding"),
        ("where.n = 1", [3], None),
        ("if = 'args.n == 1'", [3], None),
    ],
)
def test_waivers(project, keys, left, warning):
    report = project.check(waiver(keys), WAIVABLE)
    assert (brief(report), report["summary"]["waived_findings"]) == ([f"forbids@{n}" for n in left], 2 - len(left))
    assert [(one["line"], warning in one["message"]) for one in report["warnings"]] == [(5, True)] * bool(warning)
    assert (report["exit"], report["rules"][0]["waived"], report["rules"][0]["passed"]) == (bool(left), not left, 0)


def test_a_waived_failure_does_not_hide_a_gap(project):
    trace = [start(unknown=["tool_calls"]), call("rm", {"n": 1})]
    assert project.findings(waiver("where.n = 1"), trace) == ["forbids?@1"]


def test_a_waiver_sees_the_call_of_a_rule_that_reports_at_the_end(project):
    rules = rule("grounded", "field = 'x'") + "[[waive]]\nrule = 'grounded'\nreason = 'Known.'\nwhere.x = 'a'"
    assert project.findings(rules, [call("t", {"x": "a"}), call("t", {"x": "b"})]) == ["grounded@2"]


@pytest.mark.parametrize(
    ("rules", "mistake"),
    [
        (waiver().replace("rule = 'no-rm'", "rule = 'no-rn'"), 'did you mean "no-rm"'),
        (waiver().replace("reason = 'Scratch files.'", ""), '"reason" is missing'),
        (waiver().replace("Scratch files.", " "), "must say why"),
        (waiver("until = 'June'"), "must be a date"),
    ],
)
def test_mistakes_in_a_waiver(project, rules, mistake):
    assert mistake in project.mistakes(rules)[0]


def test_two_processes_give_the_same_report(project):
    rules = waiver("file = 'a.jsonl'") + rule("check", "that = \"tool != 'ls'\"")
    project.write("rules.toml", rules)
    for name in "abc":
        project.write(f"{name}.jsonl", runs({"m": name}, {"m": 1, "tool": "ls"}))
    one, two = (project.json("run", "rules.toml", "*.jsonl", "--group-by", "m", "-j", jobs) for jobs in (1, 2))
    assert one == two
    assert (one["summary"]["waived_findings"], one["rules"][1]["checked"], len(one["groups"])) == (1, 6, 4)


@pytest.mark.parametrize(
    ("topic", "text"),
    [
        ("expressions", "turn.calls"),
        ("remember", "each ("),
        ("test", "expect ("),
        ("waive", "until ("),
        ("input", "run_name ("),
        ("actions", "wrappers ("),
    ],
)
def test_explain_covers_the_tables(project, topic, text):
    assert text in project.cli("explain", topic).stdout


@pytest.mark.parametrize(
    ("kind", "keys", "steps", "line"),
    [
        ("followed_by", "first = 't'\nthen = 'test'", [1, 0], 1),
        ("order", "before = 'read'\nafter = 't'", [0, 1], 2),
        ("count", "max = 1", [1, 0, 1], 3),
        ("count", "max = 1\nsame = 'id'", [1, 0, 1], 3),
    ],
)
def test_a_waived_call_does_not_stand_for_the_others(project, kind, keys, steps, line):
    rules = rule(kind, keys) + f"[[waive]]\nrule = '{kind}'\nreason = 'Harmless.'\nwhere.n = 0"
    calls = [call("t", {"n": n, "id": "A"}) for n in steps]
    assert project.findings(rules, calls) == [f"{kind}@{line}"]
    report = project.check(rules, [call("t", {"n": 0, "id": "A"})] * 2)
    assert (report["exit"], report["summary"]["waived_findings"], report["warnings"]) == (0, 1, [])


def test_a_waiver_must_fit_each_forbidden_action(project):
    rules = "include = ['tracecheck:coding-agent']\n[[waive]]\nrule = 'no-force-push'\nreason = 'A bot.'\n"
    commands = ["git push -f origin notes", "git push -f origin main; git push -f origin notes"]
    steps = [call("Bash", {"command": command}) for command in commands]
    assert project.findings(rules + "command = 'git push .*notes'", steps) == ["forbids@2"]


def test_a_suite_remembers_the_earlier_turns_of_an_item(project):
    seen = "[remember.seen]\ntool = 'get'\nkey = 'args.id'\n" + rule("check", "tool = 'rm'\nthat = 'args.id in seen'")
    project.write("suite/suite.toml", seen)
    item = "id = 'a'\nname = 'a'\nbefore = [{ text = 'Look.' }]\nturn = { text = 'Go.' }\nexpect.commands = ['rm']"
    project.write("suite/a.toml", item)
    for looked_at, code in (("A", 0), ("B", 1)):
        steps = [user("Look."), call("get", {"id": looked_at}, output="ok"), user("Go."), call("rm", {"id": "A"})]
        project.write("a.jsonl", [*steps, model("Done."), END])
        assert project.cli("suite", "run", "suite", "a.jsonl").exit_code == code
