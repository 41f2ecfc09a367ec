"""Fuzzes the parser, the evaluator and the explainer of expressions, through the Python API.

Usage: python tests/outside/fuzz_expressions.py [--seconds 240] [--seed 1] [--case N]

It fails on any exception but a load error, on a value that is not of the language, and on a slow answer.
`--case N` prints one case of that seed, and runs it alone. It needs a Unix, for the caps on memory and time.
"""

import argparse
import json
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from fractions import Fraction
from pathlib import Path

import tracecheck
from tracecheck._util.values import RawText
from tracecheck.predicates.expressions import compiler, values
from tracecheck.predicates.expressions.table import TableView

MOST_BYTES = 1 << 30
SLOW_SECONDS = 5
KEYS = ["id", "n", "s", "xs", "o", "from"]
NAMES = ["args", "args", "args", "result", "ok", "tool", "meta", "turn.text", "turn.calls", "user_said", "agent_said"]
NAMES += ["seen", "seen", "limit", "derived"]
LITERALS = """0 1 -1 2 3 0.1 2.5 1e18 1e300 1e-320 1000 999999 9223372036854775808 true false null None '' 'a' 'A' '5'
    'id' '1e999' '2024-05-15T15:00:00Z' '9999-12-31T23:59:59-23:59' '0001-01-01' '\\ud800' 'é' [] {} () set()
    days(1) minutes(0.5) time('2024-05-15')"""
FORMS = """@ + @ ¦ @ - @ ¦ @ * @ ¦ @ / @ ¦ @ // @ ¦ @ % @ ¦ -@ ¦ +@ ¦ not @ ¦ @ and @ ¦ @ or @ ¦ @ if @ else @ ¦ @ == @
    @ != @ ¦ @ < @ ¦ @ <= @ <= @ ¦ @ > @ ¦ @ in @ ¦ @ not in @ ¦ @ is null ¦ @[@] ¦ @[@:@] ¦ @[::@] ¦ @.id ¦ @.xs
    [@, @] ¦ (@, @) ¦ {@, @} ¦ {@: @} ¦ len(@) ¦ sum(@) ¦ sum(@, @) ¦ min(@) ¦ max(@, @) ¦ max(@, default=@) ¦ any(@)
    all(@) ¦ all([@, @]) ¦ abs(@) ¦ round(@) ¦ round(@, @) ¦ sorted(@) ¦ sorted(@, reverse=@) ¦ set(@) ¦ str(@) ¦ int(@)
    float(@) ¦ time(@) ¦ days(@) ¦ hours(@) ¦ matches(@, '(a+)+$') ¦ @.get(@) ¦ @.get(@, @) ¦ @.keys() ¦ @.values()
    @.lower() ¦ @.upper() ¦ @.strip() ¦ @.strip(@) ¦ @.split() ¦ @.split(@, @) ¦ @.startswith(@) ¦ @.endswith(@)
    [$ for x in @] ¦ [$ for x in @ if $] ¦ {$ for x in @} ¦ {$: $ for x in @} ¦ all($ for x in @) ¦ sum($ for x in @)
    any($ for x in @ if $) ¦ all($ for y in @ for x in y) ¦ all($ for x, y in @) ¦ [@] * 999 ¦ [@ for x in [0] * 999]"""
WORDS = r"""( ) [ ] { } , : . ' " \ # * ** := = ! && lambda for in if else not await yield f'{args}' b'a' 1j ... 0x
    .__class__ .__globals__ __import__('os') .format(args) item turn 😀"""
SPLINTERS = [*WORDS.split(), *"\n\r\t\f \0\u2028\uff41", "\\\n", "(" * 300, "-" * 3000, "9" * 5000, ".a" * 3000]
SCALARS = [None, True, False, 0, 1, -3, 5, 0.1, 2.5, -0.0, 1e-320, 1e308, 2**63, 10**30, "", "a", "A", "5", "a b,c"]
SCALARS += ["2024-05-15T15:00:00Z", "2024-02-30", '{"id": "A', "[1, 2]", "é😀\x1b[0m"]
RARE = [float("nan"), float("inf"), 10**400, "\ud800", "a" * 300_000 + "!", list(range(30_000)), [0.1] * 10_000]
LEAF_TYPES = {type(None), bool, int, float, Fraction, str, RawText, values.Time, values.Duration, TableView}


class FaultError(BaseException):
    """No handler in the product can swallow it."""


def expression(rng, depth, names):
    if depth <= 0 or rng.random() < 0.15:
        if rng.random() < 0.35:
            return rng.choice(LITERALS.split())
        name = rng.choice(names)
        return name + ("." + rng.choice(KEYS)) * (name in ("args", "result", "x", "item") and rng.random() < 0.75)
    form = rng.choice(re.split(r" ¦ |\n +", FORMS))

    def filled(hole):
        return expression(rng, depth - rng.randint(1, 2), names + ["x"] * 12 if hole[0] == "$" else names)

    return f"({re.sub(r'[@$]', filled, form)})"


