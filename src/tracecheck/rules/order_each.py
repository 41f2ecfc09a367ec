"""`order` with `same`, `same_path`, `result` or `separate_turns`, where every `after` call is checked."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tracecheck._util.fields import MISSING
from tracecheck._util.truth import Unknown
from tracecheck._util.values import canonical, decoded
from tracecheck.actions import paths
from tracecheck.predicates.selector import unreadable
from tracecheck.rules.in_order import InCallOrder, Settled
from tracecheck.trace.events import Call
from tracecheck.trace.run import Run

if TYPE_CHECKING:
    from tracecheck.rules.order import Order

Key = tuple[str, ...]


class _Before(NamedTuple):
    """A successful `before` call, without its output. `objection` says how that output missed `result`."""

    line: int
    pointer: str
    name: str
    number: int
    turns_at_result: int
    objection: str | Unknown | None


class EachCallMonitor(InCallOrder["Order"]):
    def __init__(self, rule: Order, run: Run) -> None:
        super().__init__(rule, run)
        self.fields = [*rule.same, *filter(None, [rule.same_path])]
        self.latest: dict[Key, _Before] = {}
        self.roots: dict[Key, set[str]] = {}
        self.doubtful: tuple[Call, Unknown] | None = None

    def on_reached(self, settled: Settled) -> None:
        is_after = self.rule.after.selects(settled.call)
        if is_after is not False:
            self._check(settled, is_after)

    def on_settled(self, settled: Settled) -> None:
        call = settled.call
        if call.ok and (is_before := self.rule.before.selects(call)) is not False:
            key = self._key(call) if is_before is True else is_before
            if isinstance(key, Unknown):
                self.doubtful = (call, key)
            elif key is not None:
                self._remember(key, settled)

    def _remember(self, key: Key, settled: Settled) -> None:
        call = settled.call
        objection = self._objection(call)
        self.latest[key] = _Before(
            call.line, call.pointer, self.name(call), call.index, settled.turns_at_result, objection
        )
        if self.rule.same_path is not None:
            self.roots.setdefault(key[:-1], set()).add(paths.root_of(key[-1]))

    def _check(self, settled: Settled, selected: bool | Unknown) -> None:
        call, rule = settled.call, self.rule
        key = self._key(call)
        if isinstance(key, Unknown):
            self.cannot_tell(call, key)
            return
        before = None if key is None else self.latest.get(key)
        problem = self._missing(call, key) if before is None else self._unfit(before, settled)
        # A `before` that cannot be read may be the one that was needed, or a later one with another output.
        doubtful = self.doubtful
        could_change = key is not None and (problem is not None or rule.result is not None or rule.separate_turns)
        if doubtful is not None and could_change and (before is None or before.number < doubtful[0].index):
            problem = Unknown(f"an earlier {self.name(doubtful[0])} call is in doubt, since {doubtful[1].reason}")
        related = None if before is None else (f"the latest such {before.name} call", before)
        if isinstance(problem, Unknown):
            self.cannot_tell(call, problem, related)
        elif problem is not None and isinstance(selected, Unknown):
            self.cannot_tell(call, selected, related)
        elif problem is not None:
            self.fail(call, f"{self._subject(call)} {problem}", related)

    def _missing(self, call: Call, key: Key | None) -> str | Unknown:
        if key is None:
            return f"has no value to compare with an earlier {self.rule.before.description}"
        for root in sorted(self.roots.get(key[:-1], ())):
            if (doubt := paths.incomparable(root, paths.root_of(key[-1]))) is not None:
                return doubt
        same = f" with the same {' and '.join(map(str, self.fields))}" if self.fields else ""
        return f"has no successful {self.rule.before.description}{same} before it"

    def _unfit(self, before: _Before, after: Settled) -> str | Unknown | None:
        if isinstance(before.objection, str):
            return f"came after {before.name} returned {before.objection}"
        if self.rule.separate_turns and before.turns_at_result >= after.turns_at_start:
            if not self.run.shows_model_calls:
                return Unknown("the run does not show its model turns")
            return f"was called before the model had seen the result of {before.name}"
        return before.objection

    def _objection(self, call: Call) -> str | Unknown | None:
        wanted = self.rule.result
        if wanted is None:
            return None
        output = decoded(call.output)
        if not isinstance(output, dict | list):
            return Unknown(f"the output of {self.name(call)} {'was not recorded' if output is None else 'is not JSON'}")
        held = wanted.holds(output, self.run.cwd)
        if held is False:
            quote = self.run.trace.quote
            return wanted.explain(output, self.run.cwd, lambda value: quote.value(value, part_of=call.output))
        return None if held is True else held

    def _key(self, call: Call) -> Key | Unknown | None:
        """The values that must be the same, or None if one is missing."""
        if self.fields and (doubt := unreadable(call.args)) is not None:
            return doubt
        values = [field.get(call.args) for field in self.fields]
        if any(type(value) is float for value in values):
            values = [field.get(call.exact_args) for field in self.fields]
        if any(value is MISSING for value in values):
            return None
        if self.rule.same_path is None:
            return tuple(map(canonical, values))
        *others, path = values
        return (*map(canonical, others), paths.normalise(path, self.run.cwd)) if type(path) is str else None

    def _subject(self, call: Call) -> str:
        values = ((field, field.get(call.args)) for field in self.fields)
        shown = ", ".join(
            f"no {field}" if value is MISSING else f"{field} = {self.quote(value)}" for field, value in values
        )
        return f"{self.name(call)} with {shown}" if shown else self.name(call)
