"""Seeded benchmark traces.

The runs have the proportions of tau-bench's GPT-4o airline runs: about 16 KB, 12 model turns and 6 calls each.
"""

import random
from datetime import UTC, datetime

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
# Part of every generated id. Each repeat of a block of runs has its own number in this place.
STAMP = "b10cb10c"
EPOCH = 1_767_225_600
SPANS_A_BATCH = 8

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


def hex_id(rng, digits):
    rest = digits - len(STAMP)
    return f"{STAMP}{rng.getrandbits(4 * rest):0{rest}x}"


def uuid(rng):
    digits = hex_id(rng, 32)
    return "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))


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
            steps.append(("call", f"call_{hex_id(rng, 20)}", tool, args, ok, output))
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


def as_claude(steps):
    """A Claude Code transcript: one block a line, each in its envelope. It does not record the system prompt."""
    rng = random.Random(repr(steps))
    session, lines = uuid(rng), []

    def add(kind, message, **extra):
        envelope = {
            "parentUuid": lines[-1]["uuid"] if lines else None,
            "isSidechain": False,
            "userType": "external",
            "cwd": "/srv/shop",
            "sessionId": session,
            "version": "2.1.12",
            "gitBranch": "main",
            "type": kind,
            "uuid": uuid(rng),
            "timestamp": f"{datetime.fromtimestamp(EPOCH + len(lines), UTC):%Y-%m-%dT%H:%M:%S}.000Z",
        }
        lines.append({**envelope, "message": {"role": kind, **message}, **extra})

    def respond(blocks, stop_reason):
        usage = {
            "input_tokens": 4,
            "cache_creation_input_tokens": 310,
            "cache_read_input_tokens": 2400 + 150 * len(lines),
            "cache_creation": {"ephemeral_5m_input_tokens": 310, "ephemeral_1h_input_tokens": 0},
            "output_tokens": 60,
            "service_tier": "standard",
        }
        message = {"id": f"msg_{hex_id(rng, 24)}", "type": "message", "model": "small-1", "usage": usage}
        request = f"req_{hex_id(rng, 24)}"
        for block in blocks:
            stop = {"stop_reason": stop_reason if block is blocks[-1] else None, "stop_sequence": None}
            add("assistant", {**message, "content": [block], **stop}, requestId=request)

    for kind, *rest in steps:
        if kind == "call":
            call_id, tool, args, ok, output = rest
            preamble = [{"type": "text", "text": prose(rng, 12)}] if rng.random() < 0.5 else []
            respond([*preamble, {"type": "tool_use", "id": call_id, "name": tool, "input": args}], "tool_use")
            result = {"tool_use_id": call_id, "type": "tool_result", "content": output, "is_error": not ok}
            add("user", {"content": [result]}, toolUseResult=[{"type": "text", "text": output}] if ok else output)
        elif kind == "model":
            respond([{"type": "text", "text": rest[0]}], "end_turn")
        elif kind == "user":
            add("user", {"content": rest[0]})
    return lines


def as_otlp(steps):
    """OTLP export batches with GenAI attributes and content capture. Each model span's input repeats the history."""
    rng = random.Random(repr(steps))
    trace, root, spans, history = hex_id(rng, 32), hex_id(rng, 16), [], []

    def span(operation, subject, start, attributes, **fields):
        return {
            "traceId": trace,
            "spanId": hex_id(rng, 16),
            "parentSpanId": root,
            "name": f"{operation} {subject}",
            "kind": 3 if operation == "chat" else 1,
            "startTimeUnixNano": str((EPOCH + start) * 10**9),
            "endTimeUnixNano": str((EPOCH + len(spans) + 1) * 10**9 + 900_000_000),
            "attributes": _otlp_attributes({"gen_ai.operation.name": operation, **attributes}),
            "status": {},
            **fields,
        }

    def respond(part, finish_reason):
        reply = {"role": "assistant", "parts": [part]}
        attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "small-1",
            "gen_ai.response.model": "small-1",
            "gen_ai.response.id": f"chatcmpl-{hex_id(rng, 28)}",
            "gen_ai.usage.input_tokens": 2400,
            "gen_ai.usage.output_tokens": 60,
            "gen_ai.input.messages": history,
            "gen_ai.output.messages": [{**reply, "finish_reason": finish_reason}],
        }
        spans.append(span("chat", "small-1", len(spans) + 1, attributes))
        history.append(reply)

    for kind, *rest in steps:
        if kind == "call":
            call_id, tool, args, ok, output = rest
            respond({"type": "tool_call", "id": call_id, "name": tool, "arguments": args}, "tool_call")
            attributes = {
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.id": call_id,
                "gen_ai.tool.call.arguments": args,
                "gen_ai.tool.call.result": output,
            }
            status = {} if ok else {"code": 2, "message": output}
            spans.append(span("execute_tool", tool, len(spans) + 1, attributes, status=status))
            answer = {"type": "tool_call_response", "id": call_id, "response": output}
            history.append({"role": "tool", "parts": [answer]})
        elif kind == "model":
            respond({"type": "text", "content": rest[0]}, "stop")
        else:
            history.append({"role": kind, "parts": [{"type": "text", "content": rest[0]}]})
    spans.append(span("invoke_agent", "shop", 0, {"gen_ai.agent.name": "shop"}, spanId=root, parentSpanId=""))
    return [_otlp_batch(spans[first : first + SPANS_A_BATCH]) for first in range(0, len(spans), SPANS_A_BATCH)]


def _otlp_attributes(attributes):
    def typed(value):
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"stringValue": value if isinstance(value, str) else orjson.dumps(value).decode()}

    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def _otlp_batch(spans):
    resource = {"attributes": _otlp_attributes({"service.name": "shop", "telemetry.sdk.language": "python"})}
    scope = {"name": "shop.agent", "version": "1.0.0"}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": spans}]}]}


def as_one_native_run(steps):
    """Native events with no end, so that the conversations join into one run."""
    return as_native(steps)[:-1]


def conversations(count):
    rng = random.Random(1)
    return [conversation(rng) for _ in range(count)]


def jsonl(records):
    return b"".join(orjson.dumps(record) + b"\n" for record in records)


def blocks(shape, megabytes):
    """Repeats of a block of up to 200 distinct runs, each with new ids, that add up to about this size."""
    block = b""
    for steps in conversations(200):
        block += jsonl(shape(steps))
        if len(block) >= min(megabytes, 10) * 1e6:
            break
    for number in range(round(megabytes * 1e6 / len(block)) or 1):
        yield block.replace(STAMP.encode(), b"%08x" % number)


def write_trace(path, shape, megabytes):
    with path.open("wb") as file:
        file.writelines(blocks(shape, megabytes))
    return path


def write_array(path, shape, megabytes):
    """The records of write_trace as one JSON array on one line."""
    with path.open("wb") as file:
        for number, block in enumerate(blocks(shape, megabytes)):
            file.write((b"," if number else b"[") + block.rstrip().replace(b"\n", b","))
        file.write(b"]")
    return path


def write_files(folder, shape, megabytes):
    """The records of write_trace as a folder, one block a file."""
    folder.mkdir()
    for number, block in enumerate(blocks(shape, megabytes)):
        (folder / f"{number:05}.jsonl").write_bytes(block)
    return folder
