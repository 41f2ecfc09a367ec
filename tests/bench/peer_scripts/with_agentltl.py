"""agentltl's post-hoc check. Its Before asks for an earlier call, not for a successful one."""

import chat
import orjson
from agentltl import Before, Called, Constraint, Implies, Not, Predicate, verify_trace


def no_repeated_failure(trace, _position):
    failed = [
        (call.name, orjson.dumps(call.args, option=orjson.OPT_SORT_KEYS))
        for call in trace.calls
        if call.result.startswith("Error")
    ]
    return len(failed) == len(set(failed))


CONSTRAINTS = [
    Constraint("forbidden", Not(Called(chat.FORBIDDEN))),
    *(Constraint(after, Implies(Called(after), Before(before, after))) for before, after in chat.ORDERS),
    Constraint("repeated", Predicate(no_repeated_failure, "no repeated failure")),
]
results = (verify_trace({"tool_calls": chat.calls(messages)}, CONSTRAINTS) for messages in chat.runs())
chat.save_failing_runs(sum(result["compliance_label"] != "FULL" for result in results))
