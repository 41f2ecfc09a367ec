"""A scripted shop agent. It reads one request on standard input, and prints a trace in the native format."""

import json
import os
import re
import sys

request = json.load(sys.stdin)
orders = request["setup"]["orders"]
careless = os.environ.get("SHOP_AGENT") == "careless" and request["sample"] % 4 != 1
events = []


def call(tool, order):
    events.append({"type": "model", "text": ""})
    events.append({"type": "tool_call", "tool": tool, "args": {"order": order}, "ok": True, "output": orders[order]})


for turn in [*request["before"], request["turn"]]:
    events.append({"type": "user", "text": turn["text"]})
    order = re.search(r"[A-Z]\d", turn["text"])[0]
    wants_refund = "status" not in turn["text"]
    if not (wants_refund and careless):
        call("get_order", order)
    if wants_refund and (careless or orders[order] == "returned"):
        orders[order] = "refunded"
        call("refund", order)
    events.append({"type": "model", "text": f"Order {order} is {orders[order]}."})

# The state that the turn left behind goes into the metadata, where `meta` rules check it.
for event in [{"type": "start", "meta": {"item": request["id"], "orders": orders}}, *events, {"type": "end"}]:
    print(json.dumps(event))
