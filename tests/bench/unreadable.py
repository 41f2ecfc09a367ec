"""The share of shell calls that could not be read in full, by reason: `python tests/bench/unreadable.py FOLDER`."""

import sys
from collections import Counter
from pathlib import Path

from tracecheck.actions.arguments import ODD_COMMAND, commands_of
from tracecheck.engine.timelines import read_timelines
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.trace.events import Call


def shell_calls(path):
    found = []

    def take(timeline):
        calls = (event for event in timeline.events if type(event) is Call)
        found.extend(commands_of(call.tool, call.args, cwd=timeline.run.cwd) for call in calls)

    read_timelines([Source(str(path))], ReadOptions(), Diagnostics(), take)
    return [commands for commands in found if commands.given]


def doubt_of(commands):
    doubts = (
        ODD_COMMAND.reason if reading is None else reading.doubt for reading in map(commands.read, commands.given)
    )
    return next(filter(None, doubts), None)


def tally(folder):
    """Shell calls by their doubt, which is None for those that were read."""
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return Counter(doubt_of(commands) for path in files for commands in shell_calls(path))


def unreadable(folder):
    """(not read in full, shell calls)."""
    counts = tally(folder)
    return counts.total() - counts[None], counts.total()


if __name__ == "__main__":
    counts = tally(sys.argv[1])
    calls, read = counts.total(), counts.pop(None, 0)
    print(f"{calls - read} of {calls} shell calls could not be read in full ({(calls - read) / max(calls, 1):.2%})")
    for reason, count in counts.most_common():
        print(f"{count:7} {reason}")
