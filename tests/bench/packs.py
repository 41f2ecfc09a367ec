"""The packs `coding-agent` and `secrets`: on real sessions, and on shell calls of which no two are alike."""

import itertools
import random
import shutil

import data
import orjson
from measure import at_most, best, floor, megabytes, once, tracecheck, verdict, write_rules

CALLS, CALLS_A_RUN = 1_000_000, 100
# Each with its output. As in real sessions, many are git's, half have a pipe or `&&`, and some run tests.
COMMANDS = (
    ("git status --short src/part{n}", " M src/cart.py"),
    ("git diff -- src/part{n}/cart.py src/part{n}/order.py", "-    return 1\n+    return 2"),
    ("git log --oneline -10 topic-{n} | head -5", "1a2b3c4 Round the total"),
    ("git add src/part{n}/cart.py && git commit -m 'Round the total of cart {n}'", "1 file changed"),
    ("git push -u origin topic-{n} 2>&1", "branch set up to track origin"),
    ("gh pr view {n} --json title,state | jq .state", '"OPEN"'),
    ('grep -rn "def total_{n}" src/ | head -20', "src/cart.py:4:def total():"),
    ("ls -la src/part{n}/", "total 8\ncart.py"),
    ("cat src/part{n}/cart.py | wc -l", "120"),
    ("sed -i 's/total_{n}/sum_{n}/' src/cart.py", ""),
    ("cd /srv/shop && python -m pytest tests/test_cart{n}.py -q 2>&1 | tail -20", "....\n4 passed in 0.12s"),
    ("go test ./cart/... -run TestTotal{n} -count=1", "ok  \tshop/cart\t0.012s"),
)


def including(folder, *packs):
    names = ", ".join(f'"tracecheck:{pack}"' for pack in packs)
    return write_rules(folder / f"{'-'.join(packs)}.toml", f"include = [{names}]")


def sessions(folder, options):
    """Real Claude Code sessions in one process, against a bare parse of the same files. Best of three."""
    if options.sessions is None:
        raise SystemExit("sessions needs --sessions FOLDER")
    (traces := folder / "sessions").mkdir()
    files = [shutil.copy(file, traces) for file in sorted(options.sessions.glob("*.jsonl")) if is_jsonl(file)]
    rows = {
        "the seven rules": write_rules(folder / "seven.toml", data.SEVEN_RULES),
        "secrets": including(folder, "secrets"),
        "coding-agent": including(folder, "coding-agent"),
        "both packs": including(folder, "coding-agent", "secrets"),
    }
    bare, *costs = best(floor(*files), *(tracecheck(rules, traces) for rules in rows.values()))
    yield "rules", "files", "MB", "floor CPU s", "tracecheck CPU s", "peak MB", "ratio", "target", "met"
    for name, cost in zip(rows, costs, strict=True):
        ratio = cost.cpu / bare.cpu
        figures = f"{bare.cpu:.2f}", f"{cost.cpu:.2f}", f"{cost.peak_mb:.0f}", f"{ratio:.2f}"
        target = "at most 4, under 100 MB", verdict(ratio <= 4 and cost.peak_mb < 100)
        yield name, str(len(files)), megabytes(*traces.iterdir()), *figures, *(target if "both" in name else ("", ""))


def is_jsonl(file):
    """The bare parse can read no other."""
    with file.open("rb") as lines:
        try:
            return all(type(orjson.loads(line)) is dict for line in lines)
        except orjson.JSONDecodeError:
            return False


def shell_calls():
    rng = random.Random(1)
    for number in itertools.count():
        if number % CALLS_A_RUN == 0:
            yield {"type": "start", "meta": {"cwd": "/srv/shop"}}
        command, output = rng.choice(COMMANDS)
        arguments = {"command": command.format(n=number)}
        yield {"type": "tool_call", "tool": "Bash", "args": arguments, "ok": True, "output": output}
        if (number + 1) % CALLS_A_RUN == 0:
            yield {"type": "end"}


def write_shell_calls(path, calls):
    runs = max(1, round(calls / CALLS_A_RUN))
    with path.open("wb") as file:
        file.writelines(orjson.dumps(one) + b"\n" for one in itertools.islice(shell_calls(), runs * (CALLS_A_RUN + 2)))
    return path


def shell(folder, options):
    """Distinct shell calls in runs of 100, in one process. The seven rules are the best of three."""
    calls = round(CALLS * options.scale)
    trace = write_shell_calls(folder / "trace.jsonl", calls)
    (seven,) = best(tracecheck(write_rules(folder / "seven.toml", data.SEVEN_RULES), trace))
    packs = once(tracecheck(including(folder, "coding-agent", "secrets"), trace))
    yield "calls", "MB", "7 rules, CPU s", "both packs, CPU s", "peak MB", "ratio", "target", "met"
    figures = f"{seven.cpu:.2f}", f"{packs.cpu:.2f}", f"{packs.peak_mb:.0f}"
    yield f"{calls:,}", megabytes(trace), *figures, *at_most(packs.cpu / seven.cpu, 8)
