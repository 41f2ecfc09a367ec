"""Seeded benchmark traces.

The runs have the proportions of tau-bench's GPT-4o airline runs: about 16 KB, 12 model turns and 6 calls each.
"""

import random

import orjson

WORDS = (
    "order",
    "refund",
    "the",
    "a",
    "please",
    "confirm",
    "parcel",
    "is",
    "on",
    "your",
    "account",
    "thanks",
    "can",
    "I",
)
TOOLS = ("get_order", "get_order", "get_user", "search", "search", "refund", "update_order", "think")

SEVEN_RULES = """
[[rules]]
rule = "requires"
tool = "get_user"
[[rules]]
rule = "order"
before = "get_order"
after = "refund"
[[rules]]
rule = "forbids"
tool = "update_order"
args_match = '"status":"deleted"'
[[rules]]
rule = "args"
tool = "refund"
field = "order_id"
pattern = '^[A-Z][0-9]+$'
[[rules]]
rule = "max_steps"
model_calls = 30
tool_calls = 20
[[rules]]
rule = "no_repeated_failure"
times = 2
[[rules]]
rule = "ends"
"""


def prose(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def conversation(rng):
    """Steps of one run: ("system" | "user" | "model", text) or ("call", id, tool, args, ok, output)."""
    steps = [("system", "\n".join(prose(rng, 14) for _ in range(85)))]
    careless = rng.random() < 0.05
    calls = 0
    for _ in range(rng.randint(4, 9)):
        steps.append(("user", prose(rng, rng.randint(8, 35))))
        for _ in range(rng.choice((0, 0, 1, 2)) if calls else 2):
            tool = ("get_user", "get_order")[calls] if calls < 2 and not careless else rng.choice(TOOLS)
            args = {"order_id": f"A{rng.randrange(10**6)}", "note": prose(rng, rng.randint(1, 12))}
            ok = calls < 2 or rng.random() > 0.08
            rows = [{"id": rng.randrange(10**9), "item": prose(rng, 4), "price": rng.randrange(500)} for _ in range(12)]
            output = orjson.dumps({"rows": rows}).decode() if ok else "Error: no such order"
            steps.append(("call", f"call_{rng.getrandbits(80):x}", tool, args, ok, output))
            calls += 1
        steps.append(("model", prose(rng, rng.randint(20, 90))))
    return steps


def as_chat(steps):
    messages = []
    for kind, *rest in steps:
        if kind == "call":
            call_id, tool, args, _, output = rest
            function = {"name": tool, "arguments": orjson.dumps(args).decode()}
            request = {"id": call_id, "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [request]})
            messages.append({"role": "tool", "tool_call_id": call_id, "name": tool, "content": output})
        else:
            messages.append({"role": "assistant" if kind == "model" else kind, "content": rest[0]})
    return [{"messages": messages}]


def as_native(steps):
    turn = {"type": "model", "model": "small-1", "input_tokens": 2400, "output_tokens": 60}
    events = []
    for kind, *rest in steps:
        if kind == "call":
            call_id, tool, args, ok, output = rest
            events.append({**turn, "text": ""})
            events.append({"type": "tool_call", "id": call_id, "tool": tool, "args": args})
            events.append({"type": "tool_result", "id": call_id, "ok": ok, "output": output})
        else:
            events.append({**turn, "text": rest[0]} if kind == "model" else {"type": kind, "text": rest[0]})
    return [*events, {"type": "end"}]


def write_trace(path, shape, megabytes):
    """Repeat a block of 200 distinct runs until the file has this size."""
    rng = random.Random(1)
    block = b"".join(orjson.dumps(record) + b"\n" for _ in range(200) for record in shape(conversation(rng)))
    with path.open("wb") as file:
        for _ in range(max(1, round(megabytes * 1e6 / len(block)))):
            file.write(block)
    return path
