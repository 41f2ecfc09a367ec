import itertools
import random

import pytest

from helpers import call, model, result, rule, start, start_call

BOOK = '{ tool = "book", where = { seats = 2, day = "mon" } }'


@pytest.mark.parametrize(
    ("keys", "trace", "expected"),
    [
        ('calls = ["a"]', [model("hi")], ["calls@1"]),
        ('calls = ["a"]', [start_call("a")], ["calls@1"]),
        ('calls = ["a"]\nno_other = "a"', [call("a"), call("a")], ["calls@2"]),
        ('calls = ["a"]\nno_other = "a"', [call("a"), start_call("a")], ["calls?@2"]),
        ('calls = []\nno_other = "a"', [call("b"), call("a", ok=False)], []),
        ('calls = []\nmode = "exact"', [call("b")], ["calls@1"]),
        ('calls = ["a", "b"]\nmode = "exact"', [start_call("a", id=1), call("b"), result(1)], []),
        ('calls = ["a"]', [start(unknown=["tool_calls"]), call("a")], []),
        ('calls = ["a"]', [start(unknown=["tool_calls"]), call("b")], ["calls?@1"]),
        ('calls = ["a"]\nno_other = "b"', [start(unknown=["tool_calls"]), call("a")], ["calls?@1"]),
        ('calls = ["a"]\nno_other = "b"', [start(unknown=["tool_calls"]), call("b")], ["calls@2"]),
    ],
)
def test_verdicts(project, keys, trace, expected):
    assert project.findings(rule("calls", keys), trace) == expected


def test_the_nearest_miss_is_a_diff_however_long_the_run(project):
    far = [call("book", {"seats": 9})] * 400
    report = project.check(rule("calls", f"calls = [{BOOK}]"), [*far, call("book", {"seats": 3, "day": "mon"}), *far])
    (finding,) = report["findings"]
    assert finding["detail"] == ["  book", "- seats = 2", "+ seats = 3"]
    assert [place["line"] for place in finding["related"]] == [401]


def test_a_call_out_of_order_is_named(project):
    report = project.check(rule("calls", 'calls = ["a", "b"]\nmode = "in_order"'), [call("b"), call("a")])
    assert report["findings"][0]["detail"] == ["  a call", "- b call", "+ b (out of order)"]


def test_a_rule_that_cannot_fail_is_refused(project):
    assert "checks nothing" in project.mistakes(rule("calls", "calls = []"))[0]


def holds(entries, mode, no_other, calls, unknown_is):
    def meets(entry, made):
        return made["tool"] in entry[0] and (
            entry[1] is None or (unknown_is if made["args"] is None else made["args"]["n"] in entry[1])
        )

    bound = {index for index, made in enumerate(calls) if mode == "exact" or made["tool"] in no_other}
    choose = itertools.permutations if mode == "any_order" else itertools.combinations
    return any(
        bound <= set(chosen) and all(meets(entry, calls[index]) for entry, index in zip(entries, chosen, strict=True))
        for chosen in choose(range(len(calls)), len(entries))
    )


def verdicts_allowed(entries, mode, no_other, calls):
    if not holds(entries, mode, no_other, [made for made in calls if made.get("ok")], True):
        return {"fail"}
    lost = [made["id"] for made in calls if "ok" not in made]
    for count in range(len(lost) + 1):
        for ran in itertools.combinations(lost, count):
            if not holds(entries, mode, no_other, [c for c in calls if c.get("ok") or c["id"] in ran], False):
                return {"abstain"}
    return {"pass", "abstain"} if len(lost) > 1 and mode == "in_order" else {"pass"}


@pytest.mark.parametrize("seed", range(24))
def test_agrees_with_brute_force(project, seed):
    rng = random.Random(seed)
    mode, no_other = ["any_order", "in_order", "exact"][seed % 3], rng.choice([[], ["a"], ["a", "b"]])
    entries = [
        (rng.sample("ab", rng.randint(1, 2)), rng.choice([None, rng.sample(range(3), 2), rng.sample(range(3), 2)]))
        for _ in range(rng.randint(1, 4))
    ]
    tables = [f"{{ tool = {tools}{f', where.n.one_of = {ns}' if ns else ''} }}" for tools, ns in entries]
    keys = f'calls = [{", ".join(tables)}]\nmode = "{mode}"\n' + (f"no_other = {no_other}" if no_other else "")
    runs = [
        [
            {"type": "tool_call", "run": str(run), "id": index, "tool": rng.choice("ab")}
            | {"args": None if rng.random() < 0.1 else {"n": rng.randrange(3)}}
            | rng.choices([{"ok": True}, {"ok": False}, {}], [8, 1, 1])[0]
            for index in range(len(entries) + rng.randrange(3))
        ]
        for run in range(120)
    ]
    report = project.check(rule("calls", keys), [made for calls in runs for made in calls])
    assert report["errors"] == []
    found = {finding["run"]: finding["verdict"] for finding in report["findings"]}
    for run, calls in enumerate(runs):
        assert found.get(str(run), "pass") in verdicts_allowed(entries, mode, no_other, calls), (keys, calls)
