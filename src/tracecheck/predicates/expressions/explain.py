"""Why an expression was false or unknown: the part that decided, its values, and where each was learnt."""

import ast
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

from tracecheck._util.secrets import REDACTED
from tracecheck._util.text import Quoter, counted, shorten
from tracecheck.predicates.expressions.compiler import CONSTANTS
from tracecheck.predicates.expressions.expression import Expression
from tracecheck.predicates.expressions.frame import Frame
from tracecheck.predicates.expressions.loops import LoopClause, bindings
from tracecheck.predicates.expressions.memory import Memory
from tracecheck.predicates.expressions.operators import some
from tracecheck.predicates.expressions.table import TableEntry, TableView
from tracecheck.predicates.expressions.values import (
    Duration,
    OverBudgetError,
    Time,
    UndecidedError,
    ValueSet,
    duration_text,
    from_key,
    time_text,
)
from tracecheck.trace.origin import Place

MOST_FACTS = 8
_MOST_PLACES = 3
_MOST_ROUNDS = 20
_MOST_LEAVES = 200
_LONGEST_PART = 160
_COMPREHENSIONS = (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


class Fact(NamedTuple):
    text: str
    places: tuple[Place, ...]


class Explainer:
    """Everything is worked out again, a part at a time, within one more budget."""

    def __init__(self, expression: Expression, frame: Frame, memory: Memory, quote: Quoter) -> None:
        self.facts: dict[str, Fact] = {}
        self._expression, self._frame, self._memory, self._quote = expression, frame, memory, quote
        # The variables that stand for the item on which `all` failed.
        self._items: list[str] = []
        self._sources: dict[str, tuple[TableEntry, ...]] = {}
        self._reads_cut_text = memory.cuts_text_in(expression.names)

    def false_part(self) -> str:
        """Its text. The values are then in `facts`."""
        expression, node = self._expression, self._expression.parsed.tree
        with suppress(OverBudgetError, RecursionError, UndecidedError):
            while (inner := self._narrowed(expression, node)) is not None:
                expression, node = inner
            self._add_values(expression, node, is_wanted=False)
            for name in (name for name in self._items if name in self._frame.variables):
                self._frame.read[:] = self._sources.get(name, ())
                self._keep(name, "is", self._frame.variables[name], may_be_cut=self._expression.may_cut_text)
        return self._text(expression, node)

    def unknown_part(self) -> None:
        with suppress(OverBudgetError, RecursionError):
            try:
                self._expression.test(self._frame)
            except UndecidedError as error:
                if error.node is not None:
                    self._frame.variables = error.variables
                    for operand in _operands(error.node):
                        self._add_values(self._expression.owner_of(error.node), operand, is_wanted=True)

    def _narrowed(self, expression: Expression, node: ast.expr) -> tuple[Expression, ast.expr] | None:
        compiler, frame = expression.compiler, self._frame
        match node:
            case ast.BoolOp(op=ast.And()):
                return next((expression, one) for one in node.values if self._is_false(compiler.tests[one]))
            case ast.IfExp():
                self._add_values(expression, node.test, is_wanted=False)
                return expression, node.body if compiler.tests[node.test](frame) else node.orelse
            case ast.Name(id=name) if name in expression.lets and node not in compiler.variables:
                frame.variables, self.facts = {}, {}
                return expression.lets[name], expression.lets[name].parsed.tree
            case ast.Call(func=ast.Name(id="all"), args=[ast.GeneratorExp() | ast.ListComp() as loop]):
                self._bind_to_failure(compiler.loops[loop], compiler.tests[loop.elt])
                self._items += (name for clause in compiler.loops[loop] for name in clause.names)
                return expression, loop.elt
        return None

    def _is_false(self, test: Callable[[Frame], bool]) -> bool:
        try:
            return not test(self._frame)
        except UndecidedError:
            return False

    def _bind_to_failure(self, clauses: list[LoopClause], test: Callable[[Frame], bool]) -> bool:
        if not clauses:
            return self._is_false(test)
        frame, clause = self._frame, clauses[0]
        outer, frame.read[:] = frame.variables, ()
        with suppress(UndecidedError):
            values = list(clause.values(frame))
            self._sources |= dict.fromkeys(clause.names, tuple(frame.read))
            for value in values:
                with suppress(UndecidedError):
                    clause.bind(value, outer, frame)
                    is_kept = not some(clause.filters, lambda one: one(frame), False)
                    if is_kept and self._bind_to_failure(clauses[1:], test):
                        return True
        return False

    def _add_values(self, expression: Expression, node: ast.expr, *, is_wanted: bool) -> None:
        """A test's own value goes without saying. The values of its operands do not, down to the plain fields."""
        if _is_literal(node) or len(self.facts) >= MOST_FACTS:
            return
        if isinstance(node, ast.Name) and node.id in expression.lets and node not in expression.compiler.variables:
            inner = expression.lets[node.id]
            if isinstance(inner.parsed.tree, ast.Compare | ast.BoolOp):
                outer, self._frame.variables = self._frame.variables, {}
                self._add_values(inner, inner.parsed.tree, is_wanted=False)
                self._frame.variables = outer
        is_field = _is_field(node)
        if is_field or (is_wanted and not isinstance(node, (ast.BoolOp, ast.Compare, ast.GeneratorExp))):
            self._add_fact(expression, node)
        if is_field:
            for key in (one.slice for one in _steps_of(node) if isinstance(one, ast.Subscript)):
                self._add_values(expression, key, is_wanted=True)
        elif isinstance(node, _COMPREHENSIONS):
            self._add_rounds(expression, node, shows_rounds=not is_wanted)
        else:
            for operand in _operands(node):
                self._add_values(expression, operand, is_wanted=isinstance(node, ast.Compare) or _is_search(node))

    def _add_rounds(self, expression: Expression, loop: ast.expr, *, shows_rounds: bool) -> None:
        """The fields that a comprehension reads: each of its own in turn, and the others once."""
        compiler, frame, outer = expression.compiler, self._frame, self._frame.variables
        own = {name for clause in compiler.loops[loop] for name in clause.names}
        for field in _fields_in(loop.elt) if isinstance(loop, ast.GeneratorExp | ast.ListComp | ast.SetComp) else ():
            if own.isdisjoint(one.id for one in ast.walk(field) if isinstance(one, ast.Name)):
                self._add_values(expression, field, is_wanted=True)
            elif shows_rounds and len(self.facts) < MOST_FACTS:
                frame.read.clear()
                with suppress(UndecidedError):
                    rounds = islice(bindings(compiler.loops[loop], frame), _MOST_ROUNDS + 1)
                    values = [compiler.parts[field](frame) for _ in rounds]
                    verb = "is, in turn," if len(values) <= _MOST_ROUNDS else f"is, in the first {_MOST_ROUNDS} rounds,"
                    text = self._text(expression, field)
                    self._keep(text, verb, values[:_MOST_ROUNDS], may_be_cut=expression.may_cut_text)
                frame.variables = outer

    def _add_fact(self, expression: Expression, node: ast.expr) -> None:
        frame, text = self._frame, self._text(expression, node)
        part = expression.compiler.parts.get(node)
        if part is None or text in self.facts:
            return
        frame.read.clear()
        try:
            value = part(frame)
        except UndecidedError:
            return
        variables = (one.id for one in ast.walk(node) if isinstance(one, ast.Name) and one.id in frame.variables)
        frame.read += (entry for name in variables for entry in self._sources.get(name, ()))
        self._keep(text, "is", value, may_be_cut=self._may_be_cut(expression, node))

    def _may_be_cut(self, expression: Expression, node: ast.expr) -> bool:
        has_variable = not expression.compiler.variables.isdisjoint(ast.walk(node))
        return expression.may_cut_text if has_variable else expression.cuts_text(node)

    def _keep(self, text: str, verb: str, value: Any, *, may_be_cut: bool) -> None:
        """A secret is known again only whole, and may be found only later in the run. So no piece of text is shown."""
        hides = self._quote.seeks_secrets and (may_be_cut or self._reads_cut_text)
        places = [entry.place for entry in self._frame.read] or list(self._where_it_was_said(value))
        fact = Fact(f"{text} {verb} {self._shown(value, hides=hides)}", tuple(dict.fromkeys(places))[:_MOST_PLACES])
        self.facts.setdefault(text, fact)

    def _where_it_was_said(self, value: Any) -> Iterator[Place]:
        for said in self._memory.said.values() if type(value) is str else ():
            recent = islice(zip(reversed(said.texts), reversed(said.places), strict=True), _MOST_LEAVES)
            yield from (place for text, place in recent if text is value)

    def _text(self, expression: Expression, node: ast.expr) -> str:
        return shorten(expression.parsed.text_of(node), _LONGEST_PART)

    def _shown(self, value: Any, *, hides: bool) -> str:
        if type(value) is TableView:
            keys = list(islice(value.table.entries, _MOST_LEAVES))
            if not keys or hides:
                return f"a table of {counted(len(keys), 'key')}" if keys else "empty"
            return f"a table with the keys {self._shown([from_key(key, self._frame) for key in keys], hides=False)}"
        if hides and type(value) in (str, list, dict, ValueSet):
            return REDACTED
        if type(value) is Fraction:
            return f"about {self._as_json(value, [1])}"
        if type(value) is float and not math.isfinite(value):
            return str(value)
        if type(value) is Time or type(value) is Duration:
            return str(self._as_json(value, [1]))
        return self._quote.value(self._as_json(value, [_MOST_LEAVES]), length=_LONGEST_PART)

    def _as_json(self, value: Any, room: list[int]) -> Any:
        """Only as much of it as could be shown."""
        room[0] -= 1
        if type(value) is Time:
            return time_text(value)
        if type(value) is Duration:
            return duration_text(value)
        if type(value) is Fraction:
            return float(value) if abs(value) < 1e300 else "a very large number"
        if type(value) in (list, ValueSet):
            items = (from_key(key, self._frame) for key in value) if type(value) is ValueSet else value
            return [self._as_json(item, room) for item in islice(items, _MOST_LEAVES) if room[0] > 0]
        if type(value) is dict:
            pairs = islice(value.items(), _MOST_LEAVES)
            named = ((self._as_json(from_key(key, self._frame), room), item) for key, item in pairs if room[0] > 0)
            return {str(key): self._as_json(item, room) for key, item in named}
        return "a table" if type(value) is TableView else value


def _steps_of(field: ast.expr) -> Iterator[ast.expr]:
    while isinstance(field, ast.Attribute | ast.Subscript):
        yield field
        field = field.value


def _fields_in(node: ast.expr) -> Iterator[ast.expr]:
    if _is_field(node):
        yield from () if _is_literal(node) else (node,)
    else:
        for operand in _operands(node):
            yield from _fields_in(operand)


def _operands(node: ast.expr) -> list[ast.expr]:
    """Of a comprehension, only what its first loop goes over has a value outside it."""
    if isinstance(node, _COMPREHENSIONS):
        return [node.generators[0].iter]
    if isinstance(node, ast.Call):
        return [*([node.func.value] if isinstance(node.func, ast.Attribute) else []), *node.args]
    if isinstance(node, ast.Slice):
        return []
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return all(map(_is_literal, node.args))
    return all(one.id in CONSTANTS for one in ast.walk(node) if isinstance(one, ast.Name))


def _is_field(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return isinstance(node, ast.Name)


def _is_search(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "matches"
