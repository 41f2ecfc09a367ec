from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import Field

from tracecheck._util.fields import MISSING
from tracecheck._util.truth import Truth, Unknown
from tracecheck._util.values import compact, decoded, leaves, with_exact_integers
from tracecheck.predicates.keys import FieldKey
from tracecheck.predicates.selector import unreadable
from tracecheck.predicates.tokens import TokenSearch, Value
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.monitor import Context, Monitor
from tracecheck.trace.events import Call, Message, Result
from tracecheck.trace.gaps import CALLS
from tracecheck.trace.origin import Place


class Grounded(CallRule):
    """The value in `field` was not made up: it is in an earlier system or user message, or in a successful result.

    It must appear as a whole token, so `AB1` is not in `AB12`, nor `12` in `12.5`. Case matters. A value with spaces or
    punctuation must appear in one piece, and numbers are equal as JSON. In a list or an object, every string and number
    must appear. A field that is missing, null or blank fails.

    A result counts only if it arrived before the call, and its JSON is decoded first. The rule abstains where the value
    may be in another tool's output that was not recorded. One finding a call. Memory grows with the distinct messages
    and outputs of a run, and with its selected calls.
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
        return Traits(passes_idle=True, pass_needs=CALLS, fail_needs=frozenset({"user", "tool_calls"}), sliceable=True)

    def monitor(self) -> type["GroundedMonitor"]:
        return GroundedMonitor


class Use(NamedTuple):
    """A selected call, and the values that need a source."""

    place: Place
    calls_before: int
    tool: str
    values: tuple[Value, ...]
    selected: Truth


class GroundedMonitor(Monitor[Grounded]):
    """It searches when the run is over: all the values are then known, so each source is read once at most."""

    # The first result whose output was not recorded, and how many calls had started by then.
    unrecorded: tuple[Place, int] | None = None

    def __init__(self, rule: Grounded, context: Context) -> None:
        super().__init__(rule, context)
        self.sources: dict[str, int] = {}  # each text, and how many calls had started when it first came
        self.uses: list[Use] = []

    def on_message(self, message: Message) -> None:
        self.sources.setdefault(message.text, self.run.tool_calls)

    def on_result(self, result: Result) -> None:
        if not result.ok:
            return
        output = result.output
        if output is not None:
            text = output if isinstance(output, str) else _as_text(result)
            self.sources.setdefault(text, self.run.tool_calls)
        elif self.unrecorded is None and self.rule.selector.selects(result.call, self.context) is False:
            self.unrecorded = (result.place, self.run.tool_calls)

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
        selected = self.rule.selector.selects(call, self.context)
        if selected is False:
            return None
        value = field.get(call.args)
        values = tuple(_values_in(value))
        if any(map(_may_be_rounded, values)):
            values = tuple(_values_in(call.at.exact(value)))
        if values:
            return Use(call.place, call.index, call.tool, values, selected)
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
        first_seen = self._first_seen(uses)
        never = self.run.tool_calls + 1
        for use in uses:
            unfounded = [value for value in use.values if first_seen.get(value, never) > use.calls_before]
            if unfounded:
                self._report(use, unfounded)

    def _first_seen(self, uses: list[Use]) -> dict[Value, int]:
        search = TokenSearch(value for use in uses for value in use.values)
        first_seen: dict[Value, int] = {}
        for text, calls_before in self.sources.items():
            if search.done or calls_before > uses[-1].calls_before:
                break
            for piece in _pieces_of(text):
                for value in search.newly_in(piece):
                    first_seen[value] = calls_before
        return first_seen

    def _report(self, use: Use, unfounded: list[Value]) -> None:
        quote, field = self.context.quote, self.rule.field
        name = quote.text(use.tool)
        shown = self.quote(unfounded[0] if len(unfounded) == 1 else unfounded)
        subject = f"{field} = {shown}" if len(use.values) == 1 else f"{shown} in {field}"
        message = f"{name} has {subject}, which is in no earlier system message, user message or successful result"
        if isinstance(use.selected, Unknown):
            self.abstain(use, f"cannot check this {name} call: {use.selected.reason}")
        elif self.unrecorded is not None and self.unrecorded[1] <= use.calls_before:
            self.abstain(use, f"{message}; but an output was not recorded", ("no output here", self.unrecorded[0]))
        else:
            self.fail(use, message)


def _as_text(result: Result) -> str:
    """JSON text, which takes far less memory than the parsed value."""
    text = compact([result.output])
    if "e+" in text and any(map(_may_be_rounded, leaves(result.output))):
        return compact(result.at.exact([result.output]))
    return text


def _may_be_rounded(value: Any) -> bool:
    """The parser reads an integer of over 64 bits as a float."""
    return type(value) is float and abs(value) >= 2**63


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
    value = decoded(text)
    if value is text:
        yield text
        return
    for leaf in leaves(
        with_exact_integers(value, text.encode()) if any(map(_may_be_rounded, leaves(value))) else value
    ):
        if isinstance(leaf, str):
            yield from _pieces_of(leaf)
        elif type(leaf) in (int, float):
            yield leaf
