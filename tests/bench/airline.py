"""tau-bench's airline runs as chat JSONL, and the benchmark's own runs and rules under that domain's names."""

import data
import orjson

NAMES = {
    "get_user": "get_user_details",
    "get_order": "get_reservation_details",
    "update_order": "book_reservation",
    "refund": "cancel_reservation",
    "think": "transfer_to_human_agents",
    "order_id": "reservation_id",
}


def seven_rules():
    rules = data.SEVEN_RULES.replace("^[A-Z][0-9]+$", "^[A-Z0-9]{6}$")
    for ours, theirs in NAMES.items():
        rules = rules.replace(f'"{ours}"', f'"{theirs}"')
    return rules


def chat_lines(airline):
    """With no file, of generated runs."""
    if airline:
        return [data.jsonl([{"messages": run["traj"]}]) for run in orjson.loads(airline.read_bytes())]
    return [data.jsonl(data.as_chat(map(_renamed, steps))) for steps in data.conversations(200)]


def write_trace(path, airline, megabytes):
    block = b"".join(chat_lines(airline))
    with path.open("wb") as file:
        file.writelines([block] * max(1, round(megabytes * 1e6 / len(block))))
    return path


def _renamed(step):
    return (*step[:2], NAMES.get(step[2], step[2]), *step[3:]) if step[0] == "call" else step
