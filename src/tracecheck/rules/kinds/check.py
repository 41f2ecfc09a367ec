from collections.abc import Iterator

from pydantic import Field

from tracecheck._util.truth import Unknown
from tracecheck.predicates.expressions.explain import Explainer
from tracecheck.predicates.expressions.expression import Expression
from tracecheck.predicates.keys import TestExpressionKey
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.hit import Link
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Result


class Check(CallRule):
    """The expression `that` is true of every selected call.

    It can compare the call with earlier results, through `[remember]`. Where it is unknown, as on a missing key or a
    wrong type, the rule abstains. With `result`, `ok` or `seconds` in it, the call is checked when its result comes.
    One finding per call, which shows the part that was false, its values, and the lines that they came from.
    """

    takes_results = frozenset({"selector"})
    example = Example(
        preamble='[remember.orders]\ntool = "get_order"\nkey = "result.id"',
        rule='tool = "refund"\nthat = "args.amount <= orders[args.id].paid"',
        failing='{"type":"tool_call","tool":"get_order","ok":true,"output":{"id":"A","paid":90}}\n'
        '{"type":"tool_call","tool":"refund","args":{"id":"A","amount":250},"ok":true}',
        passing='{"type":"tool_call","tool":"get_order","ok":true,"output":{"id":"A","paid":90}}\n'
        '{"type":"tool_call","tool":"refund","args":{"id":"A","amount":90},"ok":true}',
    )

    that: TestExpressionKey = Field(description="The expression that must be true.")

    @property
    def waits(self) -> bool:
        return self.that.needs_result or self.selector.needs_result

    def expressions(self) -> Iterator[Expression]:
        yield self.that
        yield from super().expressions()

    def traits(self) -> Traits:
        return self.each_call()._replace(counts_checked=True, judges_calls=not self.waits)

    def monitor(self) -> type[Monitor["Check"]]:
        return ResultCheckMonitor if self.waits else CallCheckMonitor


class _Checking(Monitor[Check]):
    def _check(self, call: Call, result: Result | None) -> None:
        that, context = self.rule.that, self.context
        selected = self.takes_up(self.rule.selector, call)
        if selected is False or (holds := context.memory.test(that, call, result)) is True:
            return
        if isinstance(selected, Unknown):
            self.cannot_tell(call, selected)
            return
        explainer = Explainer(that, context.memory.frame(that, call, result), context.memory, context.quote)
        is_listed = (self.failures if holds is False else self.abstains) < context.services.max_hits
        if holds is False:
            part = explainer.false_part() if is_listed else that.text
            detail, links = _told(explainer)
            self.fail(call, f"{self.name(call)} does not meet: {part}", *links, detail=detail)
        else:
            if is_listed:
                explainer.unknown_part()
            detail, links = _told(explainer)
            self.abstain(call, f"cannot check this {self.name(call)} call: {holds.reason}", *links, detail=detail)


class CallCheckMonitor(_Checking):
    def on_call(self, call: Call) -> None:
        self._check(call, None)

    before_call = on_call


class ResultCheckMonitor(_Checking):
    def on_result(self, result: Result) -> None:
        self._check(result.call, result)


def _told(explainer: Explainer) -> tuple[tuple[str, ...], list[Link]]:
    """A link has the very words of its line, so that an output can join the two."""
    facts = explainer.facts.values()
    links: list[Link] = [(fact.text, place) for fact in facts for place in fact.places]
    return tuple(f"  {fact.text}" for fact in facts), links
