"""The streaming engine against a plain reading of the seven rules over a whole list."""

import json
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import END, brief, model, rule

TOOLS = st.sampled_from(["read", "edit", "test"])
ARGS = st.sampled_from([{}, {"path": "src/a"}, {"path": "lib/a", "n": 1}, {"n": 1, "path": "lib/a"}, {"path": 3}])
IDS = st.sampled_from([None, "a", "a", "b"])
STEPS = st.lists(
    st.one_of(
        st.tuples(st.just("call"), TOOLS, ARGS, IDS),
        st.tuples(st.just("call"), TOOLS, ARGS, IDS),
        st.tuples(st.just("result"), st.integers(0, 5), st.booleans(), st.booleans()),
        st.tuples(st.just("result"), st.integers(0, 5), st.booleans(), st.booleans()),
        st.tuples(st.just("model"), st.sampled_from(["", " ", "done"]), st.sampled_from([None, 10, 10, 40])),
    ),
    max_size=24,
)
RULES = (
    rule("requires", 'tool = "test"')
    + rule("order", 'before = "read"\nafter = "edit"')
    + rule("forbids", """tool = "test"\nargs_match = '"n":1,"path"'""")
    + rule("args", 'tool = "edit"\nfield = "path"\npattern = "^src/"')
    + rule("max_steps", "model_calls = 3\ntool_calls = 6\ntokens = 60")
    + rule("no_repeated_failure", "times = 2")
    + rule("ends")
)


def build(steps, ended):
    """Events, and the list of calls with the outcome that each must get."""
    events, calls, waiting = [], [], []
    for kind, *rest in [("call", "other", {}, None), *steps]:
        if kind == "call":
            tool, args, call_id = rest
            events.append({"type": "tool_call", "tool": tool, "args": args, "id": call_id})
            calls.append({**events[-1], "line": len(events), "ok": False})
            waiting.append(calls[-1])
        elif kind == "model":
            events.append(model(rest[0], input_tokens=rest[1], output_tokens=rest[1]))
        elif waiting:
            pick, ok, by_id = rest
            call_id = waiting[pick % len(waiting)]["id"] if by_id else None
            answered = next(call for call in waiting if call_id in (None, call["id"]))
            answered["ok"] = ok
            waiting.remove(answered)
            events.append({"type": "tool_result", "id": call_id, "ok": ok})
    return events + [END] * ended, calls


def naive(events, calls):
    def named(tool):
        return [call for call in calls if call["tool"] == tool]

    turns = [{**event, "line": line} for line, event in enumerate(events, 1) if event["type"] == "model"]
    if not any(call["ok"] for call in named("test")):
        yield "requires"
    if named("edit") and not any(call["ok"] and call["line"] < named("edit")[0]["line"] for call in named("read")):
        yield f"order@{named('edit')[0]['line']}"
    yield from (f"forbids@{call['line']}" for call in named("test") if "n" in call["args"])
    yield from (f"args@{call['line']}" for call in named("edit") if call["args"].get("path") != "src/a")
    yield from (f"max_steps@{step['line']}" for step in turns[3:4] + calls[6:7])
    over = [turn for n, turn in enumerate(turns, 1) if sum(2 * (t["input_tokens"] or 0) for t in turns[:n]) > 60]
    if over:
        yield f"max_steps@{over[0]['line']}"
    elif not turns or any(turn["input_tokens"] is None for turn in turns):
        yield "max_steps?@1"
    if not turns:
        yield "max_steps?@1"
    failures = Counter()
    for call in calls:
        key = call["tool"], json.dumps(call["args"], sort_keys=True)
        failures[key] += not call["ok"]
        if not call["ok"] and failures[key] == 2:
            yield f"no_repeated_failure@{call['line']}"
    yield from ["ends"] * ((events[-1] != END) + (not turns or not turns[-1]["text"].strip()))


@settings(max_examples=400)
@given(steps=STEPS, ended=st.booleans())
def test_the_seven_rules(project, steps, ended):
    events, calls = build(steps, ended)
    report = project.check(RULES, events)
    assert report["errors"] == []
    found = [f.partition("@")[0] if f.startswith(("requires@", "ends@")) else f for f in brief(report)]
    assert sorted(found) == sorted(naive(events, calls))
