"""Cuts and corrupts each sample: no traceback, and no exit 0 once something is unreadable."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracecheck
from helpers import ROOT, documents, jsonl, rule, slots

SAMPLES = pytest.mark.parametrize("sample", sorted((ROOT / "tests/formats/samples").iterdir()), ids=lambda p: p.name)
HARMLESS = rule("forbids", "tool = 'unused'\non_abstain = 'fail_open'")
PROBING = HARMLESS + rule("ends") + rule("no_repeated_failure", "times = 1") + rule("max_steps", "tokens = 1")
JUNK = st.sampled_from([b"", b"\0", b"\n", b'"', b"{", b"}", b"]", b",", b"\xff", b"\\"])
WRONG_VALUES = [None, True, -1, 1.5, "", "x", [], [None], {}, {"a": []}]
PUSH = "push --force"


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
@given(random=st.randoms(use_true_random=True), wrong=st.sampled_from(WRONG_VALUES))
def test_a_value_of_the_wrong_type_is_no_internal_error(project, sample, random, wrong):
    records = documents(sample.read_bytes())
    container, key, _ = random.choice(list(slots(records)))
    container[key] = wrong
    report = project.check(PROBING, jsonl(records))
    shown = project.cli("show", "trace.jsonl")
    assert "internal error" not in json.dumps(report) + shown.stderr
    assert shown.exit_code == 0 or (shown.exit_code, report["exit"]) == (2, 2)


@SAMPLES
def test_a_wrong_value_elsewhere_never_hides_the_force_push(project, sample):
    rules = tracecheck.parse_rules(rule("forbids", f"args_match = '{PUSH}'"))
    records = documents(sample.read_bytes())
    false_passes = []
    for (container, key, pointer), wrong in zip(list(slots(records)), itertools.cycle(WRONG_VALUES)):
        right = container[key]
        if PUSH in json.dumps(right):
            continue
        container[key] = wrong
        report = tracecheck.check(rules, project.write("trace.jsonl", records))
        container[key] = right
        assert "internal error" not in "".join(report.errors)
        if report.ok:
            false_passes.append((pointer, wrong))
    assert false_passes == []
