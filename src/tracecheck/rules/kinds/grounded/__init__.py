from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from pydantic import Field

from tracecheck._util.fields import MISSING
from tracecheck._util.truth import Truth, Unknown
from tracecheck._util.values import compact, leaves, with_exact_integers
from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.keys import FieldKey
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.kinds.grounded.tokens import TokenSearch, Value
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.same import may_be_rounded
from tracecheck.trace.events import Call, Message, Result
from tracecheck.trace.gaps import CALLS
from tracecheck.trace.origin import Place
from tracecheck.trace.outputs import parsed


class Grounded(CallRule):
    """The value in `field` was not made up: it is in an earlier system or user message, or in a successful result.

    It must appear as a whole token, so `AB1` is not in `AB12`, nor `12` in `12.5`, nor `200` in `1,200`. A mail
    address, a host or a URL is not in a longer one. Case matters. A value with spaces or punctuation must appear in one
    piece, and numbers are equal as JSON. In a list or an object, every string and number must appear. A field that is
    missing, null or blank fails.

    An ISO date is also found as `March 9, 1999`, `9th of Mar 1999` or `3/9/1999`, with the day or the month first.
    It is found as `March 9` if a date in 1999 has appeared too.

    A result counts only if it arrived before the call, and its JSON or Python repr is decoded first. The rule abstains
    where the value may be in an output that was not recorded, or is only in that of a call that is still running. One
    finding per call. Memory grows with the distinct messages and outputs of a run, and with its selected calls.
    """

    example = Example(
        rule='tool = "cancel"\nfield = "id"',
        failing='{"type":"user","text":"Cancel AB12."}\n'
        '{"type":"tool_call","tool":"cancel","args":{"id":"AB1"},"ok":true}',
        passing='{"type":"user","text":"Cancel AB12."}\n'
        '{"type":"tool_call","tool":"cancel","args":{"id":"AB12"},"ok":true}',
    )

    field: FieldKey = Field(description="A top-level key of the arguments, or a `/json/pointer`.")

    def traits(self) -> Traits:
        return Traits(
            passes_idle=True, pass_needs=CALLS, live_needs=frozenset({"user"}), sliceable=True, counts_checked=True
        )

    def monitor(self) -> type["GroundedMonitor"]:
        return GroundedMonitor


class Use(NamedTuple):
    """A selected call, and the values that need a source."""

    place: Place
    calls_before: int
    tool: str
    values: tuple[Value, ...]
    selected: Truth
    # Kept only for a waiver to look at.
    call: Call | None


