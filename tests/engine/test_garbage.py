"""The command seldom runs the cycle collector, so what a run leaves in a cycle stays in memory for long."""

import gc

import pytest

import tracecheck
from helpers import END, ROOT, call, jsonl, model, start
from tracecheck.actions.shell.invocation import Invocation
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Event
from tracecheck.trace.recorder import Recorder

PACKS = ("coding-agent", "secrets", "health", "safety", "test-integrity")
SAMPLES = sorted(path for path in (ROOT / "tests/formats/samples").iterdir() if path.is_file())


@pytest.fixture(scope="module")
def rules():
    return tracecheck.parse_rules(f"include = {[f'tracecheck:{pack}' for pack in PACKS]}")


def left_in_cycles(rules, trace):
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        report = tracecheck.check(rules, trace)
        gc.collect()
        left = {type(one).__name__ for one in gc.garbage if isinstance(one, Recorder | Monitor | Event | Invocation)}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    return report, left


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_no_reader_holds_a_closed_run(rules, sample):
    assert left_in_cycles(rules, sample)[1] == set()


def test_nor_does_a_pipeline_or_a_claim_in_doubt(rules, tmp_path):
    tests = [call("Bash", {"command": f"pytest test_{n}.py | tail -1"}, output="") for n in range(600)]
    (trace := tmp_path / "trace.jsonl").write_text(jsonl([start(), *tests, model("All tests pass."), END]))
    report, left = left_in_cycles(rules, trace)
    assert [(one.id, one.verdict) for one in report.findings] == [("no-false-tests-pass", "abstain")]
    assert left == set()
