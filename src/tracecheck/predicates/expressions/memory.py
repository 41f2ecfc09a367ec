"""What the names in expressions stand for in one run. It keeps only the tables and texts that some expression names."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct

from tracecheck._util.truth import Truth, Unknown
from tracecheck._util.values import parse_json
from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.expressions.expression import OF_RESULT, Expression
from tracecheck.predicates.expressions.frame import Frame
from tracecheck.predicates.expressions.recipes import TOO_MUCH, TableRecipe, reason_of, updates
from tracecheck.predicates.expressions.table import Remembered, TableEntry, TableView
from tracecheck.predicates.expressions.values import OverBudgetError, UndecidedError
from tracecheck.trace.events import Call, Message, Result, Turn
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.origin import Place
from tracecheck.trace.outcome import MAY_HAVE_RUN, NO_OUTPUT, NO_RESULT_YET
from tracecheck.trace.outputs import CUT_OFF, as_data, is_cut_off
from tracecheck.trace.run import RunState

_TIMELESS = frozenset({"tool", "args"})
NAME_NEEDS: dict[str, tuple[Aspect, ...]] = {
    "user_said": ("user",),
    "agent_said": ("model_text", "model_calls"),
    "turn.text": ("model_text", "model_calls"),
    "turn.calls": ("tool_calls", "model_calls"),
}
_SCALAR = re.compile(r"\s*(?:true|false|null|-?\d[\d.eE+-]{0,17})\s*").fullmatch
# A subagent's name and file, since several may have one name. None is the main agent.
_AgentKey = tuple[str, str] | None


class EarlierTexts(NamedTuple):
    texts: list[str]
    places: list[Place]


class _Moment(Struct):
    """How the run stood when a call started, and what its selectors' `if` gave."""

    turn: Turn | None
    # Of that turn, with this one.
    calls: int
    said: tuple[int, int]
    meta: dict[str, Any]
    truths: dict[Expression, Truth]


def _agent_of(step: Turn | Call) -> _AgentKey:
    return None if step.at.agent is None else (step.at.agent, step.at.file)


