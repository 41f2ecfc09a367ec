"""Cuts and corrupts each sample: no traceback, and no exit 0 once something is unreadable."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, jsonl, rule

SAMPLES = pytest.mark.parametrize("sample", sorted((ROOT / "tests/formats/samples").iterdir()), ids=lambda p: p.name)
HARMLESS = rule("forbids", "tool = 'unused'\non_abstain = 'fail_open'")
PROBING = HARMLESS + rule("ends") + rule("no_repeated_failure", "times = 1") + rule("max_steps", "tokens = 1")
JUNK = st.sampled_from([b"", b"\0", b"\n", b'"', b"{", b"}", b"]", b",", b"\xff", b"\\"])
WRONG_VALUES = st.sampled_from([None, True, -1, 1.5, "", "x", [], [None], {}, {"a": []}])


def documents(data):
    """The JSON values in the data, or None if some of it is not JSON."""
    text, values = data.decode("latin-1").strip(), []
    try:
        while text:
            value, end = json.JSONDecoder().raw_decode(text)
            values.append(value)
            text = text[end:].lstrip()
    except ValueError:
        return None
    return values


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@SAMPLES
@settings(max_examples=20)
@given(random=st.randoms(use_true_random=True), length=st.sampled_from([0, 1, 9, 10**6]), junk=JUNK)
def test_damaged_bytes(project, sample, random, length, junk):
    data = sample.read_bytes()
    at = random.randrange(len(data))
    damaged = data[:at] + junk + data[at + length :]
    exit_code = project.check(HARMLESS, damaged)["exit"]
    assert exit_code in ((0, 2) if documents(damaged) else (2,))


@SAMPLES
@settings(max_examples=20)
@given(random=st.randoms(use_true_random=True), wrong=WRONG_VALUES)
def test_a_value_of_the_wrong_type(project, sample, random, wrong):
    records = documents(sample.read_bytes())
    container, key = random.choice(list(slots(records)))
    container[key] = wrong
    report = project.check(PROBING, jsonl(records))
    assert (report["exit"] == 2) == bool(report["errors"])
    assert (project.cli("show", "trace.jsonl").exit_code == 2) <= bool(report["errors"])
