"""A run at one moment, as conditions see it."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.conditions.world import World
from tracecheck.trace.events import Gap, Todo
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.run import RunState


class Amount(NamedTuple):
    """A number between two bounds. `doubt` says why they differ."""

    low: float
    high: float
    doubt: str = ""

    def above(self, limit: float) -> Truth:
        return self.low > limit or (self.high > limit and Unknown(self.doubt))

    def below(self, limit: float) -> Truth:
        return self.high < limit or (self.low < limit and Unknown(self.doubt))


def at_least(seen: float, doubt: str) -> Amount:
    return Amount(seen, inf if doubt else seen, doubt)


class State(NamedTuple):
    """The counts are of what the run shows. `gaps` and the `shows_` flags say what it does not."""

    world: World
    gaps: Mapping[Aspect, Gap]
    shows_model_calls: bool
    shows_tokens: bool
    messages: int
    user_messages: int
    model_calls_since_user: int
    tool_calls: int
    failed_calls: int
    unfinished_calls: int
    compactions: int
    tokens: int
    todos: tuple[Todo, ...]
    auto: bool
    has_model_turn: bool
    model: str | None
    last_input_tokens: int | None

    def doubt(self, *needed: Aspect) -> str:
        """Why the run does not show all of these, or nothing."""
        for aspect in needed:
            if aspect in self.gaps:
                return str(self.gaps[aspect])
            if aspect == "model_calls" and not self.shows_model_calls:
                return "the run has calls but no model turn"
        return ""


def state_of(run: RunState, world: World) -> State:
    turn = run.last_turn
    input_tokens, output_tokens = run.tokens
    return State(
        world=world.snapshot(),
        gaps=run.gaps.copy(),
        shows_model_calls=run.shows_model_calls,
        shows_tokens=input_tokens is not None and output_tokens is not None,
        messages=run.system_messages + run.user_messages + run.model_calls + run.results,
        user_messages=run.user_messages,
        model_calls_since_user=run.model_calls - run.turns_before_user,
        tool_calls=run.tool_calls,
        failed_calls=run.failed_calls,
        unfinished_calls=len(run.unfinished),
        compactions=run.compactions,
        tokens=max(run.tokens_so_far, (input_tokens or 0) + (output_tokens or 0)),
        todos=run.todos,
        auto=run.meta.get("auto") is True,
        has_model_turn=turn is not None,
        model=None if turn is None else turn.model or None,
        last_input_tokens=None if turn is None else turn.input_tokens,
    )
