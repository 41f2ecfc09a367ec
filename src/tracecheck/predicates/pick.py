"""What a selector found in a call, and whether that took effect."""

from msgspec import Struct

from tracecheck._util.truth import Truth
from tracecheck.actions.action import Action
from tracecheck.trace.events import Call, Result
from tracecheck.trace.outcome import MAY_HAVE_RUN


class Pick(Struct, gc=False):
    """An action that a selector may select or, for one that does not look at actions, the whole call."""

    call: Call
    selected: Truth
    ok: Truth
    action: Action | None = None

    def precedes(self, other: "Pick") -> bool:
        if self.call is not other.call:
            return self.call.index < other.call.index
        if self.action is None or other.action is None:
            return False
        if self.action.order == other.action.order:  # one command, as `curl -d @file` is
            return self.action.kind == "read" and other.action.kind == "fetch"
        return self.action.order < other.action.order

    def runs_only_after(self, other: "Pick") -> bool:
        """As B in `A && B`."""
        if self.action is None or self.action.by is None or other.action is None or other.action.by is None:
            return False
        return self.action.by.runs_only_after(other.action.by)


def took_effect(result: Result) -> Truth:
    """For rules that a success can break. A call with no result has failed, but it may have run."""
    return result.ok if result.answered else MAY_HAVE_RUN


def pick_took_effect(pick: Pick, result: Result) -> Truth:
    return pick.ok if result.answered else MAY_HAVE_RUN
