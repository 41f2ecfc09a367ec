"""A large tau2 or Jaeger document is read an item at a time, and gives what it would as one record."""

import json

import pytest

from helpers import ROOT, rule
from tracecheck.formats.files.long_lists import LONG_LISTS
from tracecheck.inputs import documents, limits, records
from tracecheck.report.diagnostics import FileDiagnostics

RULES = rule("forbids", "tool = '*'") + rule("assert", "condition = 'model_is:nobody'")
COUNT = 40


def tau2(**after):
    results = json.loads((ROOT / "tests/formats/samples/tau2.json").read_text())
    many = [{**results["simulations"][0], "trial": n} for n in range(COUNT)]
    return {**results, "simulations": many, **after}


def jaeger(**after):
    (trace,) = json.loads((ROOT / "tests/formats/samples/otel-genai.vercel-jaeger.json").read_text())["data"]
    many = [json.loads(json.dumps(trace).replace(trace["traceID"], f"{n + 1:032x}")) for n in range(COUNT)]
    return {"data": many, "total": COUNT, **after}


@pytest.fixture
def shrink(monkeypatch):
    """So that these documents count as large."""

    def apply():
        monkeypatch.setattr(limits, "LARGE_DOCUMENT", 2000)
        monkeypatch.setattr(documents, "BLOCK", 1000)
        monkeypatch.setattr(records, "LINES_BLOCK", 500)

    return apply


@pytest.mark.parametrize("style", [{"indent": 2}, {}, {"indent": 1, "sort_keys": True}])
@pytest.mark.parametrize("make", [tau2, jaeger])
def test_the_report_is_that_of_the_whole(project, shrink, make, style):
    text = json.dumps(make(), **style) + "\n"
    whole = project.check(RULES, text), project.stats(text)
    assert (whole[0]["summary"]["runs"], whole[0]["errors"]) == (COUNT, [])
    shrink()
    assert (project.check(RULES, text), project.stats(text)) == whole
    with (project.folder / "trace.jsonl").open("rb") as stream:
        assert sum(map(len, records.Records(stream, FileDiagnostics(""), LONG_LISTS))) == COUNT + 1


@pytest.mark.parametrize("make", [tau2, jaeger])
def test_a_call_after_the_list_is_not_passed_over(project, shrink, make):
    shrink()
    document = make(tool_calls=[{"name": "wipe", "arguments": {}}])
    assert project.check(rule("forbids", "tool = 'wipe'"), json.dumps(document, indent=2))["exit"] != 0


@pytest.mark.parametrize("indent", [2, None])
@pytest.mark.parametrize("make", [tau2, jaeger])
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-1],
        lambda text: text[: len(text) // 2],
        lambda text: text[: len(text) // 2] + "\0" + text[len(text) // 2 :],
        lambda text: text[:-1] + ', "data": [1], "simulations": [1]}',
    ],
    ids=["no last brace", "cut off", "a NUL", "a second list"],
)
def test_damage_is_an_error(project, shrink, make, indent, damage):
    shrink()
    report = project.check(RULES, damage(json.dumps(make(), indent=indent)))
    assert (report["exit"], len(report["errors"])) == (2, 1)
    assert report["summary"]["runs"] > 1


def test_two_documents_in_one_file(project, shrink):
    shrink()
    assert len(project.stats(json.dumps(tau2(), indent=2) * 2)["runs"]) == 2 * COUNT
