"""What the names in expressions stand for in one run. It keeps only the tables and texts that some expression names."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

from msgspec import Struct

from tracecheck._util.text import Quoter
from tracecheck._util.truth import Truth, Unknown
from tracecheck._util.values import parse_json
from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.expressions.expression import Expression
from tracecheck.predicates.expressions.frame import Frame
from tracecheck.predicates.expressions.operators import members
from tracecheck.predicates.expressions.table import Entry, Remembered, TableView
from tracecheck.predicates.expressions.values import MOST_STEPS, OverBudgetError, UndecidedError, as_key, kind_of
from tracecheck.trace.events import Call, Message, Result, Turn
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.outputs import as_data
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.trace.origin import Place

TOO_MUCH = f"the expression takes more than {MOST_STEPS:,} steps, or its values are too large or too deep"
NO_RESULT_YET = Unknown("it has no result yet")
_TIMELESS = frozenset({"tool", "args"})
_NEEDS: dict[str, tuple[Aspect, ...]] = {
    "user_said": ("user",),
    "agent_said": ("model_text", "model_calls"),
    "turn.text": ("model_text", "model_calls"),
    "turn.calls": ("tool_calls", "model_calls"),
}
_SCALAR = re.compile(r"\s*(?:true|false|null|-?\d[\d.eE+-]{0,17})\s*").fullmatch


class TableRecipe(Protocol):
    @property
    def key(self) -> Expression: ...
    @property
    def each(self) -> Expression | None: ...
    @property
    def value(self) -> Expression | None: ...


class Said(NamedTuple):
    texts: list[str]
    places: "list[Place]"


class _Moment(Struct):
    """How the run stood when a call started, and what its selectors' `if` gave."""

    turn: Turn | None
    said: tuple[int, int]
    meta: dict[str, Any]
    truths: dict[Expression, Truth]


