"""The rules under test, by id. A rule is its kind and its keys, which its reading takes as arguments."""

import json

from naive import readings
from naive.terms import (
    EDIT,
    IN_SRC,
    MANY_CALLS,
    MANY_ERRORS,
    MANY_TOKENS,
    READ,
    SORTED_KEYS,
    TEST,
    TODO_PENDING,
    USER_SPOKE,
    Term,
    both,
    call_when,
    either,
    number,
    opposite,
    small_n,
    tool,
    turn_names_tests,
    unless,
)

READ_SRC, EDIT_SRC, TEST_SRC = (both(name, IN_SRC) for name in (READ, EDIT, TEST))
READ_THEN_EDIT = {"before": READ, "after": EDIT}
SMALL_N = Term({"required": ["n"], "properties": {"n": {"enum": [2, 3]}}}, lambda args: args.get("n") in (2, 3))
REWARDED = Term({"reward": {"ge": 1}}, lambda meta: None if meta.get("reward") == "1" else meta.get("reward", 0) >= 1)
CALM = both(opposite(TODO_PENDING), opposite(MANY_ERRORS))

RULES = {
    "requires": ("requires", {"selector": TEST}),
    "requires-where": ("requires", {"selector": TEST_SRC}),
    "forbids-args-match": ("forbids", {"selector": both(TEST, SORTED_KEYS)}),
    "forbids-gt": ("forbids", {"selector": number({"gt": 3}, lambda n: n > 3)}),
    "forbids-ge": ("forbids", {"selector": number({"ge": 3}, lambda n: n >= 3)}),
    "forbids-lt": ("forbids", {"selector": number({"lt": 3}, lambda n: n < 3)}),
    "forbids-le": ("forbids", {"selector": number({"le": 3}, lambda n: n <= 3)}),
    "forbids-not": ("forbids", {"selector": number({"not": {"gt": 2}}, lambda n: n <= 2)}),
    "forbids-success": ("forbids", {"selector": EDIT_SRC, "ok": True}),
    "forbids-failure": ("forbids", {"selector": EDIT_SRC, "ok": False}),
    "forbids-any-except": ("forbids", {"selector": both(either(READ, EDIT_SRC), unless(SORTED_KEYS))}),
    "allows": ("allows", {"tools": ["read", "edit"]}),
    "args": ("args", {"selector": EDIT, "field": "path", "pattern": "^src/"}),
    "args-number": ("args", {"selector": EDIT_SRC, "field": "n", "pattern": "2"}),
    "check": ("check", {"selector": EDIT_SRC, "that": Term("args.n < 3", small_n)}),
    "check-turn": ("check", {"selector": TEST, "that": Term("'Tests' in turn.text", turn_names_tests)}),
    "forbids-if": ("forbids", {"selector": both(EDIT, Term({"if": "args.n < 3"}, small_n))}),
    "schema": ("schema", {"selector": EDIT, "schema": SMALL_N}),
    "code": ("code", {"selector": TEST, "field": "code", "no_loops": True}),
    "order": ("order", READ_THEN_EDIT),
    "order-where": ("order", {"before": READ_SRC, "after": EDIT_SRC}),
    "order-same": ("order", READ_THEN_EDIT | {"same": "path"}),
    "order-same-path": ("order", READ_THEN_EDIT | {"same_path": "path"}),
    "order-result": ("order", READ_THEN_EDIT | {"result": {"clean": True}}),
    "order-same-result": ("order", READ_THEN_EDIT | {"same": "path", "result": {"clean": True}}),
    "order-separate-turns": ("order", READ_THEN_EDIT | {"separate_turns": True}),
    "order-since": ("order", {"before": TEST, "after": READ, "since": EDIT}),
    "order-since-where": ("order", {"before": TEST_SRC, "after": READ_SRC, "since": EDIT_SRC}),
    "max-steps": ("max_steps", {"model_calls": 2, "tool_calls": 6, "tokens": 60}),
    "no-repeated-failure": ("no_repeated_failure", {"times": 2}),
    "no-repeated-call": ("no_repeated_call", {"times": 2}),
    "no-third-call": ("no_repeated_call", {"times": 3}),
    "no-cycle": ("no_repeated_call", {"times": 2, "cycle": 4}),
    "no-third-round": ("no_repeated_call", {"times": 3, "cycle": 2}),
    "ends": ("ends", {}),
    "ends-or-tool": ("ends", {"or_tool": TEST_SRC}),
    "count-range": ("count", {"selector": tool("read", "edit"), "min": 2, "max": 4}),
    "count-min": ("count", {"selector": IN_SRC, "min": 2, "ok": True}),
    "count-successes": ("count", {"selector": IN_SRC, "max": 1, "ok": True}),
    "count-failures": ("count", {"selector": tool("read", "edit"), "min": 1, "max": 1, "ok": False}),
    "count-failures-in-a-row": ("count", {"selector": tool("read", "edit"), "max": 1, "ok": False, "in_a_row": True}),
    "count-streak": ("count", {"selector": IN_SRC, "min": 2, "max": 3, "in_a_row": True}),
    "count-same": ("count", {"selector": tool("read", "edit"), "max": 1, "same": "path"}),
    "never-after-same": ("never_after", {"first": READ, "then": EDIT, "same": "path"}),
    "followed-by": ("followed_by", {"first": EDIT, "then": TEST}),
    "followed-by-where": ("followed_by", {"first": EDIT_SRC, "then": TEST_SRC}),
    "never-after": ("never_after", {"first": READ, "then": EDIT}),
    "never-after-where": ("never_after", {"first": READ_SRC, "then": IN_SRC}),
    "confirmed": ("confirmed", {"selector": EDIT_SRC, "user_match": "yes"}),
    "grounded": ("grounded", {"selector": EDIT, "field": "path"}),
    "grounded-number": ("grounded", {"selector": TEST, "field": "n"}),
    "text-messages": ("text", {"in": ["user", "model"], "forbid": "src/a"}),
    "text-args": ("text", {"in": ["system", "args"], "forbid": "lib/b$"}),
    "text-output": ("text", {"in": ["output"], "forbid": "^3$"}),
    "text-final": ("text", {"in": ["final"], "forbid": "pass"}),
    "text-require": ("text", {"in": ["user", "args"], "require": "^src/a"}),
    "claim": ("claim", {"text_match": "Tests pass", "by": TEST}),
    "claim-where": ("claim", {"text_match": "Tests pass|See", "by": IN_SRC}),
    "claim-unless": ("claim", {"text_match": "pass|See", "unless_match": "not", "by": TEST}),
    "claim-every-turn": ("claim", {"text_match": "pass|See", "unless_match": "not", "by": TEST, "at": "every_turn"}),
    "claim-every-turn-where": ("claim", {"text_match": "pass|See", "by": IN_SRC, "at": "every_turn"}),
    "calls-any-order": ("calls", {"calls": [tool("read", "edit"), READ_SRC]}),
    "calls-in-order": ("calls", {"calls": [READ, EDIT_SRC], "mode": "in_order"}),
    "calls-exact": ("calls", {"calls": [tool("read", "edit"), IN_SRC], "mode": "exact"}),
    "calls-no-other": ("calls", {"calls": [tool("read", "edit"), IN_SRC], "no_other": ["edit"]}),
    "meta": ("meta", {"match": REWARDED}),
    "assert": ("assert", {"condition": CALM}),
    "assert-every-step": ("assert", {"condition": CALM, "at": "every_step"}),
    "gate-final": ("gate", {"gate": "non-empty"}),
    "gate-field": ("gate", {"gate": "non-empty", "selector": EDIT, "field": "path"}),
    "custom": ("custom", {"call": "checks.py:no_failure_on_a_file"}),
    "when-calls": ("requires", {"selector": TEST, "when": MANY_CALLS}),
    "when-tokens": ("forbids", {"selector": TEST, "when": both(MANY_TOKENS, opposite(TODO_PENDING))}),
    "call-when-todo": ("forbids", {"selector": both(EDIT, call_when(TODO_PENDING))}),
    "call-when-calls": ("forbids", {"selector": both(EDIT, call_when(MANY_CALLS))}),
    "call-when-errors": ("requires", {"selector": both(TEST, call_when(MANY_ERRORS))}),
    "call-when-user": ("never_after", {"first": both(READ, call_when(USER_SPOKE)), "then": EDIT}),
}


def as_toml(value):
    if isinstance(value, Term):
        return as_toml(value.written)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(as_toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


def rule_file():
    tables = [
        {"id": name, "rule": kind, **keys, **(keys["selector"].written if "selector" in keys else {})}
        for name, (kind, keys) in RULES.items()
    ]
    return "rules = " + as_toml([{key: table[key] for key in table if key != "selector"} for table in tables])


def expected_of(name, run):
    kind, keys = RULES[name]
    reading = getattr(readings, "assert_" if kind == "assert" else kind)
    findings = list(reading(run, **{key: value for key, value in keys.items() if key != "when"}))
    return readings.only_when(run, keys["when"], findings) if "when" in keys else findings
