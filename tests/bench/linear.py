"""How each kind of rule grows with the length of one run."""

import itertools

import orjson
from measure import best, tracecheck

from tracecheck.rules.kinds import KINDS, rule_class

SHORT, LONG = 100_000, 1_000_000
# By kind, with a variant after a comma. Each selects calls all through the run, and many find faults all through it.
RULES = {
    "requires": 'tool = "refund"\nwhere = { euros = { gt = 1000 } }',
    "order": 'before = { tool = "get_order", where = { order_id = "none" } }\nafter = "refund"',
    "order, same": 'before = "get_order"\nafter = "refund"\nsame = ["order_id"]\nresult = { status = "returned" }',
    "forbids": 'tool = "refund"\nwhere = { euros = { gt = 90 } }',
    "forbids, command": "command = 'git push.* --force'",
    "args": "tool = 'refund'\nfield = 'order_id'\npattern = '^A[0-9]*[1-9]$'",
    "forbids, action": "action = 'write'\npath.glob = 'tests/**'",
    "check": 'tool = "refund"\nthat = "args.euros <= 90"',
    "check, remember": 'tool = "refund"\nthat = "orders[args.order_id] == \'returned\' and args.euros <= 90"\n'
    '[remember.orders]\ntool = "get_order"\nkey = "result.order_id"\nvalue = "result.status"',
    "count, same": 'tool = "refund"\nsame = "order_id"\nmax = 1',
    "never_after, same": 'first = "refund"\nthen = "get_order"\nsame = "order_id"',
    "order, since": 'before = "get_order"\nafter = "refund"\nsince = "refund"',
    "max_steps": "model_calls = 10_000_000\ntool_calls = 10_000_000\ntokens = 1_000_000_000",
    "no_repeated_failure": "times = 2",
    "ends": 'or_tool = "refund"',
    "allows": 'tools = ["get_*", "refund"]',
    "count": 'tool = "refund"\nok = true\nmax = 10_000_000',
    "followed_by": 'first = "get_order"\nthen = "refund"',
    "never_after": 'first = "refund"\nthen = "shell"',
    "confirmed": "tool = 'refund'\nuser_match = '(?i)^yes'",
    "grounded": 'tool = "refund"\nfield = "order_id"',
    "grounded, never found": 'tool = "shell"\nfield = "command"',
    "schema": 'tool = "refund"\nschema = { properties = { euros = { maximum = 90 } } }',
    "text": "forbid = 'A[0-9]*00\\b'",
    "claim": "text_match = 'Refunded'\nby = 'refund'",
    "no_repeated_call": "times = 2",
    "calls": 'calls = ["get_order", "refund", { tool = "refund", where = { euros = 1000 } }]',
    "calls, in_order": 'mode = "in_order"\ncalls = ["get_order", { tool = "refund", where = { euros = 1000 } }]',
    "calls, exact": 'mode = "exact"\ncalls = ["get_order", "refund"]',
    "assert": 'condition = "tool_errors_lt:10000000"\nat = "every_step"',
    "code": 'tool = "refund"\nfield = "order_id"\nno_loops = true',
    "gate": 'gate = "non-empty"\ntool = "refund"\nfield = "order_id"',
    "custom": 'call = "checks.py:refunds"',
    "meta": "match = { reward = 1 }",
}
RULES |= {kind: rule_class(kind).example.rule for kind in KINDS if kind not in RULES}


def steps():
    """One endless run. Every order has its own id, so that a rule which remembers values has to grow."""
    for number in itertools.count():
        order = f"A{number}"
        yield {"type": "user", "text": f"Yes, refund {order}."}
        yield _call("get_order", {"order_id": order}, True, {"order_id": order, "status": "returned"})
        yield _call("shell", {"command": f"git push origin {order}"}, False, "rejected")
        yield _call("refund", {"order_id": order, "euros": number % 100}, True, "done")
        yield {"type": "model", "text": f"Refunded {order}.", "input_tokens": 90, "output_tokens": 10}


def _call(tool, args, ok, output):
    return {"type": "tool_call", "tool": tool, "args": args, "ok": ok, "output": output}


def write_run(path, length):
    events = itertools.chain(
        [{"type": "start", "meta": {"reward": 1}}], itertools.islice(steps(), length), [{"type": "end"}]
    )
    with path.open("wb") as file:
        file.writelines(orjson.dumps(event) + b"\n" for event in events)
    return path


def linear(folder, options):
    """One run, and one ten times as long. CPU time is net of that of a run of five steps. Best of three."""
    lengths = (5, round(SHORT * options.scale), round(LONG * options.scale))
    traces = [write_run(folder / f"{length}.jsonl", length) for length in lengths]
    (folder / "checks.py").write_text("def refunds(run): return [(c, 'no') for c in run.calls if c.tool == 'refund']")
    rules = folder / "rules.toml"
    yield "rule", *(f"{n:,} steps, CPU s" for n in lengths[1:]), "ratio", *(f"{n:,}, peak MB" for n in lengths[1:])
    for name in options.row or RULES:
        rules.write_text(f'[[rules]]\nrule = "{name.partition(",")[0]}"\n{RULES[name]}\n')
        start_up, short, long = best(*(tracecheck(rules, trace, "--allow-exec") for trace in traces))
        short_cpu, long_cpu = short.cpu - start_up.cpu, long.cpu - start_up.cpu
        ratio = f"{long_cpu / short_cpu:.1f}" if short_cpu > 0 else "too short to tell"
        yield name, f"{short_cpu:.2f}", f"{long_cpu:.2f}", ratio, f"{short.peak_mb:.0f}", f"{long.peak_mb:.0f}"
