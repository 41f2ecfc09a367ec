"""Selectors and conditions: each as a rule file writes it, and as plain Python."""

from collections.abc import Callable
from dataclasses import dataclass

from naive.whole_run import NEVER, all_of, any_of, negated


@dataclass
class Term:
    written: dict | str
    holds: Callable


def tool(*names):
    return Term({"tool": list(names)}, lambda run, call: call.tool in names)


def arguments(written, test):
    return Term(written, lambda run, call: None if call.args is None else test(call.args))


def number(written, test):
    """Ordering a string against a number is unknown."""
    return arguments(
        {"where": {"n": written}}, lambda args: "n" in args and (None if args["n"] == "2" else test(args["n"]))
    )


def small_n(run, call):
    """As an expression reads it, to which a missing key is unknown."""
    return call.args["n"] < 3 if type((call.args or {}).get("n")) is int else None


def turn_names_tests(run, call):
    turns = before(call.line, run.turns)
    if (
        run.hides("model_text", "model_calls")
        or not turns
        or before(call.line, run.users) != before(turns[-1].line, run.users)
    ):
        return None
    return "Tests" in turns[-1].text


def call_when(condition):
    return Term({"call_when": condition.written}, lambda run, call: condition.holds(run, call.line))


def both(one, other):
    joined = f"{one.written} and {other.written}" if isinstance(one.written, str) else one.written | other.written
    return Term(joined, lambda *subject: all_of([one.holds(*subject), other.holds(*subject)]))


def either(*choices):
    return Term({"any": list(choices)}, lambda *subject: any_of([one.holds(*subject) for one in choices]))


def unless(selector):
    return Term({"except": selector}, lambda *subject: negated(selector.holds(*subject)))


def opposite(condition):
    return Term(f"not {condition.written}", lambda run, line: negated(condition.holds(run, line)))


def before(line, steps):
    return [step for step in steps if step.line < line]


def more_than(limit, seen, more_may_be_hidden):
    return seen > limit or (None if more_may_be_hidden else False)


def tokens_are_partial(run, line=NEVER):
    turns = before(line, run.turns)
    only_calls = before(line, run.calls) and not turns
    return bool(run.hides("model_calls") or only_calls or any(turn.tokens is None for turn in turns))


# A condition is read on the state just before a line. The final state is the one before the line NEVER.


def _todo_pending(run, line):
    lists = [event["items"] for number, event in enumerate(run.events, 1) if "items" in event and number < line]
    if not lists:
        return None if run.hides("tool_calls") else False
    return any(item["status"] != "completed" for item in lists[-1])


def _failures(run, line):
    return sum(not call.ok and (call.result_line < line or line == NEVER) for call in run.calls)


def _tokens(run, line):
    return sum(turn.tokens or 0 for turn in before(line, run.turns))


TODO_PENDING = Term("todo_pending", _todo_pending)
MANY_CALLS = Term(
    "tool_calls_gt:3", lambda run, line: more_than(3, len(before(line, run.calls)), run.hides("tool_calls"))
)
MANY_ERRORS = Term("tool_errors_gt:1", lambda run, line: more_than(1, _failures(run, line), run.hides("tool_calls")))
USER_SPOKE = Term("turns_gt:0", lambda run, line: more_than(0, len(before(line, run.users)), run.hides("user")))
MANY_TOKENS = Term(
    "tokens_total_gt:40", lambda run, line: more_than(40, _tokens(run, line), tokens_are_partial(run, line))
)

READ, EDIT, TEST = tool("read"), tool("edit"), tool("test")
IN_SRC = arguments({"where": {"path": {"matches": "src/"}}}, lambda args: "src/" in args.get("path", ""))
SORTED_KEYS = arguments({"args_match": '"n":2,"path"'}, lambda args: args.get("n") == 2)
