"""Parallel calls are answered in any order. This shows them to a rule in the order in which they started."""

from collections import deque
from dataclasses import dataclass

from tracecheck._util.truth import Unknown
from tracecheck.rules.base import Monitor, R
from tracecheck.trace.events import Call
from tracecheck.trace.run import Run

MAY_HAVE_RUN = Unknown("it has no result, but may have run")


@dataclass(slots=True)
class Settled:
    """A call with its outcome, and how many model turns came before its start and before its result."""

    call: Call
    turns_at_start: int
    turns_at_result: int = -1


class InCallOrder(Monitor[R]):
    """It holds calls only while an earlier one that the rule wants is unanswered."""

    def __init__(self, rule: R, run: Run) -> None:
        super().__init__(rule, run)
        self._queue: deque[Settled] = deque()
        self._unanswered: dict[int, Settled] = {}

    def on_reached(self, settled: Settled) -> None:
        """Every earlier call has been settled. This one may still lack its outcome."""

    def on_settled(self, settled: Settled) -> None:
        raise NotImplementedError

    def on_call(self, call: Call) -> None:
        self._unanswered[call.index] = settled = Settled(call, self.run.model_calls)
        self._queue.append(settled)
        if len(self._queue) == 1:
            self.on_reached(settled)

    def on_result(self, call: Call) -> None:
        self._unanswered.pop(call.index).turns_at_result = self.run.model_calls
        while self._queue and self._queue[0].turns_at_result >= 0:
            self.on_settled(self._queue.popleft())
            if self._queue:
                self.on_reached(self._queue[0])
