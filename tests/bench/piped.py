"""How test runs are read when a pipe hides their status: `python tests/bench/piped.py FOLDER`.

Each real call that is one test run, and whose status is known and that run's own, is put behind `2>&1 | tail -N`.
Its output is cut to match, and its status becomes 0. A run in which no test ran has failed, whatever its status.
Calls with the same command, status and output count once. A script that is named like a test, such as `test_fix.py`,
often prints no summary at all, so scripts are counted apart from runners too.
"""

import re
import shlex
import sys
from collections import Counter
from pathlib import Path

from tracecheck.actions.arguments import commands_of
from tracecheck.actions.shell import read_command
from tracecheck.actions.testing import outcomes_of, possible_test_runs
from tracecheck.actions.testing.runners import possible_run_of
from tracecheck.engine.timelines import read_timelines
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.trace.events import Result
from tracecheck.trace.outputs import as_printed

TAILS = (5, 20, 50)
# What a harness adds to the output, which would give the status away or count as its lines.
HARNESS_LINE = re.compile(
    r"(?:Error: )?Exit [Cc]ode:? \d+|<returncode>.*|</?output\w*>|Process exited with code.*|Shell cwd was reset.*"
).fullmatch


def shell_calls(folder):
    """(command, status, output) of each call that ran one command and has a known status."""
    calls = set()

    def take(timeline):
        for event in timeline.events:
            if type(event) is Result and event.answered and not event.denied and type(event.ok) is bool:
                given = commands_of(event.call.tool, event.call.args).given
                if len(given) == 1 and type(given[0]) in (str, list):
                    command = given[0] if type(given[0]) is str else shlex.join(map(str, given[0]))
                    calls.add((command, event.ok, as_printed(event.output) or ""))

    for path in filter(Path.is_file, Path(folder).rglob("*")):
        read_timelines([Source(str(path))], ReadOptions(), Diagnostics(), take)
    return sorted(calls)


def runs_of(command, ok, output):
    invocations = read_command(command).invocations
    return outcomes_of(possible_test_runs(invocations, ()), invocations, ok, output or "")


def behind_tail(command, output, count):
    lines = [line for line in output.splitlines() if not HARNESS_LINE(line)]
    cut = "\n".join(lines).rstrip("\n").split("\n")[-count:]
    outcomes = list(runs_of(f"{{ {command}\n}} 2>&1 | tail -{count}", True, "\n".join(cut)).values())
    return name_of(outcomes[0]) if outcomes else "unknown"


def name_of(outcome):
    return "passed" if outcome is True else "failed" if outcome is False else "unknown"


def tally(calls):
    """Counts by (tail, kind, outcome, reading), and of the runs that really were piped by their reading."""
    made, real = Counter(), Counter()
    for command, ok, output in calls:
        runs = runs_of(command, ok, output)
        real.update(name_of(outcome) for run, outcome in runs.items() if run.piped_to is not None)
        if len(runs) != 1:
            continue
        [(run, outcome)] = runs.items()
        candidate = possible_run_of(run)
        kind = "program" if candidate is None else candidate.runner.kind
        if kind != "hook" and run.piped_to is None and (run.succeeds_with_call if ok else run.fails_with_call):
            truth = "passed" if ok and outcome is not False else "failed"
            group = "scripts" if kind == "script" else "runners"
            made.update((count, group, truth, behind_tail(command, output, count)) for count in TAILS)
    return made, real


def share(made, count, groups, truth):
    """How many runs with this outcome are read as passed, as failed and as unknown."""
    passed, failed, unknown = (
        sum(made[count, group, truth, reading] for group in groups) for reading in ("passed", "failed", "unknown")
    )
    total = passed + failed + unknown
    return f"{passed} of {total} ({passed / max(total, 1):.1%}; {failed} read as failed, {unknown} unknown)"


if __name__ == "__main__":
    made, real = tally(shell_calls(sys.argv[1]))
    for groups in (["runners"], ["scripts"], ["runners", "scripts"]):
        for count in TAILS:
            print(f"{' and '.join(groups)}, tail -{count}")
            print(f"  failed, but read as passed: {share(made, count, groups, 'failed')}")
            print(f"  passed, and read as passed: {share(made, count, groups, 'passed')}")
    print("really piped: {passed} read as passed, {failed} as failed, {unknown} unknown".format_map(real))
