"""What the engine lends to monitors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tracecheck._util.text import Quoter
from tracecheck.actions.vocabulary import BUILT_IN, Vocabulary
from tracecheck.predicates.conditions.world import World
from tracecheck.predicates.scope import Scope
from tracecheck.report.commits import CommitRange
from tracecheck.trace.content import content_of
from tracecheck.trace.events import Event
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.rules.gates.runner import GateRunner
    from tracecheck.rules.waivers import Waivers


class Services(NamedTuple):
    """What a whole check lends to its monitors. `identities` says whether findings need their subjects."""

    quote: Quoter
    world: World
    gates: "GateRunner | None" = None
    max_hits: int = 10_000
    identities: bool = False
    vocabulary: Vocabulary = BUILT_IN
    waivers: "Waivers | None" = None
    # If it is set, only what happened in these commits' parts of a run is reported.
    commits: CommitRange | None = None


class Context(Scope):
    __slots__ = ("_searched", "services")

    def __init__(self, run: RunState, services: Services) -> None:
        Scope.__init__(self, run, services.quote, services.world, services.vocabulary)
        self.services = services
        self._searched: tuple[Any, Sequence[str]] = (None, ())

    def texts_with_secrets(self, value: Any) -> Sequence[str]:
        """Every rule on secrets asks this of the event in hand, so the answer is kept until the next."""
        if value is not self._searched[0]:
            self._searched = value, self.quote.texts_with_secrets(value)
        return self._searched[1]

    def may_show_secret(self, event: Event) -> bool:
        content = content_of(event)
        return content is None or bool(self.texts_with_secrets(content))
