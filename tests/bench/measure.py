"""Whole-process cost: CPU time, wall time and peak memory."""

import json
import subprocess
import sys
from typing import NamedTuple

FLOOR = """
import sys, orjson
for name in sys.argv[1:]:
    with open(name, "rb") as f:
        for line in f: orjson.loads(line)
"""
# Linux counts the memory of the process that forks in its child's peak, so a small process does the forking.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
unit = 1e6 if sys.platform == "darwin" else 1e3
print([os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, time.perf_counter() - start,
       usage.ru_maxrss / unit])
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float


def once(command):
    done = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *map(str, command)], capture_output=True, text=True)
    exit_code, *cost = json.loads(done.stdout or "[null]")
    if exit_code not in (0, 1) or "Traceback" in done.stderr:  # a crash exits 1, as a finding does
        raise SystemExit(f"{done.stderr}exit {exit_code} from {command}")
    return Cost(*cost)


def best(*commands, repeats=3):
    """The least cost of each command. They take turns, so that a slow spell of the machine hits them alike."""
    rounds = [[once(command) for command in commands] for _ in range(repeats)]
    return [Cost(*map(min, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def floor(*traces):
    return [sys.executable, "-c", FLOOR, *traces]


def write_rules(path, text):
    path.write_text(text)
    return path


def tracecheck(rules, *arguments, jobs=1):
    """With jobs=None, tracecheck chooses the number of processes."""
    return [sys.executable, "-m", "tracecheck", "run", rules, *arguments, *(["--jobs", jobs] if jobs else [])]


def json_report(path):
    return ["--format", "json", "--output", path]


def summary(report):
    return json.loads(report.read_bytes())["summary"]


def verdict(met):
    return "yes" if met else "NO"


def at_most(ratio, limit):
    return f"{ratio:.2f}", f"at most {limit}", verdict(ratio <= limit)


def megabytes(*paths):
    return f"{sum(path.stat().st_size for path in paths) / 1e6:,.0f}"
