"""What the peers' scripts share. Each is run as: SCRIPT TRACE COUNT_FILE."""

import sys
from pathlib import Path

import orjson

FORBIDDEN = "transfer_to_human_agents"
ORDERS = (("get_user_details", "book_reservation"), ("get_reservation_details", "cancel_reservation"))


def runs():
    with open(sys.argv[1], "rb") as file:
        for line in file:
            yield orjson.loads(line)["messages"]


def calls(messages):
    """Each call as a dict of tool_name, tool_args and tool_result."""
    found, by_id = [], {}
    for message in messages:
        if message["role"] == "tool":
            by_id[message["tool_call_id"]]["tool_result"] = message["content"]
        for request in message.get("tool_calls") or ():
            function = request["function"]
            call = {"tool_name": function["name"], "tool_args": orjson.loads(function["arguments"]), "tool_result": ""}
            by_id[request["id"]] = call
            found.append(call)
    return found


def save_failing_runs(count):
    Path(sys.argv[2]).write_text(str(count))
