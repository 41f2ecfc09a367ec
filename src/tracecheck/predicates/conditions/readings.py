"""The values that conditions test, each with what is in doubt about it."""

from collections.abc import Callable
from math import copysign, floor
from typing import TypeVar

from tracecheck._util.truth import Unknown
from tracecheck.predicates.conditions.state import Amount, State, at_least
from tracecheck.predicates.conditions.world import ModelFacts
from tracecheck.trace.events import Todo

T = TypeVar("T")
_NO_TURN = Unknown("the run shows no model turn")


def history(state: State) -> Amount:
    return at_least(state.messages, state.doubt("user", "model_calls", "tool_calls"))


def tool_calls(state: State) -> Amount:
    return at_least(state.tool_calls, state.doubt("tool_calls"))


def tool_errors(state: State) -> Amount:
    failed, doubt = state.failed_calls, state.doubt("tool_calls")
    if state.unfinished_calls and not doubt:
        return Amount(failed, failed + state.unfinished_calls, "a call that was only launched may have failed")
    return at_least(failed, doubt)


def turns(state: State) -> Amount:
    return at_least(state.user_messages, state.doubt("user"))


def iteration(state: State) -> Amount:
    """A hidden model turn would raise the count, and a hidden user message would restart it."""
    seen = at_least(state.model_calls_since_user, state.doubt("model_calls"))
    hidden_user = state.doubt("user")
    return Amount(0, seen.high, hidden_user) if hidden_user else seen


def compactions(state: State) -> Amount:
    return at_least(state.compactions, state.doubt("compactions"))


def tokens(state: State) -> Amount:
    return at_least(state.tokens, "" if state.shows_tokens else "usage is not recorded for every turn")


def todos(state: State) -> tuple[Todo, ...] | Unknown:
    doubt = "" if state.todos else state.doubt("tool_calls")
    return Unknown(doubt) if doubt else state.todos


def model_name(state: State) -> str | Unknown:
    return state.model or (Unknown("the last model turn names no model") if state.has_model_turn else _NO_TURN)


def capabilities(state: State) -> frozenset[str] | Unknown:
    return _fact(state, "capabilities", lambda facts: facts.capabilities)


def model_context(state: State) -> Amount | Unknown:
    length = _fact(state, "context", lambda facts: facts.context or None)
    return length if isinstance(length, Unknown) else Amount(length, length)


def model_params(state: State) -> Amount | Unknown:
    count = _fact(state, "params", lambda facts: from_billions(facts.params or 0) or None)
    return count if isinstance(count, Unknown) else Amount(count, count)


def context_percent(state: State) -> Amount | Unknown:
    length = model_context(state)
    if isinstance(length, Unknown):
        return length
    if state.last_input_tokens is None:
        return Unknown("the last model turn has no input tokens")
    if doubt := state.doubt("model_calls"):
        return Unknown(doubt)
    percent = state.last_input_tokens * 100 / length.low  # multiplied first, so that 29 of 100 is exactly 29
    return Amount(percent, percent)


def from_billions(billions: float) -> float:
    """A whole number, with halves rounded away from zero."""
    count = billions * 1e9
    return copysign(floor(abs(count) + 0.5), count) if abs(count) < 2**52 else count


def _fact(state: State, key: str, pick: Callable[[ModelFacts], T | None]) -> T | Unknown:
    name = model_name(state)
    if isinstance(name, Unknown):
        return name
    facts = state.world.model(name)
    if facts is None:
        return Unknown('the run\'s model has no [models."NAME"] table')
    fact = pick(facts)
    return Unknown(f"the [models] table of the run's model gives no {key}") if fact is None else fact
