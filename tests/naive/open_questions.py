"""Runs on which a rule is left out of the comparison, because tracecheck and its docs disagree. Each should go."""

import itertools


def outputs_are_hidden(run):
    return run.hides("tool_outputs")


def a_repeat_differs_only_in_outcome(run):
    """tracecheck compares `ok` as well as the output."""
    pairs = itertools.pairwise(run.calls)
    return any((one.tool, one.output) == (other.tool, other.output) and one.ok != other.ok for one, other in pairs)


def unrecorded_arguments_lie_between_different_ones(run):
    """tracecheck counts such a call towards the streak before it, and never towards the one after it."""
    for _, row in itertools.groupby(run.calls, lambda call: (call.tool, call.output)):
        arguments = [call.args for call in row]
        known = [args for args in arguments if args is not None]
        if None in arguments and any(args != known[0] for args in known):
            return True
    return False


def the_first_turn_comes_after_an_edit(run):
    """tracecheck abstains, as if the run had no model turns."""
    return bool(run.turns) and any(call.tool == "edit" and call.line < run.turns[0].line for call in run.calls)


def a_hidden_claim_has_doubtful_backing(run, by):
    """tracecheck passes on the last call that is sure to be selected, though a later one may have failed."""
    in_doubt = run.hides("tool_calls") or any(by.holds(run, call) is None for call in run.calls)
    return run.final_text is None and in_doubt


def a_hidden_call_may_be_the_last(run):
    """tracecheck takes the last visible call for the last call."""
    return run.hides("tool_calls") and any(call.ok and call.tool == "test" for call in run.calls[-1:])


def a_field_is_missing_beside_a_gap(run, field):
    """tracecheck abstains, though nothing hidden could supply the field."""
    missing = any(call.args is not None and field not in call.args for call in run.calls)
    return missing and run.hides("user", "tool_calls")


def several_successes_lie_beside_hidden_calls(run):
    """tracecheck abstains on `exact`, even where they are too many or out of order."""
    return run.hides("tool_calls") and sum(call.ok for call in run.calls) > 1


def is_open(kind, keys, run):
    if kind == "no_repeated_call":
        questions = [outputs_are_hidden, a_repeat_differs_only_in_outcome]
        return any(question(run) for question in (*questions, unrecorded_arguments_lie_between_different_ones))
    return (
        ("result" in keys and outputs_are_hidden(run))
        or ("separate_turns" in keys and the_first_turn_comes_after_an_edit(run))
        or (kind == "claim" and a_hidden_claim_has_doubtful_backing(run, keys["by"]))
        or ("or_tool" in keys and a_hidden_call_may_be_the_last(run))
        or (keys.get("mode") == "exact" and several_successes_lie_beside_hidden_calls(run))
        or (kind == "grounded" and a_field_is_missing_beside_a_gap(run, keys["field"]))
    )
