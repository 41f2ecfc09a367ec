"""Checks that need files from outside the repository: real traces, and the schemas of SARIF and JUnit.

It prints each problem, and exits 1 if there is one.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jsonschema_rs
import xmlschema

HOSTILE = "::error::x\n::stop \x1b[31m\x00\x9b\uffff ##[e] ##vso[e] <b>]]> \\[a](http://e) {0} [[ATTACHMENT|/a]] *b*"
HOSTILE_IN_TOML = json.dumps(HOSTILE)
HOSTILE_IN_TRACE = HOSTILE + "\ud800"
HOSTILE_FILE = "::a b\n\x1b[31m<b>]]>%#{0}é.jsonl"
RULES = f"""
[[rules]]
id = {HOSTILE_IN_TOML}
rule = "forbids"
args_match = 'stop|{"x" * 1100}'
message = {HOSTILE_IN_TOML}

[[rules]]
rule = "confirmed"
tool = "rm"
user_match = "yes"
severity = "warning"

[[rules]]
rule = "max_steps"
tokens = 100
on_abstain = "fail_open"

[[rules]]
rule = "calls"
calls = [{", ".join(f"{{ where.n = {n} }}" for n in range(12))}]
when = "tool_calls_gt:5"
"""
ITEM = f"""
name = {HOSTILE_IN_TOML}
turn.text = "Go"
expect.commands = ["ls"]
"""


class CheckError(Exception):
    pass


def expect(holds, problem):
    if not holds:
        raise CheckError(problem)


def tracecheck(*args, exits=(0,), stdin=None):
    done = subprocess.run([sys.executable, "-m", "tracecheck", *map(str, args)], input=stdin, capture_output=True)
    printed = (done.stdout + done.stderr).decode(errors="replace")
    expect(done.returncode in exits, f"`tracecheck {args[0]}` exited with {done.returncode}: {printed[-1000:]}")
    return done.stdout


def report_of(*args, **keys):
    return json.loads(tracecheck(*args, "--format", "json", **keys))


def write(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def jsonl(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def totals(*args, **keys):
    return [{**run, "file": None, "input_format": None} for run in report_of("stats", *args, **keys)["runs"]]


def learn_from(trace):
    tracecheck("init", trace)
    rules = Path("rules.toml").read_text(encoding="utf-8")
    expect(rules.count("\n# Supported by ") == len(tomllib.loads(rules)["rules"]) > 0, "a rule gives no support")
    tracecheck("run", "rules.toml", trace)


def a_real_trace_converts_and_passes_its_learnt_rules(trace):
    original = totals(trace)
    converted = totals("-", stdin=tracecheck("show", trace, "--format", "jsonl"))
    expect(converted == original, f"the native form has other totals: {converted} against {original}")
    if any(run["model_calls"] or run["tool_calls"] or run["output_tokens"] for run in original):
        learn_from(trace)
    else:
        tracecheck("init", trace, exits=(2,))


def airline_rules_carry_over_to_other_trials(trace):
    runs = json.loads(trace.read_bytes())

    def part(reward, trials):
        chosen = [run for run in runs if run["reward"] == reward and run["trial"] in trials]
        return write(f"{reward}-{trials[0]}.json", json.dumps(chosen))

    learn_from(part(1, (0, 1)))
    good, bad = (report_of("run", "rules.toml", part(reward, (2, 3)), exits=(0, 1))["summary"] for reward in (1, 0))
    expect((good["runs"], bad["runs"]) == (41, 59), f"other runs than expected: {good}, {bad}")
    expect(good["failed_runs"] <= 4, f"too many good runs fail: {good}")
    expect(bad["failed_runs"] >= 9, f"too few bad runs fail: {bad}")


def write_traces():
    """Returns the arguments of each `tracecheck run`, with its exit code."""
    call = {"type": "tool_call", "tool": "rm", "ok": True}
    good = jsonl({"type": "model", "input_tokens": 1, "output_tokens": 1}, {**call, "tool": "ls"})
    hostile = [
        {"type": "user", "text": HOSTILE_IN_TRACE},
        {**call, "args": {HOSTILE_IN_TRACE: HOSTILE_IN_TRACE}},
        {**call, "tool": HOSTILE_IN_TRACE, "args": {"a": "stop"}},
    ]
    write("rules.toml", RULES)
    write("good.jsonl", good)
    write("warned.jsonl", jsonl(call))
    write("bad.jsonl", jsonl(*[{**call, "args": {"n": "stop"}}] * 60))
    write("broken.jsonl", good + "{oops\n" + good)
    write("empty.jsonl", "")
    write("hostile.jsonl", jsonl(*({**event, "run": HOSTILE_IN_TRACE} for event in hostile)))
    write(HOSTILE_FILE, jsonl(*hostile, {"type": HOSTILE_IN_TRACE}))
    for item, samples in {"good": [good], "flaky": [good, jsonl(*hostile)], "bad": [jsonl(*hostile)]}.items():
        write(f"suite/{item}.toml", f'id = "{item}"{ITEM}')
        for number, sample in enumerate(samples):
            write(f"{item}/{number}.jsonl", sample)
    write("suite/unsampled.toml", f"id = {HOSTILE_IN_TOML}{ITEM}")
    return [
        (["rules.toml", "good.jsonl"], 0),
        (["rules.toml", "warned.jsonl"], 0),
        (["rules.toml", "good.jsonl", "bad.jsonl"], 1),
        (["rules.toml", "bad.jsonl", "--max-findings", "1"], 1),
        (["rules.toml", "hostile.jsonl"], 1),
        (["rules.toml", f"./{HOSTILE_FILE}"], 2),
        (["rules.toml", "broken.jsonl"], 2),
        (["rules.toml", "empty.jsonl"], 2),
        (["missing.toml", "good.jsonl"], 2),
    ]


def sarif_reports_are_valid(schema):
    validator = jsonschema_rs.validator_for(json.loads(schema.read_bytes()), validate_formats=True)
    for args, exit_code in write_traces():
        report = json.loads(tracecheck("run", *args, "--format", "sarif", exits=(exit_code,)))
        errors = [error.message for error in validator.iter_errors(report)]
        expect(not errors, f"{args}: {errors}")


def junit_reports_are_valid(schema):
    validator = xmlschema.XMLSchema(schema, allow="local")
    commands = [(["run", *args], exit_code) for args, exit_code in write_traces()]
    suite = ["suite", "run", "suite", "good", "flaky", "bad"]
    commands += [([*suite, "--item", "good", "--item", "flaky", "--item", "bad"], 1), (suite, 2)]
    for args, exit_code in commands:
        report = tracecheck(*args, "--format", "junit", exits=(exit_code,)).decode()
        errors = [error.reason for error in validator.iter_errors(report)]
        expect(not errors, f"{args}: {errors}")


def problem_of(check, file):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            check(file)
        except CheckError as problem:
            return f"{check.__name__} on {file}: {problem}"
    return None


def main():
    def path(text):
        return Path(text).resolve(strict=True)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", type=path, required=True, help='a JSON list of {"file": TRACE}, relative to itself')
    parser.add_argument("--airline", type=path, required=True, help="tau-bench's GPT-4o airline trajectories")
    parser.add_argument("--sarif-schema", type=path, required=True)
    parser.add_argument("--junit-schema", type=path, required=True)
    given = parser.parse_args()
    traces = [given.index.parent / entry["file"] for entry in json.loads(given.index.read_bytes())]
    if not traces:
        parser.error("the index lists no trace")
    checks = [
        *((a_real_trace_converts_and_passes_its_learnt_rules, trace) for trace in traces),
        (airline_rules_carry_over_to_other_trials, given.airline),
        (sarif_reports_are_valid, given.sarif_schema),
        (junit_reports_are_valid, given.junit_schema),
    ]
    with ProcessPoolExecutor() as pool:
        problems = list(filter(None, pool.map(problem_of, *zip(*checks, strict=True))))
    print(*problems, f"{len(checks) - len(problems)} of {len(checks)} checks passed", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
