"""Turns a tree into closures, and refuses all that is not part of the language.

A part is compiled for its value, or as a test. Only a test can be known when a piece of it is not: `x or true` is true,
but its value may be x's.
"""

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Protocol

from tracecheck._util.regex import Regex
from tracecheck._util.text import did_you_mean
from tracecheck.predicates.expressions.frame import Frame
from tracecheck.predicates.expressions.functions import FUNCTIONS, METHODS, Function, as_set, text
from tracecheck.predicates.expressions.loops import LoopClause, bindings, holds_for_some
from tracecheck.predicates.expressions.operators import ARITHMETIC, COMPARISONS, item_at, members, negated, sliced, some
from tracecheck.predicates.expressions.syntax import Parsed
from tracecheck.predicates.expressions.values import UndecidedError, as_key, is_true

Part = Callable[[Frame], Any]
CONSTANTS = {"true": True, "false": False, "null": None}
BUILT_IN_FUNCTIONS = ("any", "all", "matches", *FUNCTIONS)
TURN_KEYS = ("turn.text", "turn.calls")
_NOT_PART = {
    ast.JoinedStr: "there are no f-strings; join strings with +",
    ast.Lambda: "there is no lambda; use a comprehension",
    ast.NamedExpr: "there is no :=; give the value a name in [let]",
    ast.Starred: "there is no * before a list; join lists with +",
}


class Resolver(Protocol):
    def __call__(self, name: str, *, as_test: bool) -> Part:
        """What a name stands for. Raises ValueError."""


