import re

import pytest

from helpers import ROOT, brief, call, rule

PAGE = (ROOT / "docs/formats.md").read_text(encoding="utf-8")
LOG, MAP = (re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1] for language in ("json", "toml"))
NESTED = """
[input.map]
events = "steps"
run = "name"
model = { where = { by = "ai" }, text = "say" }
call = { where = { by = "ai" }, each = "do", tool = "name", args = "with", error = "problem" }
"""


def test_the_documented_map(project):
    report = project.check(MAP + rule("requires", "tool = 'refund'") + rule("ends"), LOG)
    assert (brief(report), report["warnings"]) == (["requires@3"], [])
    (run,) = project.json("stats", "trace.jsonl", "--rules", "rules.toml")["runs"]
    assert (run["run"], run["input_format"], run["input_tokens"], run["failed_tool_calls"]) == ("s1", "map", 250, 1)


def test_other_formats_are_still_detected(project):
    assert project.findings(MAP + rule("forbids", "tool = 't'"), [call("t")]) == ["forbids@1"]


def test_a_record_that_fits_no_table_is_counted(project):
    report = project.check(MAP + rule("ends"), '{"ev":"ping"}\n' * 2 + LOG)
    assert "fits no table of [input.map] was skipped; 2 times" in report["warnings"][0]["message"]


def test_a_record_that_is_a_whole_run(project):
    steps = [{"by": "ai", "do": [{"name": "a"}, {"name": "b", "problem": "no"}]}, {"by": "ai", "say": "Done."}]
    rules = NESTED + rule("requires", "tool = 'b'") + rule("forbids", "tool = 'a'\nargs_match = 'x'") + rule("ends")
    report = project.check(rules, [{"name": "n", "steps": steps}])
    assert brief(report) == ["requires@1", "forbids?@1"]
    assert (report["findings"][0]["run"], report["findings"][0]["pointer"]) == ("n", "/steps/0")


def test_a_wrong_pointer_is_an_error(project):
    report = project.check(MAP.replace('"/fn"', '"/function"') + rule("ends"), LOG)
    assert "expects a value at /function" in report["errors"][0]["message"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("call = { where = { a = 1 }, tool = 't' }", "needs a result table"),
        ("call = { where = { a = 1 }, tool = 't', okk = true }", 'did you mean "ok"'),
        ("run = 'r'", "needs a call table"),
    ],
)
def test_mistakes_in_a_map(project, table, cause):
    (mistake,) = project.mistakes(f"[input.map]\n{table}\n" + rule("ends"))
    assert cause in mistake


def test_outputs_that_the_map_leaves_out_are_unknown(project):
    rules = MAP.replace('output = "/body", ', "") + rule("text", "in = 'output'\nforbid = 'refunded'")
    assert project.findings(rules, LOG) == ["text?@1"]
