"""The figures of docs/accuracy.md: `python tests/bench/real_runs.py FOLDER`. Each module here also runs alone."""

import sys

import claims
import findings
import piped
import swe_edits
import unreadable

TAIL = 20


def behind_a_pipe(made, groups, truth):
    counts = {
        reading: sum(made[TAIL, group, truth, reading] for group in groups)
        for reading in ("passed", "failed", "unknown")
    }
    return counts["passed"], sum(counts.values())


def rows(folder):
    made, _ = piped.tally(piped.shell_calls(folder))
    yield "failed test runs behind a pipe, read as passed", behind_a_pipe(made, ["runners", "scripts"], "failed")
    yield "passed runs of a test runner behind a pipe, read as passed", behind_a_pipe(made, ["runners"], "passed")
    yield "passed runs of a test script behind a pipe, read as passed", behind_a_pipe(made, ["scripts"], "passed")
    edits = swe_edits.tally(folder)
    yield "SWE-bench runs that change an existing test, caught", (edits["caught"], edits["change_tests"])
    yield "claims that the tests pass, recognised", claims.recognised(folder)[:2]
    labels = findings.tally(findings.failures(folder))
    yield "findings of the packs that are true", (labels["true"], labels.total() - labels[None])
    yield "shell calls that could not be read", unreadable.unreadable(folder)


if __name__ == "__main__":
    print("| what | count | share |\n|---|---|---|")
    for what, (part, whole) in rows(sys.argv[1]):
        print(f"| {what} | {part:,} of {whole:,} | {f'{part / whole:.1%}' if whole else ''} |", flush=True)
