"""tracesig's engine, given one session at a time, which spares it a converted file and holding every event."""

import chat
from tracesig.engine import Rule, scan
from tracesig.schema import event_from_dict

FAILED = "failed"
DETECTIONS = [
    {"selection": {"tool": chat.FORBIDDEN}},
    *(
        {"not_preceded_by": {"event": {"tool": after}, "guard": {"tool": before, "raw.outcome": "ok"}}}
        for before, after in chat.ORDERS
    ),
    # It groups by one field, so the conversion joins the tool and its arguments.
    {"frequency": {"raw.outcome": FAILED, "count": 2, "group_by": "raw.call"}},
]
RULES = [Rule(f"R{number}", "rule", "high", "policy", detection) for number, detection in enumerate(DETECTIONS)]


def events(session, messages):
    for seq, call in enumerate(chat.calls(messages)):
        outcome = FAILED if call["tool_result"].startswith("Error") else "ok"
        record = {"session_id": session, "seq": seq, "tool": call["tool_name"], "args": call["tool_args"]}
        event = event_from_dict({**record, "outcome": outcome})
        event.raw["call"] = event.tool + event.args
        yield event


chat.save_failing_runs(sum(bool(scan(list(events(f"s{n}", run)), RULES)) for n, run in enumerate(chat.runs())))