def mutated(rng, text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        end = at + rng.choice([0, 0, 1, 4])
        text = text[:at] + rng.choice([rng.choice(SPLINTERS), "", text[at:end] * 2]) + text[end:]
    return text


def data(rng, depth):
    roll = rng.random()
    if roll < 0.004:
        return rng.choice(RARE)
    if roll < 0.006:
        deep = 1
        for _ in range(rng.choice([50, 200, 480, 900])):
            deep = [deep] if roll < 0.005 else {"o": deep}
        return deep
    if depth <= 0 or roll < 0.6:
        return rng.choice(SCALARS)
    return [data(rng, depth - 1) for _ in range(rng.randrange(4))] if roll < 0.85 else record(rng, depth - 1)


def record(rng, depth=2):
    usual = {"id": rng.choice("Aa"), "n": rng.choice([0, 3, 0.1]), "s": rng.choice(["a b", "5"]), "xs": [1, 2.5, 3]}
    if depth > 0:
        usual |= {"o": record(rng, 0), "from": [record(rng, 0), record(rng, 0)]}
    return {key: value if rng.random() < 0.7 else data(rng, depth) for key, value in usual.items()}


def case(seed, number):
    """The text of a rule file, and that of a trace."""
    rng = random.Random(f"{seed}/{number}")

    def written(names=NAMES):
        text = expression(rng, rng.randint(1, 4), names)
        return mutated(rng, text) if rng.random() < 0.2 else text

    table, condition, derived, that = {"key": "result.id"}, "true", "args.n", written()
    match rng.randrange(8):
        case 0:
            table, that = {"key": that}, "len(seen) == 0 or args.id in seen"
        case 1:
            table["value"], that = that, rng.choice(["seen[args.id] == null", "seen.values() == [args.n]"])
        case 2:
            with_item = [*NAMES, *["item"] * 12]
            table = {"each": rng.choice([that, "result.from"]), "key": f"[item.id, {written(with_item)}]"}
            that = "all(seen[x] == null for x in seen)"
        case 3:
            condition = written()
        case 4:
            derived, that = written([name for name in NAMES if name != "derived"]), f"derived and {that}"
        case 5 | 6:
            that = f"[{that}] == null"  # false whatever the value, which is then shown

    def keys(pairs):
        return "".join(f"{key} = {json.dumps(text, ensure_ascii=False)}\n" for key, text in pairs.items())

    rules = f"[remember.seen]\n{keys({'tool': 'get'} | table)}[let]\nlimit = [1, 'a']\n{keys({'derived': derived})}"
    rules += f"[[rules]]\n{keys({'rule': 'check', 'tool': 'put', 'if': condition, 'that': that})}"
    if rng.random() < 0.2:
        rules = f'include = ["tracecheck:secrets"]\n{rules}'
    events = [{"type": "start", "meta": record(rng, 1)}, {"type": "user", "text": "a"}, {"type": "model", "text": "5"}]
    for tool in ("get", "get", "put"):
        output = record(rng) if rng.random() < 0.8 else data(rng, 3)
        output = json.dumps(output) if rng.random() < 0.4 else output
        args = record(rng) if rng.random() < 0.95 else data(rng, 2)
        events.append({"type": "tool_call", "tool": tool, "args": args, "ok": rng.random() < 0.9, "output": output})
    return rules, "".join(json.dumps(event) + "\n" for event in events)


def refuse_foreign(value):
    """Of a large value only the first few items are looked at, since each part was looked at as it was made."""
    pending = [value]
    for _ in range(30):
        if not pending:
            return
        one = pending.pop()
        if type(one) is list:
            pending += one[:10]
        elif type(one) in (dict, values.ValueSet):
            pending += (item for item, _ in zip(one.values(), range(10), strict=False))
        elif type(one) not in LEAF_TYPES:
            raise FaultError(f"a value of the type {type(one).__name__}")


def watch_values(is_on):
    """The value of every part of every expression is looked at while `is_on` holds something."""
    located = compiler._located

    def watched(part, node):
        inner = located(part, node)

        def work_out(frame):
            value = inner(frame)
            refuse_foreign(value)
            return value

        is_loop = getattr(part, "func", None) is compiler._members  # its iterator is no value
        return work_out if is_on and not is_loop else inner

    compiler._located = watched


def outcome(rules, path):
    try:
        loaded = tracecheck.parse_rules(rules)
    except tracecheck.RuleFileError:
        return "load error"
    report = tracecheck.check(loaded, path, input_format="native")
    str(report)
    if crash := next((error for error in report.errors if "internal error" in error), None):
        raise FaultError(crash)
    return "unreadable" if report.errors else report.findings[0].verdict if report.findings else "pass"


def too_slow(number, frame):
    raise FaultError("no answer in time")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=240)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--case", type=int)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGPROF, too_slow)
    watch_values(watching := [])
    outcomes, faults, slowest, started = Counter(), Counter(), (0.0, 0), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.jsonl")
        path.write_text('{"type": "tool_call", "tool": "put", "ok": true}\n')
        outcome('[[rules]]\nrule = "check"\nthat = "false"', path)  # so that no case is charged for the imports
        for number in range(sys.maxsize) if options.case is None else [options.case]:
            if time.monotonic() - started > options.seconds:
                break
            rules, trace = case(options.seed, number)
            if options.case is not None:
                print(rules, *(line[:2000] for line in trace.splitlines()), sep="\n")
            path.write_text(trace)
            try:
                # Watching slows it, so only the first round is timed.
                for is_watched in (False, True):
                    watching[:] = [True] * is_watched
                    signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS * (5 if is_watched else 1))
                    before = time.process_time()
                    found = outcome(rules, path)
                    slowest = slowest if is_watched else max(slowest, (time.process_time() - before, number))
                    if found == "load error":
                        break
            except (Exception, FaultError) as error:
                signal.setitimer(signal.ITIMER_PROF, 0)
                found, place = "fault", traceback.extract_tb(error.__traceback__)[-1]
                fault = f"{type(error).__name__}: {ascii(str(error))[:100]} at {place.filename}:{place.lineno}"
                faults[fault] += 1
                if options.case is not None:
                    traceback.print_exc()
                elif faults[fault] <= 3:
                    print(f"case {number}: {fault}", flush=True)
            signal.setitimer(signal.ITIMER_PROF, 0)
            outcomes[found] += 1
    print(f"{outcomes.total():,} cases: {dict(outcomes)}; the slowest answer was case {slowest[1]}, {slowest[0]:.2f} s")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
