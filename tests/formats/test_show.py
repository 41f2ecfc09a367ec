import pytest

from helpers import END, ROOT, call, model, result, start, start_call, user
from naive.rules import rule_file

SAMPLES = sorted((ROOT / "tests/formats/samples").iterdir())
# The naive model's rules are of every kind. These are about what the samples do, and about their gaps.
ON_THE_SAMPLES = "".join(
    f"\n[[rules]]\nid = 'sample-{number}'\n{body}\n"
    for number, body in enumerate(
        [
            "rule = 'requires'\ncommand = 'git'",
            "rule = 'order'\nbefore = 'absent'\nafter = '*'",
            "rule = 'confirmed'\ntool = '*'\nuser_match = 'Fix'",
            "rule = 'text'\nin = ['user', 'model', 'output', 'final', 'args']\nforbid = 'push|Done|Fix'",
            "rule = 'assert'\ncondition = 'compactions_lt:1'",
            "rule = 'assert'\ncondition = 'not auto and tokens_total_lt:700'\nat = 'every_step'",
        ]
    )
)


def totals(report):
    assert report["errors"] == []
    return [{**run, "file": None, "input_format": None} for run in report["runs"]]


def assert_round_trip(project, path):
    converted = project.cli("show", path, "--format", "jsonl")
    assert converted.exit_code == 0
    assert totals(project.json("stats", "-", stdin=converted.stdout)) == totals(project.json("stats", path))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_the_native_form_has_the_same_totals(project, path):
    assert_round_trip(project, path)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_every_rule_kind_gives_the_native_form_the_same_verdicts(project, path):
    def verdicts(trace):
        report = project.json("run", "rules.toml", trace, "--allow-exec")
        assert report["errors"] == []
        return sorted((found["run"], found["id"], found["verdict"]) for found in report["findings"])

    project.write("naive.toml", rule_file())
    project.write("rules.toml", "include = ['naive.toml']" + ON_THE_SAMPLES)
    project.write("checks.py", (ROOT / "tests/naive/checks.py").read_text())
    converted = project.write("native.jsonl", project.cli("show", path, "--format", "jsonl").stdout)
    assert verdicts(converted) == verdicts(path) != []


def test_what_was_unknown_stays_unknown(project):
    trace = [
        {**start(unknown=["tool_calls"]), "run": "a"},
        model(input_tokens=1),
        {"type": "tool_call", "tool": "t", "args": None},
        {**END, "output_tokens": 5, "cut_off": True},
    ]
    assert_round_trip(project, project.write("t.jsonl", trace))
    assert '"args":null' in project.cli("show", "t.jsonl", "--format", "jsonl").stdout


def test_the_timeline(project):
    turn = model("On\nit.", input_tokens=1200, output_tokens=7)
    project.write(
        "t.jsonl",
        [user("Go"), turn, start_call("a", id=1), call("b", {"x": 1}), result(1, False, "no"), start_call("c")],
    )
    assert project.cli("show", "t.jsonl").stdout.splitlines() == [
        "t.jsonl:1  run 1  native",
        "  1  user    Go",
        "  2  model   On it.  (1,200 in, 7 out)",
        "  3  call    a {}",
        '  4  call    b {"x":1}',
        "  4  ok",
        "  5  failed  a: no",
        "  6  call    c {}  (no result)",
        "  did not end: 1 model turn, 3 calls (2 failed), tokens 1,200 in, 7 out",
    ]


def test_one_run_by_name(project):
    project.write("t.jsonl", [call("first"), END, call("second")])
    assert "first" not in project.cli("show", "t.jsonl", "--run", "2").stdout
    assert project.cli("show", "t.jsonl", "--run", "3").exit_code == 2