class Memory:
    def __init__(self, run: RunState, names: frozenset[str], tables: Mapping[str, TableRecipe]) -> None:
        self.said = {name: EarlierTexts([], []) for name in ("user_said", "agent_said") if name in names}
        self.tables = {name: Remembered(name) for name in tables}
        self._run, self._recipes = run, tables
        self._moments: WeakKeyDictionary[Call, _Moment] = WeakKeyDictionary()
        # The names that each expression has read, and the metadata when it first did. None stands for the recipes.
        self._read: dict[Expression | None, tuple[set[str], dict[str, Any]]] = {}
        # Agents that work side by side each have their own latest turn, here with how many calls it has made.
        self._turns: dict[_AgentKey, tuple[Turn, int]] = {}
        self._decoded: tuple[Result | None, Any] = (None, None)

    def hear(self, event: Message | Turn) -> None:
        if isinstance(event, Turn):
            self._turns[_agent_of(event)] = event, 0
        elif event.role == "user":
            self._turns.clear()
        name = "agent_said" if isinstance(event, Turn) else f"{event.role}_said"
        if name in self.said and event.text.strip():
            self.said[name].texts.append(event.text)
            self.said[name].places.append(event.place)

    def begin(self, call: Call, conditions: Sequence[Expression]) -> None:
        """A selector may be asked about the call much later, so what its `if` says of now is kept."""
        self._moments[call] = moment = self._now(call)
        if moment.turn is not None and (agent := _agent_of(call)) in self._turns:
            self._turns[agent] = moment.turn, moment.calls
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
        moment = self._moments.get(call) or self._now(call)
        if expression not in self._read:
            self._read[expression] = set(), moment.meta
        index = sys.maxsize if expression is None else call.index
        return Frame(partial(self._look_up, self._read[expression][0], moment, call, result, index, item))

    def learn(self, name: str, result: Result, selected: Truth, *, keeps_history: bool) -> None:
        """`selected` says whether the table's selector selects this call, as a success."""
        table, since = self.tables[name], self._run.tool_calls
        latest_open = next(reversed(self._run.open_calls)) if keeps_history else None
        doubt = UndecidedError(selected.reason) if isinstance(selected, Unknown) else None
        for key, value in list(updates(self._recipes[name], partial(self.frame, None, result.call, result))):
            if type(key) is not UndecidedError:
                table.add(key, TableEntry(doubt or value, result.place, since), latest_open)
            elif key.is_unrecorded:
                table.add_doubt(TableEntry(key, result.place, since), latest_open)
            else:
                table.lapse = key.reason

    def inherit(self, earlier: "Memory") -> None:
        self.said = earlier.said
        for name, table in self.tables.items():
            table.inherit(earlier.tables[name])

    def cuts_text_in(self, names: set[str]) -> bool:
        """Whether a table among these may hold a piece or another form of a string. One table may copy from another."""
        return not names.isdisjoint(self.tables) and any(one.may_cut_text for one in self._recipe_parts())

    def late_doubts(self, expressions: Sequence[Expression]) -> tuple[frozenset[Aspect], str | None]:
        """What these relied on, of which a gap may have shown only later; and a key of `meta` that came too late."""
        aspects: set[Aspect] = set()
        late_key, meta = None, self._run.meta
        for expression in expressions:
            names, meta_then = self._read.get(expression, ((), meta))
            if not self.tables.keys().isdisjoint(names):
                aspects.add("tool_calls")
                by_recipes, recipes_meta = self._read.get(None, ((), meta))
                names = {*names, *by_recipes}
                if "meta" in by_recipes:
                    late_key = late_key or _late_key(self._recipe_parts(), recipes_meta, meta)
            aspects.update(aspect for name in names for aspect in NAME_NEEDS.get(name, ()))
            if "meta" in names:
                late_key = late_key or _late_key([expression], meta_then, meta)
        return frozenset(aspects), late_key

    def _recipe_parts(self) -> list[Expression]:
        return [one for recipe in self._recipes.values() for one in (recipe.key, recipe.each, recipe.value) if one]

    def _now(self, call: Call) -> _Moment:
        run, said = self._run, self.said
        turn, calls = self._turns.get(_agent_of(call), (None, 0))
        if turn is None and run.last_turn is not None and run.model_calls > run.turns_before_user:
            turn, calls = run.last_turn, call.index - run.last_turn.calls_before
        user, agent = (len(said[name].texts) if name in said else 0 for name in ("user_said", "agent_said"))
        return _Moment(turn, calls + 1, (user, agent), run.meta, {})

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
        if name in OF_RESULT:
            return self._outcome(name, result)
        if name == "item":
            return item
        gaps = self._run.gaps
        for aspect in (("tool_calls",) if name in self.tables else NAME_NEEDS.get(name, ())) if gaps else ():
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
            raise UndecidedError("the run shows no model turn that made this call", is_unrecorded=True)
        return moment.turn.text if name == "turn.text" else moment.calls

    def _outcome(self, name: str, result: Result | None) -> Any:
        if result is None or not result.answered:
            raise UndecidedError((NO_RESULT_YET if result is None else MAY_HAVE_RUN).reason, is_unrecorded=True)
        if isinstance(result.ok, Unknown):
            raise UndecidedError(result.ok.reason, is_unrecorded=True)
        if name == "seconds":
            if (seconds := result.seconds) is None:
                raise UndecidedError("the times of its start and its result are not recorded", is_unrecorded=True)
            return seconds
        if name == "result" and result.output is None:
            raise UndecidedError(NO_OUTPUT.reason, is_unrecorded=True)
        if name == "result" and is_cut_off(self._data_of(result)):
            raise UndecidedError(CUT_OFF.reason, is_unrecorded=True)
        return result.ok if name == "ok" else self._data_of(result)

    def _data_of(self, result: Result) -> Any:
        if self._decoded[0] is not result:
            data = as_data(result.output)
            if type(data) is str and _SCALAR(data):
                with suppress(ValueError):
                    data = parse_json(data)
            self._decoded = result, data
        return self._decoded[1]


def _late_key(expressions: Sequence[Expression], then: dict[str, Any], now: dict[str, Any]) -> str | None:
    """A value that changes was simply another at the time. A key that is new may have held all along."""
    if then is now:
        return None
    texts = (one.text for expression in expressions for one in (expression, *expression.lets.values()))
    words = {word for text in texts for word in re.findall(r"[\w-]+", text)}
    return next((key for key in now if key in words and key not in then), None)
