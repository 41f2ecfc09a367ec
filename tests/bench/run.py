"""Prints the figures of docs/performance.md: python tests/bench/run.py [SECTION...]"""

import argparse
import compileall
import tempfile
from importlib.util import find_spec
from pathlib import Path

import data
from linear import linear
from measure import best, floor, tracecheck


def parsing(folder, scale):
    """The seven base rules against a bare parse of the same file."""
    rules = folder / "seven.toml"
    rules.write_text(data.SEVEN_RULES)
    yield "trace", "floor CPU s", "tracecheck CPU s", "ratio", "peak MB"
    for name, shape in (("chat JSONL", data.as_chat), ("native events", data.as_native)):
        trace = data.write_trace(folder / "trace.jsonl", shape, 200 * scale)
        bare, ours = best(floor(trace), tracecheck(rules, trace))
        yield name, f"{bare.cpu:.2f}", f"{ours.cpu:.2f}", f"{ours.cpu / bare.cpu:.2f}", f"{ours.peak_mb:.0f}"


SECTIONS = {section.__name__: section for section in (parsing, linear)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--scale", type=float, default=1, help="multiply every input size by this")
    options = parser.parse_args()
    compileall.compile_dir(Path(find_spec("tracecheck").origin).parent, quiet=1)  # as pip does on install
    for name in options.sections or SECTIONS:
        print(f"\n{SECTIONS[name].__doc__}\n")
        with tempfile.TemporaryDirectory() as folder:
            for number, row in enumerate(SECTIONS[name](Path(folder), options.scale)):
                print(f"| {' | '.join(row)} |", *["\n" + "|---" * len(row) + "|"] * (number == 0), sep="", flush=True)


if __name__ == "__main__":
    main()
