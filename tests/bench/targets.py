"""The speed and memory targets. Each section yields a table, header first."""

import shutil
import sys

import airline
import data
from measure import at_most, best, floor, json_report, megabytes, once, summary, tracecheck, verdict, write_rules

BARE_START = "import jsonpointer, orjson, pydantic, rich, typer\nclass Rule(pydantic.BaseModel):\n    tool: str"
OTHER_TOOL_RULES = (
    'rule = "forbids"\ntool = "other_{n}"',
    'rule = "forbids"\ntool = "other_{n}"\nargs_match = "secret_{n}"',
    'rule = "args"\ntool = "other_{n}"\nfield = "id"\npattern = "^{n}-[0-9]+$"',
    'rule = "order"\nbefore = "prepare_{n}"\nafter = "other_{n}"',
)
# The base rules but no_repeated_failure, which has to remember each failed call, and one that every call breaks.
FORGETFUL_RULES = data.SEVEN_RULES.replace('"no_repeated_failure"\ntimes = 2', '"forbids"\ntool = "*"')


def parsing(folder, options):
    """The seven base rules in one process, against a bare parse of the same file. Best of three."""
    rules = write_rules(folder / "seven.toml", data.SEVEN_RULES)
    yield "trace", "MB", "floor CPU s", "tracecheck CPU s", "peak MB", "ratio", "target", "met"
    if options.airline:
        trace = airline.write_trace(folder / "trace.jsonl", options.airline, 200 * options.scale)
        yield against_floor("airline runs", write_rules(folder / "airline.toml", airline.seven_rules()), trace, 2.5)
    for name, shape, limit in (
        ("chat JSONL", data.as_chat, 2.5),
        ("native events", data.as_native, 2.5),
        ("Claude Code transcripts", data.as_claude, 3),
        ("OTLP JSONL", data.as_otlp, 5),
    ):
        yield against_floor(name, rules, data.write_trace(folder / "trace.jsonl", shape, 200 * options.scale), limit)


def against_floor(name, rules, trace, limit):
    bare, ours = best(floor(trace), tracecheck(rules, trace))
    costs = f"{bare.cpu:.2f}", f"{ours.cpu:.2f}", f"{ours.peak_mb:.0f}"
    return name, megabytes(trace), *costs, *at_most(ours.cpu / bare.cpu, limit)


def many_rules(folder, options):
    """The seven base rules, and the same with 200 more on tools that are never called. Best of three."""
    others = "".join(f"[[rules]]\n{OTHER_TOOL_RULES[n % len(OTHER_TOOL_RULES)].format(n=n)}\n" for n in range(200))
    seven = write_rules(folder / "seven.toml", data.SEVEN_RULES)
    many = write_rules(folder / "many.toml", data.SEVEN_RULES + others)
    yield "trace", "MB", "7 rules, CPU s", "207 rules, CPU s", "ratio", "target", "met"
    for name, shape in (("chat JSONL", data.as_chat), ("native events", data.as_native)):
        trace = data.write_trace(folder / "trace.jsonl", shape, 200 * options.scale)
        few, more = best(tracecheck(seven, trace), tracecheck(many, trace))
        yield name, megabytes(trace), f"{few.cpu:.2f}", f"{more.cpu:.2f}", *at_most(more.cpu / few.cpu, 1.3)


def start_up(folder, _options):
    """One run, start to exit, against importing the five base packages and defining one model. Best of 15."""
    rules = write_rules(folder / "seven.toml", data.SEVEN_RULES)
    trace = folder / "trace.jsonl"
    yield "trace", "imports, wall ms", "tracecheck, wall ms", "ratio", "target", "met"
    for name, shape in (("chat JSONL", data.as_chat), ("native events", data.as_native)):
        trace.write_bytes(data.jsonl(shape(*data.conversations(1))))
        bare, ours = best([sys.executable, "-c", BARE_START], tracecheck(rules, trace, jobs=None), repeats=15)
        yield name, f"{bare.wall * 1e3:.0f}", f"{ours.wall * 1e3:.0f}", *at_most(ours.wall / bare.wall, 1.4)


def size(folder, options):
    """An input and one ten times as large, in one process, with every call a finding. One measurement each."""
    rules = write_rules(folder / "rules.toml", FORGETFUL_RULES)
    report = folder / "report.json"
    yield "trace", "MB", "runs", "findings", "CPU s", "peak MB", "CPU ratio", "target", "met"
    for name, file_name, write, shape in (
        ("native events, many runs", "trace.jsonl", data.write_trace, data.as_native),
        ("native events, one run", "trace.jsonl", data.write_trace, data.as_one_native_run),
        ("one JSON array of chat runs", "trace.json", data.write_array, data.as_chat),
    ):
        sizes, costs = [], []
        for wanted in (200, 2000):
            trace = write(folder / file_name, shape, wanted * options.scale)
            sizes.append(megabytes(trace))
            costs.append(once(tracecheck(rules, trace, *json_report(report))))
            trace.unlink()
        (small, large), counts = costs, summary(report)
        ratio = large.cpu / small.cpu
        yield (
            name,
            " → ".join(sizes),
            f"{counts['runs']:,}",
            f"{counts['findings']:,}",
            f"{small.cpu:.2f} → {large.cpu:.2f}",
            f"{small.peak_mb:.0f} → {large.peak_mb:.0f}",
            f"{ratio:.1f}",
            "under 150 MB, ratio at most 12",
            verdict(large.peak_mb < 150 and ratio <= 12),
        )


def jobs(folder, options):
    """The seven base rules on 600 MB of chat JSONL, in one process and in two. Best of two."""
    rules = write_rules(folder / "seven.toml", data.SEVEN_RULES)
    reports = {count: folder / f"report-{count}.json" for count in (1, 2)}
    yield "input", "--jobs 1, wall s", "--jobs 2, wall s", "reports", "times faster", "target", "met"
    for name, write, file_name in (
        ("many files", data.write_files, "traces"),
        ("one file", data.write_trace, "trace.jsonl"),
    ):
        (folder / "input").mkdir()
        trace = write(folder / "input" / file_name, data.as_chat, 600 * options.scale)
        commands = [tracecheck(rules, trace, *json_report(report), jobs=count) for count, report in reports.items()]
        one, two = best(*commands, repeats=2)
        shutil.rmtree(folder / "input")
        identical = reports[1].read_bytes() == reports[2].read_bytes()
        gain = one.wall / two.wall
        outcome = "byte-identical" if identical else "DIFFER", f"{gain:.2f}", "at least 1.6"
        yield name, f"{one.wall:.2f}", f"{two.wall:.2f}", *outcome, verdict(identical and gain >= 1.6)
