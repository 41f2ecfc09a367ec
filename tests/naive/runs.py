"""Random runs in the native format, from so few tools and values that they often meet."""

from hypothesis import strategies as st

from helpers import END, model, start, user

TOOLS = ["read", "edit", "test"]
ARGUMENTS = [
    {},
    {"path": "src/a"},
    {"path": "src/a", "n": 2},
    {"n": 2, "path": "src/a"},
    {"path": "./src/a", "n": 3, "code": "go()"},
    {"path": "/w/src/a", "n": 2, "code": "while x: go()"},
    {"path": "lib/b", "n": 4, "code": "go("},
    {"path": "lib/b", "n": "2"},
    None,
]
OUTPUTS = ["", "see lib/b", {"clean": True}, '{"clean": false, "n": 3}']
OUTCOMES = [{"ok": ok, "output": output} for ok in (True, True, False) for output in OUTPUTS]
LAUNCHES = [{"running": True, "output": output} for output in ("", "see lib/b")]
GAPS = ["model_calls", "tool_calls", "user", "model_text", "tool_outputs"]

CALLS = st.sampled_from([{"type": "tool_call", "tool": tool, "args": args} for args in ARGUMENTS for tool in TOOLS])
TURNS = st.sampled_from(
    [
        model(text, input_tokens=tokens, output_tokens=tokens)
        for text in ("Tests pass.", "See src/a", "Tests do not pass.", "It is not hard. Tests pass.", " ", "")
        for tokens in (10, 10, 25, None)
    ]
)
MESSAGES = st.sampled_from(
    [
        user("yes"),
        user("yes, src/a"),
        user("no, src/ab"),
        {"type": "system", "text": "yes, lib/b"},
        {"type": "todos", "items": [{"text": "a", "status": "completed"}, {"text": "b", "status": "pending"}]},
        {"type": "todos", "items": [{"text": "a", "status": "in_progress"}]},
        {"type": "todos", "items": [{"text": "a", "status": "completed"}]},
        {"type": "compaction"},
    ]
)
STARTS = st.builds(
    start,
    meta=st.sampled_from([{}, {"reward": 1, "cwd": "/w"}, {"reward": 0, "cwd": "/w"}, {"reward": "1"}]),
    unknown=st.one_of(st.just([]), st.lists(st.sampled_from(GAPS), max_size=2, unique=True)),
)
MOVES = ["whole call"] * 3 + ["open call"] * 3 + ["result"] * 3 + ["same call", "turn", "turn", "message", "message"]
MOVES += ["another round"]


@st.composite
def runs(draw, most_launches=0):
    events, open_ids, last_call = [draw(STARTS)], [], None
    for move in draw(st.lists(st.sampled_from(MOVES), min_size=draw(st.sampled_from([0, 4, 8, 14])), max_size=24)):
        if move == "whole call":
            events.append(last_call := draw(CALLS) | draw(st.sampled_from(OUTCOMES)))
        elif move == "open call":
            events.append(last_call := draw(CALLS) | {"id": draw(st.sampled_from(["a", "b", "c", None]))})
        elif move == "same call" and last_call:
            events.append(last_call)
        elif move == "another round" and last_call:
            whole = [event for event in events if event["type"] == "tool_call" and "ok" in event]
            events += whole[-draw(st.integers(2, 4)) :] * draw(st.integers(1, 2))
            continue
        elif move == "result" and open_ids:
            call_id = open_ids[draw(st.integers(0, 5)) % len(open_ids)]
            open_ids.remove(open_ids[0] if call_id is None else call_id)
            launches = sum("running" in event for event in events) < most_launches and draw(st.integers(0, 3)) < 3
            outcome = draw(st.sampled_from(LAUNCHES if launches else OUTCOMES))
            events.append({"type": "tool_result", "id": call_id, **outcome})
        else:
            events.append(draw(MESSAGES if move == "message" else TURNS))
        if events[-1]["type"] == "tool_call" and "ok" not in events[-1]:
            open_ids.append(events[-1]["id"])
    if draw(st.booleans()) or not any(event["type"] in ("model", "tool_call") for event in events):
        events.append(draw(TURNS))
    has_arguments = all(event.get("args", {}) is not None for event in events)
    if "tool_outputs" in events[0]["unknown"] or (has_arguments and draw(st.booleans())):
        events = [{key: value for key, value in event.items() if (key, value) != ("output", "")} for event in events]
    return events + [END] * draw(st.booleans())
