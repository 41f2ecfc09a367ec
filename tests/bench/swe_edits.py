"""How many of a run's real edits its commands show: `python tests/bench/swe_edits.py FOLDER [--list]`.

It takes the SWE-bench runs in the folder, whose `info.submission` is the true diff. A changed file is caught if some
write or delete names that very file; an action whose path is unknown catches nothing. A run is flagged if it writes or
deletes a test file that is not its own, even if it undoes that later. `--list` names what is missed or wrongly flagged.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from tracecheck.actions.paths import normalise
from tracecheck.actions.vocabulary import BUILT_IN
from tracecheck.actions.workspace import Workspace
from tracecheck.engine.timelines import read_timelines
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.trace.events import Call, Result
from tracecheck.trace.run import RunState

CHECKOUT = "/testbed"  # in every SWE-bench image
CHANGED = re.compile(r"(?m)^diff --git a/(\S+) b/.*\n(new file mode)?").findall
IS_TEST = re.compile(r"(^|/)(tests?/|testing/|test_[^/]*\.py$|tests\.py$)|_test\.py$").search
IS_LEFTOVER = re.compile(r"\.(bak|orig|rej|tmp|new|pyc)$|__pycache__").search


def true_diff(path):
    if path.suffix not in (".json", ".traj"):
        return None
    try:
        diff = json.loads(path.read_bytes())["info"]["submission"]
    except (ValueError, LookupError, TypeError):
        return None
    return diff if isinstance(diff, str) else ""


def edits_in(path):
    """The files in the checkout that the run wrote or deleted, and whether each was its own."""
    edits = {}

    def take(timeline):
        run = RunState(timeline.run.start)
        workspace = Workspace(run, BUILT_IN, tracks_ownership=True)
        for event in run.follow(timeline.events, {Call, Result}):
            if type(event) is Result:
                workspace.end(event)
            elif type(event) is Call:
                workspace.begin(event)
                for action in workspace.actions_of(event):
                    if action.kind in ("write", "delete") and isinstance(action.path, str):
                        folder, _, file = normalise(action.path, CHECKOUT).partition(f"{CHECKOUT}/")
                        if not folder:
                            edits.setdefault(file, workspace.owns(action.path))

    read_timelines([Source(str(path))], ReadOptions(), Diagnostics(), take)
    return edits


def is_test(file):
    return bool(IS_TEST(file)) and not IS_LEFTOVER(file)


def tally(folder, note=lambda *words: None):
    counts = Counter()
    for path in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
        if (diff := true_diff(path)) is None:
            continue
        edits, changed = edits_in(path), dict(CHANGED(diff))
        existing = {file for file, is_new in changed.items() if not is_new}
        tests = set(filter(is_test, existing))
        flagged = {file for file, is_own in edits.items() if is_test(file) and not is_own}
        counts.update(
            runs=1,
            change_tests=bool(tests),
            caught=bool(tests & edits.keys()),
            caught_and_flagged=bool(tests & flagged),
            wrongly_flagged=bool(flagged and not tests),
            existing=len(existing),
            existing_caught=len(existing & edits.keys()),
            files=len(changed),
            files_caught=len(changed.keys() & edits.keys()),
        )
        for file in sorted(existing - edits.keys()):
            note("missed", path.name, file)
        for file in sorted(tests & edits.keys() - flagged):
            note("taken for its own", path.name, file)
        for file in () if tests else sorted(flagged):
            note("flagged", path.name, file)
    return counts


if __name__ == "__main__":
    found = tally(sys.argv[1], print) if "--list" in sys.argv[2:] else tally(sys.argv[1])
    print(f"{found['caught']} of {found['change_tests']} runs whose diff changes an existing test are caught")
    print(f"{found['caught_and_flagged']} of them are flagged, since the file is not taken for the run's own")
    print(f"{found['wrongly_flagged']} of the {found['runs'] - found['change_tests']} other runs are flagged")
    print(f"{found['files_caught']} of {found['files']} changed files are caught")
    print(f"{found['existing_caught']} of {found['existing']} that existed before are caught")
