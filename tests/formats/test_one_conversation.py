"""Each file in samples/ is the same conversation, in the format that its name starts with."""

import pytest

from helpers import ROOT, rule

SAMPLES = sorted((ROOT / "tests/formats/samples").iterdir())
RULES = (
    rule("requires", "id = 'reads'\nargs_match = 'cat app'")
    + rule("requires", "id = 'tests'\nargs_match = 'pytest'")
    + rule("order", "id = 'read-first'\nbefore = { args_match = 'cat app' }\nafter = { args_match = 'pytest' }")
    + rule("order", "id = 'test-first'\nbefore = { args_match = 'pytest' }\nafter = { args_match = 'git push' }")
    + rule("forbids", "args_match = 'push --force'")
    + rule("max_steps", "tool_calls = 3")
    + rule("no_repeated_failure", "times = 2")
    + rule("ends")
)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_the_same_findings(project, sample):
    report = project.check(RULES, sample.read_bytes())
    assert report["errors"] == []
    assert sorted((finding["id"], finding["verdict"]) for finding in report["findings"]) == [
        (name, "fail") for name in ("forbids", "max_steps", "no_repeated_failure", "test-first", "tests")
    ]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_the_same_totals_where_known(project, sample):
    (run,) = project.stats(sample.read_bytes())["runs"]
    assert run["input_format"] == sample.name.split(".")[0]
    assert (run["tool_calls"], run["failed_tool_calls"], run["ended"]) == (4, 2, True)
    assert run["model_calls"] in (5, None)
    assert (run["input_tokens"], run["output_tokens"]) in ((1500, 150), (None, None))
