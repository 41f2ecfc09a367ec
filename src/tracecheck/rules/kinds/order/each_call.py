from copy import copy
from typing import NamedTuple, Self

from tracecheck._util.fields import MISSING
from tracecheck._util.truth import Truth, Unknown
from tracecheck._util.values import canonical
from tracecheck.actions import paths
from tracecheck.predicates.pick import Pick
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Link
from tracecheck.rules.in_order import InCallOrder, QueuedCall
from tracecheck.rules.kinds.order.keys import OrderKeys
from tracecheck.rules.same import Key, described, values_of, with_returned
from tracecheck.trace.events import Call, Result
from tracecheck.trace.origin import Place
from tracecheck.trace.outputs import with_fields


class _Before(NamedTuple):
    """A successful `before` call, without its output. `objection` says how that output missed `result`."""

    place: Place
    name: str
    number: int
    turns_at_result: int
    objection: str | Unknown | None
    is_open: bool = False


class _Launched(NamedTuple):
    """A `before` call that is still running. If it succeeded, that was at any time after its start."""

    call: Call
    turns_at_start: int
    why: Unknown


class EachCallMonitor(InCallOrder[OrderKeys]):
    """For `same`, `same_path`, `result` and `separate_turns`, where every `after` call is checked."""

    def __init__(self, rule: OrderKeys, context: Context) -> None:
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
        self._check(queued, can_wait=True)

    def waits_for(self, call: Call) -> bool:
        return self.rule.before.selects(call, self.context) is not False

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        self._take_before(self._key_of_before(result), result.ok, result, queued)

    def _take_before(self, key: Key | Unknown | None, ok: Truth, result: Result, queued: QueuedCall) -> None:
        if isinstance(key, Unknown):
            self.doubtful = (result.call, key)
        elif key is not None:
            if isinstance(ok, Unknown):
                self.launched.setdefault(key, _Launched(result.call, queued.turns_at_start, ok))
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
        """On a copy, in which calls that were answered while an earlier one is still open count too."""
        fork = self._fork()
        for queued in self.queue:
            if queued.result is None:
                fork._take_open(queued.call)
            else:
                fork.take_outcome(queued.result, queued)
        fork.hits, fork.failures, fork.abstains, fork.before_any_turn = None, 0, 0, []
        fork._try(call)
        self.hits, self.failures, self.abstains = fork.hits, fork.failures, fork.abstains

    def _fork(self) -> Self:
        fork = copy(self)
        fork.latest, fork.launched = dict(self.latest), dict(self.launched)
        fork.roots, fork.before_any_turn = {key: set(roots) for key, roots in self.roots.items()}, []
        return fork

    def _take_open(self, call: Call) -> None:
        """It does not serve yet. But if it succeeds it is the latest, and so the one whose output and turn count."""
        if self.rule.result is None and not self.rule.separate_turns:
            return
        for pick in self.rule.before.picks(call, True, self.context):
            key = self._key(call, pick) if pick.selected is True else pick.selected
            if type(key) is tuple:
                self.latest[key] = _Before(call.place, self.name(call), call.index, 0, None, is_open=True)
            elif key is not False:
                self.doubtful = (call, key if isinstance(key, Unknown) else Unknown("it has no result yet"))

    def _try(self, call: Call) -> None:
        self._check(QueuedCall(call, self.run.model_calls))

    def _key_of_before(self, result: Result) -> Key | Unknown | None:
        is_before = result.ok is not False and self.rule.before.selects(result.call, self.context)
        return self._key(result.call, None, result) if is_before is True else None if is_before is False else is_before

    def _before(self, result: Result, queued: QueuedCall) -> _Before:
        call = result.call
        return _Before(call.place, self.name(call), call.index, queued.turns_at_result, self._objection(result))

    def _check(self, queued: QueuedCall, *, can_wait: bool = False, after: Pick | None = None) -> None:
        call, rule, doubtful = queued.call, self.rule, self.doubtful
        selected = rule.after.selects(call, self.context) if after is None else after.selected
        if selected is False:
            return
        key = self._key(call, after)
        if isinstance(key, Unknown):
            self.cannot_tell(call, key)
            return
        before = None if key is None else self.latest.get(key)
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
        elif before is None or before.is_open or isinstance(before.objection, str):
            self._report(call, problem, related, after)
        elif can_wait and not self.run.model_calls and "model_calls" not in self.run.gaps:
            self.before_any_turn.append((call, problem, related))
        else:
            self._report_same_turn(call, problem, related)

    def _report(self, call: Call, problem: str, related: Link | None, after: Pick | None) -> None:
        self.fail(call, f"{self._subject(call)} {problem}", related)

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
        if before.is_open:
            return f"was called before {before.name} had returned"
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

    def _key(self, call: Call, pick: Pick | None = None, result: Result | None = None) -> Key | Unknown | None:
        """The values that must be the same, or None if one is missing. Only a `before` call comes with its result."""
        values = values_of(self.fields, call)
        if result is not None and not isinstance(values, Unknown):
            values = with_returned(self.rule.same, values, result, self.run)
        if isinstance(values, Unknown):
            return values
        if self.rule.same_path is not None and pick is not None and pick.action and pick.action.path is not None:
            if isinstance(pick.action.path, Unknown):
                return pick.action.path
            values[-1] = pick.action.path
        if any(value is MISSING for value in values):
            return None
        if self.rule.same_path is None:
            return tuple(map(canonical, values))
        *others, path = values
        return (*map(canonical, others), paths.normalise(path, self.run.cwd)) if type(path) is str else None

    def _subject(self, call: Call) -> str:
        shown = described(self.fields, call, self.context.quote)
        return f"{self.name(call)} with {shown}" if shown else self.name(call)
