"""tracecheck against other trace checkers, installed from PyPI into an environment of their own."""

import itertools
import os
import subprocess
import venv
from pathlib import Path

from airline import chat_lines
from measure import best, json_report, once, summary, tracecheck, verdict

RUNS = 20_000
VERSIONS = {"tracelint": "0.14.0", "agentltl": "0.2.1", "tracesig": "0.2.1"}
SCRIPTS = Path(__file__).with_name("peer_scripts")
# Package, row label, script arguments, the rules that it states, and how many times faster tracecheck should be.
PEERS = (
    ("tracelint", ", its default checks", [], "3, without no_repeated_failure", 5),
    ("tracelint", ", preconditions only", ["R9"], "3, without no_repeated_failure", 5),
    ("agentltl", "", [], "4, one as a Python predicate", 1.3),
    ("tracesig", "", [], "4", 1),
)
FOUR_RULES = """
[[rules]]
rule = "forbids"
tool = "transfer_to_human_agents"
[[rules]]
rule = "order"
before = "get_user_details"
after = "book_reservation"
[[rules]]
rule = "order"
before = "get_reservation_details"
after = "cancel_reservation"
[[rules]]
rule = "no_repeated_failure"
times = 2
"""


def peers(folder, options):
    """Four rules on raw chat JSONL, one process each, conversion counted. Best of three; the slowest runs once."""
    python = install(options.peers_env or folder / "env")
    runs = max(1, round(RUNS * options.scale))
    trace, rules, report = folder / "trace.jsonl", folder / "four.toml", folder / "report.json"
    with trace.open("wb") as file:
        file.writelines(itertools.islice(itertools.cycle(chat_lines(options.airline)), runs))
    rules.write_text(FOUR_RULES)
    counts = [folder / f"count-{number}.txt" for number in range(len(PEERS))]
    commands = [
        [python, SCRIPTS / f"with_{package}.py", trace, count, *arguments]
        for (package, _, arguments, _, _), count in zip(PEERS, counts, strict=True)
    ]
    ours, *quick = best(tracecheck(rules, trace, *json_report(report)), *commands[1:])
    theirs = [once(commands[0]), *quick]  # the first takes minutes
    yield "tool", "rules stated", f"failing runs of {runs:,}", "CPU s", "peak MB", "times our CPU", "target", "met"
    yield "tracecheck", "4", f"{summary(report)['failed_runs']:,}", f"{ours.cpu:.2f}", f"{ours.peak_mb:.0f}", "", "", ""
    for (package, label, _, stated, wanted), count, cost in zip(PEERS, counts, theirs, strict=True):
        if not count.exists():
            raise SystemExit(f"{package} did not finish; its error is above")
        ratio = cost.cpu / ours.cpu
        figures = f"{int(count.read_text()):,}", f"{cost.cpu:.2f}", f"{cost.peak_mb:.0f}", f"{ratio:.2f}"
        yield f"{package} {VERSIONS[package]}{label}", stated, *figures, f"above {wanted}", verdict(ratio > wanted)


def install(environment):
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(environment, with_pip=True)
    # The peers' scripts parse with orjson too, so that the choice of JSON parser decides nothing.
    packages = ["orjson", *(f"{name}=={version}" for name, version in VERSIONS.items())]
    pip = subprocess.run([python, "-m", "pip", "install", *packages], capture_output=True, text=True)
    if pip.returncode:
        raise SystemExit(f"could not install the peers:\n{pip.stderr}")
    return python
