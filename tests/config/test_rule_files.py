import pytest

from helpers import call, rule

WIPE = rule("forbids", 'tool = "wipe"')


def test_every_mistake_is_listed_with_its_line(project):
    rules = (
        "[inptu]\n"
        + rule("args", "tool = 'a'\nfeild = 'x'\npattern = '(a'")
        + rule("requirez", 'message = """\n[[rules]]\n"""')
        + rule("order", "before = { toool = 'a' }\nafter = 3\nseverity = 'warn'")
        + rule("no_repeated_failure", "times = '2'")
    )
    assert project.mistakes(rules) == [
        '1: unknown key "inptu"; did you mean "input"?',
        '5: rule 1 (args): unknown key "feild"; did you mean "field"?',
        "6: rule 1 (args): pattern: invalid regex '(a': unclosed group",
        '8: rule 2: unknown kind of rule "requirez"; did you mean "requires"?',
        '14: rule 3 (order): unknown key "before.toool"; did you mean "tool"?',
        "15: rule 3 (order): after: must be a tool name, a list of names, or a table of selector keys",
        '16: rule 3 (order): severity: must be "error" or "warning", not "warn"; did you mean "warning"?',
        '19: rule 4 (no_repeated_failure): times: must be a whole number, not "2"',
    ]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("", "no rules"),
        ("[rules]\nrule = 'ends'", "two brackets"),
        ("[[rules]]\nkind = 'ends'", 'did you mean it for "kind"'),
        (rule("forbids"), "needs at least one of"),
        (rule("forbids", "tool = []"), "needs a tool name"),
        (rule("max_steps", "tokens = true"), "whole number"),
        (rule("max_steps", "tokens = -1"), "greater than or equal to 0"),
        (rule("forbids", 'args_match = "\\d"'), "single quotes"),
        (rule("forbids", "tool = “a”"), "straight quotes"),
        (rule("ends", "id = 'a'") * 2, "already used at rules.toml:3"),
        ("include = ['gone.toml']\n" + WIPE, "no file"),
        ("include = ['rules.toml']\n" + WIPE, "leads back"),
        ("[input]\nfailure_match = '['\n" + WIPE, "invalid regex"),
        (rule("forbids", 'tool = "caf\xe9"').encode("cp1252"), "3: this line is not UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_mistake_names_its_cause(project, rules, cause):
    (mistake,) = project.mistakes(rules)
    assert cause in mistake


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_rule_files_as_people_save_them(project, encoding):
    rules = rule("forbids", "tool = 'café'").replace("\n", "\r\n").encode(encoding)
    assert project.findings(rules, [call("café")]) == ["forbids@1"]


def test_a_stray_byte_in_a_comment_does_no_harm(project):
    assert project.findings(b"# caf\xe9\n" + WIPE.encode(), [call("wipe")]) == ["forbids@1"]


def test_includes_are_relative_load_once_and_come_first(project):
    project.write("team/base.toml", "[input]\nguess_failures = false\n" + WIPE)
    project.write("team/more.toml", "include = ['base.toml']\n" + rule("ends", "id = 'forbids-2'"))
    report = project.check(
        "include = ['team/more.toml', 'team/base.toml']\n" + WIPE, [call("t", ok=None, output="Error")]
    )
    assert [row["id"] for row in report["rules"]] == ["forbids", "forbids-2", "forbids-3"]
    assert report["warnings"] == []


def test_a_mistake_in_an_included_file_names_that_file(project):
    project.write("team/base.toml", rule("ends", "x = 1"))
    (error,) = project.check("include = ['team/base.toml']", [call("t")])["errors"]
    assert (error["file"], error["line"]) == ("team/base.toml", 3)


def test_validate_goes_through_every_file(project):
    project.write("good.toml", WIPE)
    done = project.cli("validate", "gone.toml", "good.toml")
    assert done.exit_code == 2
    assert "gone.toml: cannot read" in done.stdout
    assert "good.toml: 1 rule" in done.stdout
