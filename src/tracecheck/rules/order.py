from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.predicates.keys import FieldKey, FieldsKey
from tracecheck.predicates.selector import SelectorKey
from tracecheck.predicates.where import WhereKey
from tracecheck.rules.base import CALLS, Example, Link, Monitor, Rule
from tracecheck.trace.dispatch import UNLIMITED
from tracecheck.trace.events import Call, Gap


class Order(Rule):
    """A successful `before` call starts earlier than the first `after` call.

    It holds if `after` is never called. An `after` call counts even if it failed. One finding, at that call.

    With `same`, `same_path`, `result` or `separate_turns`, every `after` call needs an earlier successful `before` with
    the same values, and the latest such call is the one that is tested. One finding a call. Memory then grows with the
    number of distinct values in a run.
    """

    example = Example(
        rule='before = "read_file"\nafter = "edit_file"',
        failing='{"type":"tool_call","tool":"edit_file","ok":true}\n{"type":"tool_call","tool":"read_file","ok":true}',
        passing='{"type":"tool_call","tool":"read_file","ok":true}\n{"type":"tool_call","tool":"edit_file","ok":true}',
    )

    before: SelectorKey = Field(description="The call that must come first, and succeed.")
    after: SelectorKey = Field(description="The call that needs it.")
    same: FieldsKey = Field(default=[], description="Fields that must be equal in both calls.")
    same_path: FieldKey | None = Field(default=None, description="A field that must name the same file in both calls.")
    result: WhereKey | None = Field(default=None, description="Tests, as in `where`, on the JSON output of `before`.")
    separate_turns: bool = Field(default=False, description="A model turn must lie between that output and the call.")

    def monitor(self) -> type[Monitor["Order"]]:
        if self.same or self.same_path or self.result or self.separate_turns:
            from tracecheck.rules.order_each import EachCallMonitor

            return EachCallMonitor
        return FirstCallMonitor

    def fail_needs(self) -> frozenset[Gap]:
        return CALLS


class FirstCallMonitor(Monitor[Order]):
    """Results come in any order, so it keeps the earliest call of each sort and compares them at the end."""

    # No call that starts after a successful `before` can change the verdict.
    safe_after = UNLIMITED
    after: Call | None = None
    before: Call | None = None
    failed_before: Call | None = None
    maybe_after: tuple[Call, Unknown] | None = None
    maybe_before: tuple[Call, Unknown] | None = None

    def on_result(self, call: Call) -> None:
        if call.index > self.safe_after:
            return
        if self.after is None or call.index < self.after.index:
            selected = self.rule.after.selects(call)
            if selected is True:
                self.after = call
            elif selected is not False and _earlier(call, self.maybe_after and self.maybe_after[0]):
                self.maybe_after = (call, selected)
        if self.before is None or call.index < self.before.index:
            selected = self.rule.before.selects(call)
            if selected is True:
                if call.ok:
                    self.before = call
                    self.safe_after = call.index
                elif _earlier(call, self.failed_before):
                    self.failed_before = call
            elif selected is not False and call.ok and _earlier(call, self.maybe_before and self.maybe_before[0]):
                self.maybe_before = (call, selected)

    def on_pause(self) -> None:
        for call in self.run.open_calls:
            if self.after is not None and call.index > self.after.index:
                break
            if self.rule.after.selects(call) is True:
                self.after = call
            elif self.rule.before.selects(call) is not False:
                return  # its result will decide
        self.on_end()

    def on_end(self) -> None:
        after, before = self.after, self.before
        if after is not None and not (before is not None and before.index < after.index):
            if self.maybe_before is not None and self.maybe_before[0].index < after.index:
                self.cannot_tell(*self.maybe_before)
            else:
                message = f"{self.name(after)} was called with no successful {self.rule.before.description} before it"
                self.fail(after, message, self._nearest_miss(after))
        elif self.maybe_after is not None and not (before is not None and before.index < self.maybe_after[0].index):
            self.cannot_tell(*self.maybe_after)

    def _nearest_miss(self, after: Call) -> Link | None:
        failed = self.failed_before
        if failed is not None and failed.index < after.index:
            return f"{self.name(failed)} failed here: {self.why_failed(failed)}", failed
        if self.before is not None and self.before is not after:
            return f"{self.name(self.before)} came later", self.before
        return None


def _earlier(call: Call, other: Call | None) -> bool:
    return other is None or call.index < other.index
