from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from tracecheck._util.fields import MISSING
from tracecheck._util.text import printable
from tracecheck._util.truth import Unknown
from tracecheck.predicates.evidence import mismatches
from tracecheck.predicates.keys import NamesKey
from tracecheck.predicates.names import Names
from tracecheck.predicates.pick import took_effect
from tracecheck.predicates.selector import Selector, SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Hit, Link
from tracecheck.rules.in_order import InCallOrder, QueuedCall
from tracecheck.rules.kinds.calls.matching import AnyOrder, InOrder, Pairing, members
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS, NOTHING

ENTRIES_SHOWN = 5
SPARE_CALLS_KEPT = 256


class Calls(Rule):
    """Each entry of `calls` is met by its own successful call.

    With `any_order` the rule holds if any way of pairing calls with entries works. With `in_order` the calls must start
    in the order of the entries, and others may lie between. With `exact` there are no other successful calls. With
    `no_other`, every successful call of those tools needs an entry of its own, so a repeat fails.

    A call with no result meets no entry, but it may have run: where that would break `no_other` or `exact`, the rule
    abstains. It also abstains where the verdict depends on a call that is still running. One finding per run, which
    shows how the closest call differs. Memory grows with the number of entries, and with the calls made while an
    earlier one is unanswered.
    """

    example = Example(
        rule='calls = ["search", { tool = "book", where = { seats = 2 } }]\nno_other = ["book", "cancel"]',
        failing='{"type":"tool_call","tool":"search","ok":true}\n'
        '{"type":"tool_call","tool":"book","args":{"seats":3},"ok":true}',
        passing='{"type":"tool_call","tool":"search","ok":true}\n'
        '{"type":"tool_call","tool":"book","args":{"seats":2},"ok":true}',
    )

    calls: list[SelectorKey] = Field(
        description="The expected calls: each a name, a list of names, or a table of selector keys."
    )
    mode: Literal["any_order", "in_order", "exact"] = Field(
        default="any_order", description="`in_order` also fixes the order, and `exact` allows no other successful call."
    )
    no_other: NamesKey | None = Field(
        default=None, description="Tools whose successful calls must each meet an entry of their own."
    )

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.calls and self.no_other is None and self.mode != "exact":
            raise ValueError('calls is empty, which checks nothing without no_other or mode = "exact"')
        return self

    def traits(self) -> Traits:
        forbids_others = self.mode == "exact" or self.no_other is not None
        return Traits(
            sees=lambda tool: any(self.role_of(tool, None)),
            passes_idle=not self.calls,
            pass_needs=CALLS if forbids_others else NOTHING,
            judges_calls=False,
            judges_stops=bool(self.calls),
            after_the_fact="a call that was not expected" if forbids_others else "",
            sliceable=True,
        )

    def monitor(self) -> type["CallsMonitor"]:
        return CallsMonitor

    def tool_names(self) -> Iterator[Names]:
        yield from super().tool_names()
        if self.no_other is not None:
            yield self.no_other

    @cached_property
    def role_of(self) -> Callable[[str, str | None], tuple[int, list[tuple[int, Selector]], bool]]:
        """For a tool: the entries that its name alone meets, those with more to test, and whether it is bound."""

        @lru_cache(maxsize=1024)
        def role(tool: str, alias: str | None) -> tuple[int, list[tuple[int, Selector]], bool]:
            named = [(1 << index, entry) for index, entry in enumerate(self.calls) if entry.names(tool, alias)]
            return (
                sum(bit for bit, entry in named if entry.goes_by_name),
                [(bit, entry) for bit, entry in named if not entry.goes_by_name],
                self.mode == "exact" or (self.no_other is not None and self.no_other.has_either(tool, alias)),
            )

        return role


