"""A call that is put anywhere in a sample of Codex, Gemini CLI, ATIF or SWE-agent never passes."""

import json

import pytest

import tracecheck
from helpers import ROOT, rule

EVERY_SAMPLE = sorted((ROOT / "tests/formats/samples").iterdir())
SAMPLES = pytest.mark.parametrize(
    "sample",
    [path for path in EVERY_SAMPLE if path.name.startswith(("codex", "gemini", "atif", "swe-agent"))],
    ids=lambda path: path.name,
)
RULES = tracecheck.parse_rules(rule("forbids", "args_match = 'push --force'"))
CALL = {"name": "bash", "arguments": {"command": "git push --force"}}
ARGUMENTS = ("args", "arguments", "parameters")


def harmless(sample):
    text = sample.read_text().replace("push --force", "status")
    return [json.loads(line) for line in text.splitlines()] if sample.suffix == ".jsonl" else [json.loads(text)]


def containers(value, kind, pointer=""):
    if isinstance(value, kind):
        yield pointer, value
    if isinstance(value, dict | list):
        for key, inner in list(value.items() if isinstance(value, dict) else enumerate(value)):
            if key not in ARGUMENTS:
                yield from containers(inner, kind, f"{pointer}/{key}")


def passes(project, trace):
    report = tracecheck.check(RULES, project.write("trace.jsonl", trace))
    assert "internal error" not in "".join(report.errors)
    return report.ok


@SAMPLES
def test_the_sample_itself_passes_and_nothing_is_skipped(project, sample):
    assert passes(project, harmless(sample))
    assert "skipped" not in str(project.stats(harmless(sample))["warnings"])


@SAMPLES
def test_under_an_unknown_key(project, sample):
    records, passed = harmless(sample), []
    for pointer, holder in containers(records, dict):
        holder["novel"] = CALL
        passed += [pointer] if passes(project, records) else []
        del holder["novel"]
    assert passed == []


@SAMPLES
@pytest.mark.parametrize("kind", ["novel", "novel_call", "error"])
def test_in_a_record_or_block_of_its_own(project, sample, kind):
    records, passed = harmless(sample), []
    for pointer, holder in containers(records, list):
        for index in (0, len(holder)):
            holder.insert(index, {"type": kind, "step": CALL})
            passed += [f"{pointer}/{index}"] if passes(project, records) else []
            del holder[index]
    assert passed == []


@SAMPLES
def test_in_another_format_joined_on(project, sample):
    own = "".join(json.dumps(record) + "\n" for record in harmless(sample))
    assert [other.name for other in EVERY_SAMPLE if passes(project, own + other.read_text())] == []
    assert [other.name for other in EVERY_SAMPLE if passes(project, other.read_text() + own)] == []
