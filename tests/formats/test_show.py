import pytest

from helpers import END, ROOT, call, model, result, start, start_call, user

SAMPLES = sorted((ROOT / "tests/formats/samples").iterdir())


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
