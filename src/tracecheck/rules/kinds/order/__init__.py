from tracecheck.rules.base import Example, Traits
from tracecheck.rules.kinds.order.each_call import EachCallMonitor
from tracecheck.rules.kinds.order.first_call import FirstCallMonitor
from tracecheck.rules.kinds.order.keys import OrderKeys
from tracecheck.rules.kinds.order.stepwise import StepwiseMonitor
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.gaps import CALLS


class Order(OrderKeys):
    """A successful `before` call starts earlier than the first `after` call or, with further keys, than each one.

    It holds if `after` is never called. An `after` call counts even if it failed. With only those two keys there is
    one finding, at the first `after` call.

    With `same`, `same_path`, `result` or `separate_turns`, every `after` call needs an earlier successful `before` with
    the same values, and the latest such call is the one that is tested. One finding per call. Memory then grows with
    the number of distinct values in a run.

    With `since`, each `after` call that follows a successful `since` needs a successful `before` later than the latest
    one: "tests before each commit, since the last edit". One finding per call.

    Within one call, actions count in the order written, and `A && B` runs B only after A succeeded.

    `result` reads the output as JSON, or as a Python repr of such data. A field that it lacks is looked for inside its
    wrapper: `json`, `result` or MCP content. The rule abstains on an output that holds no such data, and where the
    verdict depends on a `before` call that is still running.
    """

    takes_results = frozenset({"before", "since"})
    example = Example(
        rule='before = "read_file"\nafter = "edit_file"',
        failing='{"type":"tool_call","tool":"edit_file","ok":true}\n{"type":"tool_call","tool":"read_file","ok":true}',
        passing='{"type":"tool_call","tool":"read_file","ok":true}\n{"type":"tool_call","tool":"edit_file","ok":true}',
    )

    def traits(self) -> Traits:
        return Traits(
            sees=self.names,
            passes_idle=True,
            pass_needs=CALLS,
            fail_needs=CALLS,
            live_needs=frozenset({"model_calls"} if self.separate_turns else ()),
            sliceable=True,
        )

    def monitor(self) -> type[Monitor[OrderKeys]]:
        if not (self.since or self.same or self.same_path or self.result or self.separate_turns):
            return FirstCallMonitor
        is_stepwise = self.since or self.before.looks_at_actions or self.after.looks_at_actions
        return StepwiseMonitor if is_stepwise else EachCallMonitor
