from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property
from math import inf
from typing import NamedTuple

from pydantic import Field

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck._util.truth import Unknown, all_of
from tracecheck._util.values import canonical
from tracecheck.actions import paths
from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.keys import FieldKey, FieldsKey
from tracecheck.predicates.selector import SelectorKey
from tracecheck.predicates.where import WhereKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.in_order import InCallOrder, QueuedCall
from tracecheck.rules.monitor import Context, Link, Monitor
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS
from tracecheck.trace.origin import Place
from tracecheck.trace.outputs import with_fields


class Order(Rule):
    """A successful `before` call starts earlier than the first `after` call.

    It holds if `after` is never called. An `after` call counts even if it failed. One finding, at that call.

    With `same`, `same_path`, `result` or `separate_turns`, every `after` call needs an earlier successful `before` with
    the same values, and the latest such call is the one that is tested. One finding a call. Memory then grows with the
    number of distinct values in a run.

    `result` reads the output as JSON, or as a Python repr of such data. A field that it lacks is looked for inside its
    wrapper: `json`, `result` or MCP content. The rule abstains on an output that holds no such data, and where the
    verdict rests on a `before` call that is still running.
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

    def traits(self) -> Traits:
        return Traits(sees=self.names, passes_idle=True, pass_needs=CALLS, fail_needs=CALLS, sliceable=True)

    def monitor(self) -> type[Monitor["Order"]]:
        if self.same or self.same_path or self.result or self.separate_turns:
            return EachCallMonitor
        return FirstCallMonitor

    @cached_property
    def result_fields(self) -> list[FieldPath]:
        return [] if self.result is None else list(map(FieldPath, self.result.values(None)))


class FirstCallMonitor(Monitor[Order]):
    """Results come in any order, so it keeps the earliest call of each sort and compares them at the end."""

    # No call that starts after a successful `before` can change the verdict.
    safe_after = inf
    after: Call | None = None
    before: Call | None = None
    failed_before: Result | None = None
    maybe_after: tuple[Call, Unknown] | None = None
    maybe_before: tuple[Call, Unknown] | None = None

    def on_result(self, result: Result) -> None:
        call = result.call
        if call.index > self.safe_after:
            return
        if self.after is None or call.index < self.after.index:
            selected = self.rule.after.selects(call, self.context)
            if selected is True:
                self.after = call
            elif selected is not False and _earlier(call, self.maybe_after and self.maybe_after[0]):
                self.maybe_after = (call, selected)
        if self.before is None or call.index < self.before.index:
            selected = self.rule.before.selects(call, self.context)
            serves = selected is not False and all_of((selected, result.ok))
            if serves is True:
                self.before = call
                self.safe_after = call.index
            elif serves is not False:
                if _earlier(call, self.maybe_before and self.maybe_before[0]):
                    self.maybe_before = (call, serves)
            elif selected is True and (self.failed_before is None or _earlier(call, self.failed_before.call)):
                self.failed_before = result

    def before_call(self, call: Call) -> None:
        selected = self.rule.after.selects(call, self.context)
        if selected is True:
            self._check(call)
        elif selected is not False and self.before is None:
            self.cannot_tell(call, selected)

    def so_far(self) -> None:
        after = self.after
        for call in self.run.open_calls.values():
            if after is not None and call.index > after.index:
                break
            if self.rule.after.selects(call, self.context) is True:
                after = call
            elif self.rule.before.selects(call, self.context) is not False:
                return  # its result will decide
        if after is not None:
            self._check(after)

    def on_end(self) -> None:
        if self.after is not None and not self._is_preceded(self.after):
            self._check(self.after)
        elif self.maybe_after is not None and not self._is_preceded(self.maybe_after[0]):
            self.cannot_tell(*self.maybe_after)

    def _is_preceded(self, after: Call) -> bool:
        return self.before is not None and self.before.index < after.index

    def _check(self, after: Call) -> None:
        if self._is_preceded(after):
            return
        if self.maybe_before is not None and self.maybe_before[0].index < after.index:
            self.cannot_tell(*self.maybe_before)
        else:
            message = f"{self.name(after)} was called with no successful {self.rule.before.description} before it"
            self.fail(after, message, self._nearest_miss(after))

    def _nearest_miss(self, after: Call) -> Link | None:
        failed = self.failed_before
        if failed is not None and failed.call.index < after.index:
            return f"{self.name(failed.call)} failed here: {self.why_failed(failed)}", failed.call
        if self.before is not None and self.before is not after:
            return f"{self.name(self.before)} came later", self.before
        return None


def _earlier(call: Call, other: Call | None) -> bool:
    return other is None or call.index < other.index


Key = tuple[str, ...]


class _Before(NamedTuple):
    """A successful `before` call, without its output. `objection` says how that output missed `result`."""

    place: Place
    name: str
    number: int
    turns_at_result: int
    objection: str | Unknown | None


class _Launched(NamedTuple):
    """A `before` call that is still running. If it succeeded, that was at any time after its start."""

    call: Call
    turns_at_start: int
    why: Unknown


class EachCallMonitor(InCallOrder[Order]):
    """For `same`, `same_path`, `result` and `separate_turns`, where every `after` call is checked."""

    def __init__(self, rule: Order, context: Context) -> None:
        super().__init__(rule, context)
        self.fields = [*rule.same, *filter(None, [rule.same_path])]
        self.latest: dict[Key, _Before] = {}
        self.roots: dict[Key, set[str]] = {}
        self.doubtful: tuple[Call, Unknown] | None = None
        # The first one since the latest success.
        self.launched: dict[Key, _Launched] = {}
        # Calls that break `separate_turns`, unless the run turns out to show no model turn at all.
        self.before_any_turn: list[tuple[Call, str, Link | None]] = []

    def reach(self, queued: QueuedCall) -> None:
        self._check(queued, self.latest, self.doubtful, can_wait=True)

    def waits_for(self, call: Call) -> bool:
        return self.rule.before.selects(call, self.context) is not False

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        key = self._key_of_before(result)
        if isinstance(key, Unknown):
            self.doubtful = (result.call, key)
        elif key is not None:
            if isinstance(result.ok, Unknown):
                self.launched.setdefault(key, _Launched(result.call, queued.turns_at_start, result.ok))
            else:
                self.latest[key] = self._before(result, queued)
                self.launched.pop(key, None)
            if self.rule.same_path is not None:
                self.roots.setdefault(key[:-1], set()).add(paths.root_of(key[-1]))

    def so_far(self) -> None:
        for call, problem, related in self.before_any_turn:
            self._report_same_turn(call, problem, related)

    on_end = so_far

    def before_call(self, call: Call) -> None:
        """Calls that were answered while an earlier one is still open count too."""
        latest, doubtful = ChainMap({}, self.latest), self.doubtful
        for queued in self.queue:
            if (result := queued.result) is None:
                continue
            key = self._key_of_before(result)
            if isinstance(key, Unknown):
                doubtful = (result.call, key)
            elif key is not None:
                latest[key] = self._before(result, queued)
        self._check(QueuedCall(call, self.run.model_calls), latest, doubtful)

    def _key_of_before(self, result: Result) -> Key | Unknown | None:
        is_before = result.ok is not False and self.rule.before.selects(result.call, self.context)
        return self._key(result.call) if is_before is True else None if is_before is False else is_before

    def _before(self, result: Result, queued: QueuedCall) -> _Before:
        call = result.call
        return _Before(call.place, self.name(call), call.index, queued.turns_at_result, self._objection(result))

    def _check(
        self,
        queued: QueuedCall,
        latest: Mapping[Key, _Before],
        doubtful: tuple[Call, Unknown] | None,
        *,
        can_wait: bool = False,
    ) -> None:
        call, rule = queued.call, self.rule
        selected = rule.after.selects(call, self.context)
        if selected is False:
            return
        key = self._key(call)
        if isinstance(key, Unknown):
            self.cannot_tell(call, key)
            return
        before = None if key is None else latest.get(key)
        problem = self._missing(call, key) if before is None else self._unfit(before, queued)
        # A `before` that cannot be read may be the one that was needed, or a later one with another output.
        could_change = key is not None and (problem is not None or rule.result is not None or rule.separate_turns)
        if doubtful is not None and could_change and (before is None or before.number < doubtful[0].index):
            problem = Unknown(f"an earlier {self.name(doubtful[0])} call is in doubt, since {doubtful[1].reason}")
        related: Link | None = None if before is None else (f"the latest such {before.name} call", before)
        launched = None if key is None else self.launched.get(key)
        if launched is not None and could_change and (problem is None or self._may_serve(launched, queued)):
            problem = Unknown(f"an earlier {self.name(launched.call)} call is in doubt, since {launched.why.reason}")
            related = ("that call", launched.call)
        if isinstance(problem, Unknown):
            self.cannot_tell(call, problem, related)
        elif problem is not None and isinstance(selected, Unknown):
            self.cannot_tell(call, selected, related)
        elif problem is None:
            return
        elif before is None or isinstance(before.objection, str):
            self.fail(call, f"{self._subject(call)} {problem}", related)
        elif can_wait and not self.run.model_calls and "model_calls" not in self.run.gaps:
            self.before_any_turn.append((call, problem, related))
        else:
            self._report_same_turn(call, problem, related)

    def _may_serve(self, launched: _Launched, after: QueuedCall) -> bool:
        in_one_turn = launched.turns_at_start == after.turns_at_start and self.run.shows_model_calls
        return not (self.rule.separate_turns and in_one_turn)

    def _report_same_turn(self, call: Call, problem: str, related: Link | None) -> None:
        if self.run.shows_model_calls:
            self.fail(call, f"{self._subject(call)} {problem}", related)
        else:
            self.cannot_tell(call, Unknown("the run does not show its model turns"), related)

    def _missing(self, call: Call, key: Key | None) -> str | Unknown:
        if key is None:
            return f"has no value to compare with an earlier {self.rule.before.description}"
        for root in sorted(self.roots.get(key[:-1], ())):
            if (doubt := paths.incomparable(root, paths.root_of(key[-1]))) is not None:
                return doubt
        same = f" with the same {' and '.join(map(str, self.fields))}" if self.fields else ""
        return f"has no successful {self.rule.before.description}{same} before it"

    def _unfit(self, before: _Before, after: QueuedCall) -> str | Unknown | None:
        if isinstance(before.objection, str):
            return f"came after {before.name} returned {before.objection}"
        if self.rule.separate_turns and before.turns_at_result >= after.turns_at_start:
            return f"was called before the model had seen the result of {before.name}"
        return before.objection

    def _objection(self, result: Result) -> str | Unknown | None:
        wanted = self.rule.result
        if wanted is None:
            return None
        output = with_fields(result.output, self.rule.result_fields)
        if output is None:
            lack = "is empty or was not recorded" if result.output is None else "is not JSON"
            return Unknown(f"the output of {self.name(result.call)} {lack}")
        held = wanted.holds(output, self.run.cwd)
        if held is False:
            quote = self.context.quote
            return wanted.explain(output, self.run.cwd, lambda value: quote.value(value, part_of=result.output))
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
