"""Prints the figures of docs/performance.md: python tests/bench/run.py [SECTION...]"""

import argparse
import compileall
import tempfile
from importlib.util import find_spec
from pathlib import Path

from documents import documents
from hook import hook
from linear import RULES, linear
from peers import peers
from proxy import proxy
from targets import jobs, many_rules, parsing, size, start_up

from packs import sessions, shell

DEFAULT = {
    "parsing": parsing,
    "shell": shell,
    "many-rules": many_rules,
    "start-up": start_up,
    "size": size,
    "documents": documents,
    "jobs": jobs,
}
SECTIONS = {**DEFAULT, "sessions": sessions, "hook": hook, "proxy": proxy, "linear": linear, "peers": peers}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default the first {len(DEFAULT)}")
    add("--scale", type=float, default=1, help="multiply every input size by this; the targets are for 1")
    add("--row", action="append", choices=RULES, metavar="RULE", help="linear: only this row; repeatable")
    add("--airline", type=Path, metavar="FILE", help="parsing, peers: tau-bench's gpt-4o-airline.json")
    add("--sessions", type=Path, metavar="DIR", help="sessions: a folder of Claude Code transcripts")
    add("--peers-env", type=Path, metavar="DIR", help="peers: keep their virtual environment here, and reuse it")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if options.scale <= 0:
        parser.error("--scale must be above 0")
    if options.airline and not options.airline.is_file():
        parser.error(f"--airline: no file {options.airline}")
    if options.sessions and not any(options.sessions.glob("*.jsonl")):
        parser.error(f"--sessions: no .jsonl file in {options.sessions}")
    return options


def main():
    options = parse_options()
    compileall.compile_dir(Path(find_spec("tracecheck").origin).parent, quiet=1)  # as pip does on install
    for name in options.sections or DEFAULT:
        print(f"\n{SECTIONS[name].__doc__}\n")
        with tempfile.TemporaryDirectory() as folder:
            for number, row in enumerate(SECTIONS[name](Path(folder), options)):
                print(f"| {' | '.join(row)} |", *["\n" + "|---" * len(row) + "|"] * (number == 0), sep="", flush=True)


if __name__ == "__main__":
    main()
