"""Parallel calls are answered in any order. This shows them to a rule in the order in which they started."""

from abc import ABC, abstractmethod
from collections import deque

from msgspec import Struct

from tracecheck.rules.context import Context
from tracecheck.rules.monitor import Monitor, R
from tracecheck.trace.events import Call, Result


class QueuedCall(Struct):
    """A call, and how many model turns came before its start and before its result."""

    call: Call
    turns_at_start: int
    result: Result | None = None
    turns_at_result: int = 0
    is_awaited: bool = False


class InCallOrder(Monitor[R], ABC):
    """It holds calls in `queue` only while an earlier one that the rule waits for is unanswered."""

    def __init__(self, rule: R, context: Context) -> None:
        super().__init__(rule, context)
        self.queue: deque[QueuedCall] = deque()
        self._unanswered: dict[int, QueuedCall] = {}

    def reach(self, queued: QueuedCall) -> None:
        """Every earlier call's outcome has been taken. This one may still lack its own."""

    def waits_for(self, call: Call) -> bool:
        """Whether later calls must wait for this one. If not, its outcome may never be taken."""
        return True

    @abstractmethod
    def take_outcome(self, result: Result, queued: QueuedCall) -> None: ...

    def on_call(self, call: Call) -> None:
        self._unanswered[call.index] = queued = QueuedCall(call, self.run.model_calls)
        self.queue.append(queued)
        if len(self.queue) == 1:
            self.reach(queued)
        else:
            self._advance()

    def on_result(self, result: Result) -> None:
        queued = self._unanswered.pop(result.call.index)
        queued.result, queued.turns_at_result = result, self.run.model_calls
        self._advance()

    def _advance(self) -> None:
        queue = self.queue
        while queue:
            first = queue[0]
            if first.result is not None:
                self.take_outcome(first.result, first)
            elif first.is_awaited or self.waits_for(first.call):
                first.is_awaited = True
                return
            queue.popleft()
            if queue:
                self.reach(queue[0])
