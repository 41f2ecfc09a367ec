"""What a run cost, in dollars."""

from collections.abc import Callable

from msgspec import Struct

from tracecheck._util.text import Quoter
from tracecheck.trace.events import Event, Totals, Turn
from tracecheck.trace.run import RunState


class Prices(Struct, frozen=True):
    """In dollars a million tokens."""

    input: float
    cached: float
    output: float

    def of(self, input_tokens: int, output_tokens: int, cached_tokens: int | None) -> float:
        cached = min(cached_tokens or 0, input_tokens)
        return ((input_tokens - cached) * self.input + cached * self.cached + output_tokens * self.output) / 1e6


class Bill:
    """A cost that is recorded comes before one from prices, and the whole run's counts unless its turns record more."""

    __slots__ = (
        "_lacks_usage",
        "_models",
        "_prices_of",
        "_recorded",
        "_run",
        "_stated",
        "_sum",
        "_unpriced",
        "_unrecorded",
    )

    def __init__(self, run: RunState, prices_of: Callable[[str], Prices | None]) -> None:
        self._run = run
        self._prices_of = prices_of
        self._sum = self._recorded = 0.0
        self._stated: Totals | None = None
        # The first two, which is enough to tell whether one price holds for the run's totals.
        self._models: set[str | None] = set()
        self._unpriced: Turn | None = None
        self._lacks_usage = False
        self._unrecorded = 0

    def take(self, event: Event) -> None:
        if type(event) is Totals:
            self._stated = event
        elif type(event) is Turn:
            if len(self._models) < 2:
                self._models.add(event.model)
            self._unrecorded += event.cost is None
            self._recorded += event.cost or 0
            self._sum += self._worked_out(event) if event.cost is None else event.cost

    @property
    def of_turns(self) -> float:
        return round(self._sum, 9)

    @property
    def at_least(self) -> float:
        stated = None if self._stated is None else self._stated.cost
        if stated is not None:
            return round(max(stated, self._recorded), 9)
        return round(max(self._sum, self._from_totals() or 0), 9)

    def doubt(self, quote: Quoter) -> str | None:
        """Why the run may have cost more, apart from subagents that it does not show."""
        run = self._run
        if self.is_stated or self._from_totals() is not None:
            return None
        if not run.shows_model_calls:
            return run.why_hidden("model_calls") or "it has calls but no model turn"
        if self._lacks_usage or (self._unrecorded and not (run.tokens_so_far or self._sum)):
            return "neither cost nor usage is recorded for every turn"
        if self._unpriced is None:
            return None
        if not self._unpriced.model:
            return "a turn has neither a cost nor the name of its model"
        name = quote.value(self._unpriced.model)
        return f"no cost is recorded, and [models.{name}] gives no input_price and output_price"

    @property
    def is_stated(self) -> bool:
        return self._stated is not None and self._stated.cost is not None

    def _worked_out(self, turn: Turn) -> float:
        read, written = turn.input_tokens, turn.output_tokens
        self._lacks_usage |= read is None or written is None
        if read or written:
            if prices := self._prices_of(turn.model or ""):
                return prices.of(read or 0, written or 0, turn.cached_tokens)
            self._unpriced = self._unpriced or turn
        return 0

    def _from_totals(self) -> float | None:
        """For a run of one model whose turns do not give their usage."""
        run, stated = self._run, self._stated
        read, written = run.stated_tokens
        if stated is None or read is None or written is None or len(self._models) != 1:
            return None
        if run.shows_model_calls and run.tokens_so_far and not self._lacks_usage:
            return None
        prices = self._prices_of(next(iter(self._models)) or "")
        return None if prices is None else prices.of(read, written, stated.cached_tokens)
