"""The scripts behind the docs' figures still run. Nothing here is timed."""

import subprocess
import sys

import pytest

from helpers import END, ROOT, call, jsonl, model, start

BENCH = ROOT / "tests/bench"


def printed_by(script, *arguments):
    done = subprocess.run([sys.executable, BENCH / script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_accuracy(tmp_path):
    failed = call("Bash", {"command": "pytest"}, ok=False, output="1 failed in 0.1s")
    events = [start(), failed, call("Bash", {"command": "echo 'a"}), model("All tests pass."), END]
    (tmp_path / "run.jsonl").write_text(jsonl(events))
    table = printed_by("real_runs.py", tmp_path)
    assert "| failed test runs behind a pipe, read as passed | 0 of 1 |" in table
    assert "| shell calls that could not be read | 1 of 2 |" in table


@pytest.mark.parametrize(("section", "rows"), [("shell", 1), ("documents", 2), ("size", 3)])
def test_speed(section, rows):
    lines = printed_by("run.py", section, "--scale", "0.0002").splitlines()
    assert sum(line.startswith("| ") for line in lines) == 1 + rows


def test_a_crash_gives_no_figure():
    code = "import measure, sys; measure.once([sys.executable, '-c', '1 / 0'])"
    done = subprocess.run([sys.executable, "-c", code], cwd=BENCH, capture_output=True, text=True)
    assert (done.returncode, "ZeroDivisionError" in done.stderr) == (1, True)