class Memory:
    def __init__(self, run: RunState, quote: Quoter, names: frozenset[str], tables: Mapping[str, TableRecipe]) -> None:
        self.said = {name: Said([], []) for name in ("user_said", "agent_said") if name in names}
        self.tables = {name: Remembered(name) for name in tables}
        self._run, self._quote, self._recipes = run, quote, tables
        self._moments: WeakKeyDictionary[Call, _Moment] = WeakKeyDictionary()
        # The names that each expression has read, and the metadata when it first did. None stands for the recipes.
        self._read: dict[Expression | None, tuple[set[str], dict[str, Any]]] = {}
        self._decoded: tuple[Result | None, Any] = (None, None)

    def hear(self, event: Message | Turn) -> None:
        name = "agent_said" if isinstance(event, Turn) else f"{event.role}_said"
        if name in self.said and event.text.strip():
            self.said[name].texts.append(event.text)
            self.said[name].places.append(event.place)

    def begin(self, call: Call, conditions: Sequence[Expression]) -> None:
        """A selector may be asked about the call much later, so what its `if` says of now is kept."""
        self._moments[call] = moment = self._now()
        for condition in conditions:
            if not condition.needs_result and not condition.names <= _TIMELESS:
                moment.truths[condition] = self.test(condition, call)

    def end(self, result: Result, conditions: Sequence[Expression]) -> None:
        truths = self._moments[result.call].truths
        for condition in conditions:
            if condition.needs_result:
                truths[condition] = self.test(condition, result.call, result)

    def holds(self, condition: Expression, call: Call) -> Truth:
        """For a selector's `if`."""
        moment = self._moments.get(call)
        if moment is not None and condition in moment.truths:
            return moment.truths[condition]
        return NO_RESULT_YET if condition.needs_result else self.test(condition, call)

    def test(self, expression: Expression, call: Call, result: Result | None = None) -> Truth:
        try:
            return bool(expression.test(self.frame(expression, call, result)))
        except UndecidedError as error:
            return Unknown(reason_of(error, expression))
        except (OverBudgetError, RecursionError):
            return Unknown(TOO_MUCH)

    def frame(self, expression: Expression | None, call: Call, result: Result | None, item: Any = None) -> Frame:
        """A recipe sees the tables as they are now, so that parallel calls can add to a total."""
        moment = self._moments.get(call) or self._now()
        if expression not in self._read:
            self._read[expression] = set(), moment.meta
        index = sys.maxsize if expression is None else call.index
        return Frame(partial(self._look_up, self._read[expression][0], moment, call, result, index, item))

    def learn(self, name: str, result: Result, selected: Truth, *, keeps_history: bool) -> None:
        """`selected` says whether the table's selector selects this call, as a success."""
        table, call, quote = self.tables[name], result.call, self._quote
        is_secret = quote.holds_secret(result.output) or quote.holds_secret(call.args)
        latest_open = next(reversed(self._run.open_calls)) if keeps_history else None
        entry = partial(Entry, place=result.place, since=self._run.tool_calls, holds_secret=is_secret)
        doubt = UndecidedError(selected.reason) if isinstance(selected, Unknown) else None
        for key, value, read in list(self._updates(self._recipes[name], result)):
            if type(key) is not UndecidedError:
                table.key_kinds.add(kind_of(key))
                table.add(key, entry(doubt or value, holds_secret=is_secret or read), latest_open)
            elif key.is_unrecorded:
                table.add_doubt(entry(key), latest_open)
            else:
                table.lapse = key.reason

    def late_doubts(self, expressions: Sequence[Expression]) -> tuple[frozenset[Aspect], str | None]:
        """What these relied on, of which a gap may have shown only later; and a key of `meta` that came too late."""
        aspects: set[Aspect] = set()
        late_key, meta = None, self._run.meta
        for expression in expressions:
            names, meta_then = self._read.get(expression, ((), meta))
            if not self.tables.keys().isdisjoint(names):
                aspects.add("tool_calls")
                names = {*names, *self._read.get(None, ((), meta))[0]}
            aspects.update(aspect for name in names for aspect in _NEEDS.get(name, ()))
            if "meta" in names and meta_then is not meta:
                text = " ".join(one.text for one in (expression, *expression.lets.values()))
                changed = (key for key in meta if key in text and meta_then.get(key, self) != meta[key])
                late_key = late_key or next(changed, None)
        return frozenset(aspects), late_key

    def _now(self) -> _Moment:
        run, said = self._run, self.said
        turn = run.last_turn if run.model_calls > run.turns_before_user else None
        user, agent = (len(said[name].texts) if name in said else 0 for name in ("user_said", "agent_said"))
        return _Moment(turn, (user, agent), run.meta, {})

    def _updates(self, recipe: TableRecipe, result: Result) -> Iterator[tuple[Any, Any, bool]]:
        """Each key and value, either of which may be an UndecidedError; and whether they may hold another's secret."""
        frame = self.frame(None, result.call, result)
        try:
            items = [None] if recipe.each is None else list(members(recipe.each.value(frame), frame))
            for item in items:
                left, frame = frame.left, self.frame(None, result.call, result, item)
                frame.left = left
                try:
                    key = as_key(recipe.key.value(frame), frame)
                except UndecidedError as error:
                    yield self._lapse(error, recipe.key, result), None, False
                    continue
                try:
                    whole = "result" if recipe.each is None else "item"
                    value = (
                        frame.look_up(whole, frame) if recipe.value is None else _storable(recipe.value.value(frame))
                    )
                except UndecidedError as error:
                    value = UndecidedError(reason_of(error, recipe.value or recipe.key))
                yield key, value, self._may_hold_secret(recipe, frame)
        except UndecidedError as error:
            yield self._lapse(error, recipe.each or recipe.key, result), None, False
        except (OverBudgetError, RecursionError):
            yield UndecidedError(TOO_MUCH, is_unrecorded=True), None, False

    def _may_hold_secret(self, recipe: TableRecipe, frame: Frame) -> bool:
        if not self._quote.seeks_secrets or recipe.value is None:
            return False
        return self.holds_secret(recipe.value.names, frame, recipe.value.constants)

    def holds_secret(self, names: set[str], frame: Frame, constants: Mapping[str, Any]) -> bool:
        """Whether any of these names stands for something that holds one, of which a value might be a piece."""
        for name in names - {"item", "ok", "turn.calls"}:
            if name in self.tables:
                if self.tables[name].holds_secret:
                    return True
                continue
            try:
                if self._quote.holds_secret(frame.look_up(name, frame)):
                    return True
            except UndecidedError:
                continue
        return self._quote.holds_secret(list(constants.values()))

    def _lapse(self, error: UndecidedError, expression: Expression, result: Result) -> UndecidedError:
        """JSON that was cut off may have held any key. A result of another shape, such as a refusal, holds none."""
        data = self._data_of(result)
        is_cut = type(data) is str and data.lstrip().startswith(("{", "["))
        return UndecidedError(reason_of(error, expression), is_unrecorded=error.is_unrecorded or is_cut)

    def _look_up(
        self,
        read: set[str],
        moment: _Moment,
        call: Call,
        result: Result | None,
        index: int,
        item: Any,
        name: str,
        frame: Frame,
    ) -> Any:
        if name == "args":
            if (doubt := unreadable(call.args)) is not None:
                raise UndecidedError(doubt.reason, is_unrecorded=True)
            return frame.arguments_of(call)
        if name == "tool":
            return call.tool
        if name in ("result", "ok"):
            return self._outcome(name, result)
        if name == "item":
            return item
        gaps = self._run.gaps
        for aspect in (("tool_calls",) if name in self.tables else _NEEDS.get(name, ())) if gaps else ():
            if aspect in gaps:
                raise UndecidedError(str(gaps[aspect]), is_unrecorded=True)
        read.add(name)
        if name in self.tables:
            return TableView(self.tables[name], index, frame.read)
        if name == "meta":
            return moment.meta
        if name in self.said:
            texts, count = self.said[name].texts, moment.said[name == "agent_said"]
            return texts if count == len(texts) and index == call.index else texts[:count]
        if moment.turn is None:
            raise UndecidedError("the run shows no model turn before it", is_unrecorded=True)
        return moment.turn.text if name == "turn.text" else call.index - moment.turn.calls_before + 1

    def _outcome(self, name: str, result: Result | None) -> Any:
        if result is None or not result.answered:
            reason = NO_RESULT_YET.reason if result is None else "it has no result, but may have run"
            raise UndecidedError(reason, is_unrecorded=True)
        if isinstance(result.ok, Unknown):
            raise UndecidedError(result.ok.reason, is_unrecorded=True)
        if name == "result" and result.output is None:
            raise UndecidedError("its output was not recorded", is_unrecorded=True)
        return result.ok if name == "ok" else self._data_of(result)

    def _data_of(self, result: Result) -> Any:
        if self._decoded[0] is not result:
            data = as_data(result.output)
            if type(data) is str and _SCALAR(data):
                with suppress(ValueError):
                    data = parse_json(data)
            self._decoded = result, data
        return self._decoded[1]


def reason_of(error: UndecidedError, expression: Expression) -> str:
    if error.node is None or error.is_unrecorded:
        return error.reason
    return f"{expression.owner_of(error.node).parsed.text_of(error.node)} is unknown, since {error.reason}"


def _storable(value: Any) -> Any:
    """A table within a value would go on changing, and keep its frame alive."""
    if type(value) is TableView:
        raise UndecidedError("a table cannot be stored in a table")
    return value