class CallsMonitor(InCallOrder[Calls]):
    """It fails if the most lenient reading of the run does, and passes only if the strictest ones do."""

    doubt: tuple[Call, Unknown] | None = None
    # A bound call that no hidden call could excuse.
    surely_extra = False
    # In order: how many entries the bound calls must have passed, if hidden calls meet those between them.
    passed_entries = 0
    lost_calls = 0

    def __init__(self, rule: Calls, context: Context) -> None:
        super().__init__(rule, context)
        self.any_order = rule.mode == "any_order"
        self.lenient: Pairing = (AnyOrder if self.any_order else InOrder)(len(rule.calls))
        # From the first doubt on, these take an unknown test as false. The second takes bound calls whose
        # effect is not known as successes.
        self.strict: tuple[Pairing, Pairing] | None = None
        self.spare: list[Result] = []

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        call = result.call
        meets, to_test, bound = self.rule.role_of(call.tool, call.alias)
        if (
            result.ok is False
            and result.answered
            and (by_action := [one for one in to_test if one[1].looks_at_actions])
        ):
            # An action may succeed in a call that fails.
            meets, to_test, bound = 0, by_action, False
            outcome = replace(result, ok=True)
        else:
            outcome = result
        if outcome.ok is not False or (bound and not result.answered):
            may_meet = 0
            for bit, entry in to_test:
                selected = (
                    entry.selects_with(result, True, self.context)
                    if entry.looks_at_actions
                    else entry.selects(call, self.context)
                )
                if selected is True:
                    meets |= bit
                elif selected is not False:
                    may_meet |= bit
                    self._start_doubting(call, selected)
            if self._pair(outcome, meets, may_meet, bound):
                return
        if self.lenient.unmet:
            self.spare.append(result)
            if len(self.spare) > SPARE_CALLS_KEPT + len(self.rule.calls):
                nearest = (self._nearest(self.rule.calls[index]) for index in members(self.lenient.unmet))
                self.spare = list(dict.fromkeys(filter(None, nearest)))

    def on_end(self) -> None:
        if self.lenient.unmet or self.lenient.extra:
            self._report()
        elif self.doubt is not None and self.strict is not None:
            # In order, some of the unanswered calls may break the rule even if all of them together do not.
            untried = self.lost_calls > 1 and not self.any_order
            if untried or any(pairing.unmet or pairing.extra for pairing in self.strict):
                self.cannot_tell(*self.doubt)

    def can_cure(self, hit: Hit) -> bool:
        unsure = self.strict is not None and self.strict[0].unmet
        return self.lenient.extra is None and bool(self.lenient.unmet or unsure)

    def _start_doubting(self, call: Call, why: Unknown) -> None:
        if self.strict is None:
            self.strict = (self.lenient.fork(), self.lenient.fork())
            self.doubt = (call, why)

    def _pair(self, result: Result, meets: int, may_meet: int, bound: bool) -> bool:
        call = result.call
        effect = took_effect(result)
        if isinstance(effect, Unknown) and (bound or meets | may_meet):
            self._start_doubting(call, effect)
            self.lost_calls += bound
        if self.strict is not None and (effect is True or bound):
            for pairing in self.strict if effect is True else self.strict[1:]:
                pairing.add(call, meets, bound)
        if effect is True and bound:
            entry = next(members((meets | may_meet) >> self.passed_entries), None)
            if entry is None:
                self.surely_extra = True
            elif not self.any_order:
                self.passed_entries += entry + 1
        return result.ok is not False and self.lenient.add(call, meets | may_meet, bound and effect is True)

    def _nearest(self, entry: Selector) -> Result | None:
        named = (result for result in self.spare if entry.names(result.call.tool, result.call.alias))
        return min(
            named, key=lambda near: (len(mismatches(entry, near.call, self.context)), near.ok is not True), default=None
        )

    def _report(self) -> None:
        entries, extra = self.rule.calls, self.lenient.extra
        # In order, the entries after the first unmet one never had their turn.
        unmet = list(islice(members(self.lenient.unmet), None if self.any_order else 1))
        problems: list[str] = []
        detail: list[str] = []
        links: list[Link] = []
        if unmet:
            others = f", nor for {len(unmet) - 1:,} more" if len(unmet) > 1 else ""
            problems.append(
                f"no successful call {'of its own' if self.any_order else 'in its turn'} for entry {unmet[0] + 1} "
                f"of {len(entries)} ({entries[unmet[0]].description}){others}"
            )
            if unmet[0] and not self.any_order:
                detail.append(f"  {printable(entries[unmet[0] - 1].description)}")
        for index in unmet[:ENTRIES_SHOWN]:
            near = self._nearest(entries[index])
            detail += self._diff(entries[index], near)
            if near is not None:
                self.spare.remove(near)
                links.append((f"the nearest miss for entry {index + 1}", near.call))
        if extra is not None:
            problems.append(f"{self.name(extra)} was not expected{'' if self.any_order else ' here'}")
            if all(near is not extra for _, near in links):
                detail.append(f"+ {self.show(extra)}")
        at, message = extra or self.run, "; ".join(problems)
        links = [link for link in links if link[1] is not extra]
        hidden = self.run.why_hidden("tool_calls")
        if hidden is not None and not (self.surely_extra or (extra and self.any_order)):
            self.abstain(at, f"{message}; but some calls are hidden ({hidden})", *links, detail=tuple(detail))
        else:
            self.fail(at, message, *links, detail=tuple(detail))

    def _diff(self, entry: Selector, near: Result | None) -> Iterator[str]:
        misses = [] if near is None else mismatches(entry, near.call, self.context)
        if near is None or not misses:
            yield f"- {printable(entry.description)}"
        if near is None:
            return
        outcome = f" (failed: {self.why_failed(near)})" if near.ok is False else ""
        if not misses:
            yield f"+ {self.show(near.call)}{outcome or ' (out of order)'}"
            return
        yield f"  {self.name(near.call)}{outcome}"
        for field, expected, actual in misses:
            yield f"- {printable(f'{field} {expected}')}"
            if actual is MISSING:
                yield f"+ no {field}"
            else:
                # A path may have been cut out of a patch that holds a secret.
                whole = near.call.args if field == "path" else None
                yield f"+ {field} = {self.context.quote.value(actual, part_of=whole)}"