class Compiler:
    """`parts` and `tests` keep each closure by its node, and `loops` the clauses of each comprehension."""

    def __init__(self, parsed: Parsed, resolve: Resolver) -> None:
        self.parts: dict[ast.expr, Part] = {}
        self.tests: dict[ast.expr, Part] = {}
        self.loops: dict[ast.expr, list[LoopClause]] = {}
        # The names that stand for a comprehension's variable.
        self.variables: set[ast.expr] = set()
        self._parsed = parsed
        self._resolve = resolve
        self._bound: tuple[str, ...] = ()

    def value(self, node: ast.expr) -> Part:
        if node not in self.parts:
            self.parts[node] = _located(self._value(node), node)
        return self.parts[node]

    def test(self, node: ast.expr) -> Part:
        if node not in self.tests:
            self.tests[node] = self._test(node)
        return self.tests[node]

    def _test(self, node: ast.expr) -> Part:
        value = self.value(node)
        if isinstance(node, ast.BoolOp):
            return self._joined(node.values, isinstance(node.op, ast.Or))
        if isinstance(node, ast.IfExp):
            condition, then, otherwise = map(self.test, (node.test, node.body, node.orelse))
            return lambda frame: (then if condition(frame) else otherwise)(frame)
        if isinstance(node, ast.Name) and node not in self.variables and node.id not in CONSTANTS:
            return _located(self._resolve(node.id, as_test=True), node)
        return value if isinstance(node, ast.Compare) else lambda frame: is_true(value(frame))

    def _value(self, node: ast.expr) -> Part:
        match node:
            case ast.Constant(value=constant) if _is_json(constant):
                return lambda frame: constant
            case ast.Name(id=name) if name in self._bound:
                self.variables.add(node)
                return lambda frame: frame.variables[name]
            case ast.Name(id=name) if name in CONSTANTS:
                return lambda frame: CONSTANTS[name]
            case ast.Name(id=name):
                return self._name(node, name)
            case ast.Attribute(value=ast.Name(id="turn"), attr=key) if "turn" not in self._bound:
                return self._name(node, f"turn.{key}")
            case ast.Subscript(value=ast.Name(id="turn"), slice=ast.Constant(value=key)) if "turn" not in self._bound:
                return self._name(node, f"turn.{key!s}")
            case ast.Attribute(attr=key):
                return partial(_key_of, self.value(node.value), key)
            case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper, step=step)):
                whole, bounds = self.value(node.value), [one and self.value(one) for one in (lower, upper, step)]
                return lambda frame: sliced(whole(frame), [one and one(frame) for one in bounds], frame)
            case ast.Subscript():
                holder, index = self.value(node.value), self.value(node.slice)
                return lambda frame: item_at(holder(frame), index(frame), frame)
            case ast.List() | ast.Tuple() | ast.Set():
                items = list(map(self.value, node.elts))
                return _collected(node, lambda frame: [item(frame) for item in items])
            case ast.Dict() if None not in node.keys:
                pairs = [(self.value(k), self.value(v)) for k, v in zip(node.keys, node.values, strict=True) if k]
                return lambda frame: {as_key(key(frame), frame): item(frame) for key, item in pairs}
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Call():
                return self._call(node)
        return self._operation(node)

    def _operation(self, node: ast.expr) -> Part:
        match node:
            case ast.BinOp(op=sign) if type(sign) in ARITHMETIC:
                apply, left, right = ARITHMETIC[type(sign)], self.value(node.left), self.value(node.right)
                return lambda frame: apply(left(frame), right(frame), frame)
            case ast.UnaryOp(op=ast.Not()):
                test = self.test(node.operand)
                return lambda frame: not test(frame)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as unary):
                operand, is_minus = self.value(node.operand), isinstance(unary, ast.USub)
                return lambda frame: negated(operand(frame) if is_minus else negated(operand(frame)))
            case ast.BinOp() | ast.UnaryOp():
                raise self._parsed.mistake(node, "the operators are + - * / // %, comparisons, in, and, or and not")
            case ast.BoolOp():
                parts, decides = list(map(self.value, node.values)), isinstance(node.op, ast.Or)
                if all(map(_is_boolean, node.values)):
                    return self._joined(node.values, decides)
                for one in node.values:
                    self.test(one)
                return partial(_first_deciding, parts, decides)
            case ast.IfExp():
                condition, then, otherwise = self.test(node.test), self.value(node.body), self.value(node.orelse)
                return lambda frame: (then if condition(frame) else otherwise)(frame)
            case ast.Compare():
                return self._comparison(node)
        raise self._parsed.mistake(node, _NOT_PART.get(type(node), "this is not part of the language"))

    def _name(self, node: ast.expr, name: str) -> Part:
        try:
            return self._resolve(name, as_test=False)
        except ValueError as error:
            raise self._parsed.mistake(node, str(error)) from None

    def _comparison(self, node: ast.Compare) -> Part:
        sides = list(map(self.value, (node.left, *node.comparators)))
        for sign, other in zip(node.ops, node.comparators, strict=True):
            if isinstance(sign, ast.Is | ast.IsNot) and self._parsed.text_of(other).lower() not in ("none", *CONSTANTS):
                raise self._parsed.mistake(other, "`is` goes only with null, true and false; write == or !=")
        links = list(zip([COMPARISONS[type(sign)] for sign in node.ops], sides, sides[1:], strict=False))
        if len(links) == 1:
            compare, left, right = links[0]
            return lambda frame: compare(left(frame), right(frame), frame)
        return lambda frame: not some(links, lambda link: link[0](link[1](frame), link[2](frame), frame), False)

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> Part:
        outer, clauses = self._bound, []
        for loop in node.generators:
            targets = loop.target.elts if isinstance(loop.target, ast.Tuple | ast.List) else [loop.target]
            names = tuple(target.id for target in targets if isinstance(target, ast.Name))
            if len(names) < len(targets) or not names or loop.is_async:
                raise self._parsed.mistake(loop.target, "a loop's variable must be a name, or several with commas")
            values = self.value(loop.iter)
            self._bound += names
            unpacks = not isinstance(loop.target, ast.Name)
            clauses.append(
                LoopClause(names, unpacks, _located(partial(_members, values), loop.iter), [*map(self.test, loop.ifs)])
            )
        self.loops[node] = clauses
        if isinstance(node, ast.DictComp):
            key, value = self.value(node.key), self.value(node.value)
            self._bound = outer
            return lambda frame: {as_key(key(frame), frame): value(frame) for _ in bindings(clauses, frame)}
        self.test(node.elt)
        item, self._bound = self.value(node.elt), outer
        return _collected(node, lambda frame: [item(frame) for _ in bindings(clauses, frame)])

    def _call(self, node: ast.Call) -> Part:
        if isinstance(node.func, ast.Attribute):
            function = self._function(node, node.func.attr, METHODS, "method")
            return self._applied(node, function, [node.func.value, *node.args])
        if not isinstance(node.func, ast.Name):
            raise self._parsed.mistake(node, "only a function or a method can be called")
        if node.func.id in ("any", "all"):
            self._check_arguments(node, node.func.id, Function(any))
            return self._quantifier(node.args[0], wanted=node.func.id == "any")
        if node.func.id == "matches":
            self._check_arguments(node, "matches", Function(any, 2, 2))
            subject, search = self.value(node.args[0]), self._regex(node.args[1]).search
            return lambda frame: search(text(subject(frame), frame))
        function = self._function(node, node.func.id, FUNCTIONS, "function")
        if node.args and all(isinstance(one, ast.Constant) for one in node.args) and not node.keywords:
            return self._worked_out(node, function)
        return self._applied(node, function, node.args)

    def _function(self, node: ast.Call, name: str, table: Mapping[str, Function], noun: str) -> Function:
        if name not in table:
            known = BUILT_IN_FUNCTIONS if table is FUNCTIONS else table
            hint = did_you_mean(name, known) or f"; the {noun}s are {', '.join(known)}"
            raise self._parsed.mistake(node, f'unknown {noun} "{name}"{hint}')
        self._check_arguments(node, name, table[name])
        return table[name]

    def _check_arguments(self, node: ast.Call, name: str, function: Function) -> None:
        if not function.fewest <= len(node.args) <= function.most:
            count = function.fewest if function.fewest == function.most else f"{function.fewest} to {function.most}"
            raise self._parsed.mistake(node, f"{name} takes {count} argument{'' if count == 1 else 's'}")
        for one in node.keywords:
            if one.arg is None or one.arg != function.keyword:
                raise self._parsed.mistake(one.value, f"{name} takes no argument named {one.arg or '**'}")

    def _applied(self, node: ast.Call, function: Function, arguments: list[ast.expr]) -> Part:
        apply, parts = function.apply, list(map(self.value, arguments))
        named = {str(one.arg): self.value(one.value) for one in node.keywords}
        return lambda frame: apply(
            frame, *[part(frame) for part in parts], **{name: part(frame) for name, part in named.items()}
        )

    def _worked_out(self, node: ast.Call, function: Function) -> Part:
        """So that a slip in `time('…')` shows at load."""
        try:
            constant = self._applied(node, function, node.args)(Frame(lambda name, frame: None))
        except UndecidedError as error:
            raise self._parsed.mistake(node, error.reason) from None
        return lambda frame: constant

    def _quantifier(self, node: ast.expr, *, wanted: bool) -> Part:
        values = self.value(node)
        if isinstance(node, ast.GeneratorExp | ast.ListComp | ast.SetComp):
            clauses, test = self.loops[node], self.test(node.elt)
            return lambda frame: holds_for_some(clauses, test, wanted, frame) is wanted
        if isinstance(node, ast.List | ast.Tuple):
            return self._joined(node.elts, wanted)
        return lambda frame: some(members(values(frame), frame), is_true, wanted) is wanted

    def _joined(self, nodes: list[ast.expr], decides: bool) -> Part:
        """`any` of these tests if a true one `decides`, and else `all`."""
        tests = list(map(self.test, nodes))
        return lambda frame: some(tests, lambda test: test(frame), decides) is decides

    def _regex(self, node: ast.expr) -> Regex:
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
            raise self._parsed.mistake(node, "the regex of matches must be written out as a string")
        if "\b" in node.value:
            raise self._parsed.mistake(node, r"in matches, \b is a backspace here; write the regex as r'…'")
        try:
            return Regex(node.value)
        except ValueError as error:
            raise self._parsed.mistake(node, f"matches has an {error}") from None


