from tracecheck.rules.base import Example, Traits
from tracecheck.rules.kinds.count.keys import CountKeys
from tracecheck.rules.kinds.count.per_value import PerValueMonitor
from tracecheck.rules.kinds.count.streak import StreakMonitor
from tracecheck.rules.kinds.count.total import CountMonitor
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.gaps import CALLS, NOTHING


class Count(CountKeys):
    """The number of selected calls is between `min` and `max`.

    A call with no result has failed, but it may have run: where its success would break the rule, the rule abstains.
    It also abstains where the count depends on the outcome of a call that is still running. One finding per run.

    With `in_a_row`, the number is that of the longest streak. Any other call, or another outcome, ends a streak.
    Where its length depends on the outcome of a call with no result, the rule abstains.

    With `same`, each value that some selected call has gets a count and a finding of its own. A call that lacks the
    field may count for any value. Memory then grows with the number of distinct values in a run.
    """

    takes_results = frozenset({"selector"})
    example = Example(
        rule='tool = "refund"\nok = true\nmax = 1',
        failing='{"type":"tool_call","tool":"refund","ok":true}\n{"type":"tool_call","tool":"refund","ok":true}',
        passing='{"type":"tool_call","tool":"refund","ok":false}\n{"type":"tool_call","tool":"refund","ok":true}',
    )

    def traits(self) -> Traits:
        """A guard does not enforce a streak of failures, since no call could then be made that would end it."""
        return Traits(
            sees=None if self.in_a_row else self.names,
            passes_idle=not self.min,
            pass_needs=NOTHING if self.max is None and not self.same else CALLS,
            judges_calls=self.max is not None and not (self.in_a_row and self.ok is False),
            judges_stops=bool(self.min),
            sliceable=True,
        )

    def monitor(self) -> type[Monitor[CountKeys]]:
        return StreakMonitor if self.in_a_row else PerValueMonitor if self.same else CountMonitor