class GroundedMonitor(Monitor[Grounded]):
    """It searches when the run is over: all the values are then known, so each source is read once at most."""

    # The first success with no output, and how many calls had started by then.
    without_output: tuple[Place, int] | None = None

    def __init__(self, rule: Grounded, context: Context) -> None:
        super().__init__(rule, context)
        self.sources: dict[str, int] = {}  # each text, and how many calls had started when it first came
        self.uses: list[Use] = []

    def on_message(self, message: Message) -> None:
        self.sources.setdefault(message.text, self.run.tool_calls)

    def on_result(self, result: Result) -> None:
        if result.ok is not True:
            return
        if result.output is not None:
            self.sources.setdefault(_as_text(result), self.run.tool_calls)
        elif self.without_output is None:
            self.without_output = (result.place, self.run.tool_calls)

    def on_call(self, call: Call) -> None:
        if (use := self._use(call)) is not None:
            self.uses.append(use)

    def before_call(self, call: Call) -> None:
        if (use := self._use(call)) is not None:
            self._check([use])

    def on_end(self) -> None:
        if self.uses:
            self._check(self.uses)

    def _use(self, call: Call) -> Use | None:
        """A selected call that has no value to look for is reported."""
        field = self.rule.field
        selected = self.takes_up(self.rule.selector, call)
        if selected is False or self.is_outside(call):
            return None
        value = field.get(call.args)
        values = tuple(_values_in(value))
        if any(map(may_be_rounded, values)):
            values = tuple(_values_in(call.at.exact(value)))
        if values:
            return Use(
                call.place, call.index, call.tool, values, selected, call if self.context.services.waivers else None
            )
        if not isinstance(value, list | dict):
            doubt = unreadable(call.args) if selected is True else selected
            if doubt is not None:
                self.cannot_tell(call, doubt)
            elif isinstance(value, bool):
                self.cannot_tell(call, Unknown(f"{field} is a boolean, which cannot be traced to a source"))
            else:
                self.fail(call, f"{field} is {'missing from' if value is MISSING else 'empty in'} {self.show(call)}")
        return None

    def _check(self, uses: list[Use]) -> None:
        first_seen = _first_seen(uses, self.sources.items())
        never = self.run.tool_calls + 1
        if_launches_count: dict[Value, int] | None = None
        for use in uses:
            unfounded = [value for value in use.values if first_seen.get(value, never) > use.calls_before]
            if not unfounded:
                continue
            if if_launches_count is None:
                if_launches_count = self._first_seen_with_launches(uses)
            in_launches = all(if_launches_count.get(value, never) <= use.calls_before for value in unfounded)
            self._report(use, unfounded, in_launches=in_launches)

    def _first_seen_with_launches(self, uses: list[Use]) -> dict[Value, int]:
        launches = [(_as_text(result), result.call.index + 1) for result in self.run.unfinished]
        return _first_seen(uses, sorted([*self.sources.items(), *launches], key=itemgetter(1))) if launches else {}

    def _report(self, use: Use, unfounded: list[Value], *, in_launches: bool) -> None:
        quote, field = self.context.quote, self.rule.field
        name = quote.text(use.tool)
        shown = self.quote(unfounded[0] if len(unfounded) == 1 else unfounded)
        subject = f"{field} = {shown}" if len(use.values) == 1 else f"{shown} in {field}"
        message = f"{name} has {subject}, which is in no earlier system message, user message or successful result"
        if isinstance(use.selected, Unknown):
            self.abstain(use, f"cannot check this {name} call: {use.selected.reason}")
        elif gap := self.run.gaps.get("user") or self.run.gaps.get("tool_calls"):
            self.abstain(use, f"{message}; but {gap}")
        elif (unrecorded := self._unrecorded_before(use)) is not None:
            self.abstain(use, f"{message}; but an output was not recorded", ("no output here", unrecorded))
        elif in_launches:
            self.abstain(use, f"{message}; but it is in the output of a call whose outcome is not known")
        else:
            self.fail(use, message)

    def _unrecorded_before(self, use: Use) -> Place | None:
        """In a run that shows its outputs, an absent one is empty."""
        gap = self.run.gaps.get("tool_outputs")
        if gap is None:
            return None
        if self.without_output is not None and self.without_output[1] <= use.calls_before:
            return self.without_output[0]
        for result in self.run.unfinished:
            if result.output is None and result.call.index < use.calls_before:
                return result.place
        return gap.place if gap.is_located and use.calls_before else None


def _first_seen(uses: list[Use], sources: Iterable[tuple[str, int]]) -> dict[Value, int]:
    """For each value that is found, how many calls had started by then."""
    search = TokenSearch(value for use in uses for value in use.values)
    first_seen: dict[Value, int] = {}
    for text, calls_before in sources:
        if search.done or calls_before > uses[-1].calls_before:
            break
        for piece in _pieces_of(text):
            for value in search.newly_in(piece):
                first_seen[value] = calls_before
    return first_seen


def _as_text(result: Result) -> str:
    """JSON text, which takes far less memory than the parsed value."""
    if isinstance(result.output, str):
        return result.output
    text = compact([result.output])
    if "e+" in text and any(map(may_be_rounded, leaves(result.output))):
        return compact(result.at.exact([result.output]))
    return text


def _values_in(value: Any) -> Iterator[Value]:
    """The strings and numbers. An object's keys come from the tool's definition, so they need no source."""
    todo = [value]
    while todo:
        node = todo.pop()
        if isinstance(node, dict | list):
            todo.extend(reversed(node.values() if isinstance(node, dict) else node))
        elif type(node) in (int, float) or (isinstance(node, str) and node.strip()):
            yield node


def _pieces_of(text: str) -> Iterator[Value]:
    """The text, or if it is JSON, its keys, strings and numbers."""
    value = parsed(text)
    if isinstance(value, str):
        yield value
        return
    for leaf in leaves(with_exact_integers(value, text.encode()) if any(map(may_be_rounded, leaves(value))) else value):
        if isinstance(leaf, str):
            yield from _pieces_of(leaf)
        elif type(leaf) in (int, float):
            yield leaf