def _located(part: Part, node: ast.expr) -> Part:
    """Every part costs a step, and marks an unknown that starts in it."""
    if isinstance(node, ast.Constant):
        return part

    def run(frame: Frame) -> Any:
        frame.left -= 1
        variables = frame.variables
        try:
            return part(frame)
        except UndecidedError as error:
            if error.node is None:
                error.node, error.variables = node, frame.variables
            frame.variables = variables
            raise

    return run


def _is_json(constant: Any) -> bool:
    if type(constant) is str:
        return not any("\ud800" <= char <= "\udfff" for char in constant)
    return constant is None or type(constant) in (bool, int) or (type(constant) is float and math.isfinite(constant))


def _is_boolean(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_is_boolean, node.values))
    return isinstance(node, ast.Compare) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))


def _key_of(holder: Part, key: str, frame: Frame) -> Any:
    value = holder(frame)
    return value[key] if type(value) is dict and key in value else item_at(value, key, frame)


def _members(values: Part, frame: Frame) -> Iterator[Any]:
    return members(values(frame), frame)


def _collected(node: ast.expr, items: Part) -> Part:
    return (lambda frame: as_set(frame, items(frame))) if isinstance(node, ast.Set | ast.SetComp) else items


def _first_deciding(parts: list[Part], decides: bool, frame: Frame) -> Any:
    for part in parts[:-1]:
        if is_true(value := part(frame)) is decides:
            return value
    return parts[-1](frame)
