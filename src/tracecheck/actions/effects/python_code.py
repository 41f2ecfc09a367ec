"""Walks Python's statements in order, to learn which value each name has where a file is opened. Nothing is run."""

import ast
import warnings
from collections.abc import Iterable, Sequence

from tracecheck.actions.action import Action
from tracecheck.actions.effects.lines import may_expand
from tracecheck.actions.effects.python_files import Content, DottedName, PythonFiles, Value, bounded
from tracecheck.actions.effects.site import Site, is_exact
from tracecheck.actions.shell.syntax import Word

_LONGEST_CODE = 200_000
_MOST_STEPS = 100_000
_MOST_ROUNDS = 64
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def actions_in(site: Site, code: Word, argv: list[Word]) -> list[Action] | None:
    """None if the code cannot be read."""
    if len(code.text) > _LONGEST_CODE:
        return None
    walker = _Walker(PythonFiles(site, tuple(word.text if is_exact(word) else None for word in argv)), code.literal)
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(code.text)
        walker.walk_module(module)
    except (SyntaxError, ValueError, RecursionError, MemoryError, _TooLongError):
        return None
    return walker.files.actions()


class _TooLongError(Exception):
    pass


class _Walker:
    def __init__(self, files: PythonFiles, is_literal: bool) -> None:
        self.files = files
        self._is_literal = is_literal
        self._names: dict[str, Value] = {}
        self._functions: dict[str, _Function] = {}
        self._uncalled: dict[_Function, None] = {}
        self._calling: list[_Function] = []
        self._steps = 0

    def walk_module(self, module: ast.Module) -> None:
        self._walk(module.body)
        while self._uncalled:  # a method or a callback, say
            self._enter(next(iter(self._uncalled)), [], {})

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise _TooLongError

    def _walk(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self._spend(1)
            match node:
                case ast.expr():
                    self._value(node)
                case ast.Assign(targets, value):
                    found = self._value(value)
                    for target in targets:
                        self._bind(target, found)
                case ast.AnnAssign(target, _, ast.expr() as value) | ast.withitem(value, ast.expr() as target):
                    self._bind(target, self._value(value))
                case ast.AugAssign(target, operator, value):
                    self._bind(target, self._combined(self._value(target), operator, self._value(value)))
                case ast.Import(aliases):
                    self._names |= {one.asname: DottedName(one.name) for one in aliases if one.asname}
                case ast.ImportFrom(module, aliases):
                    self._names |= {one.asname or one.name: DottedName(f"{module}.{one.name}") for one in aliases}
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._functions[node.name], self._uncalled[node] = node, None
                case ast.For(target, items, body, otherwise):
                    self._loop(target, self._value(items), body + otherwise)
                case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
                    self._value(test)
                    self._perhaps(body)
                    self._perhaps(otherwise)
                case ast.ExceptHandler(body=body) | ast.match_case(body=body):
                    self._perhaps(body)
                case _:
                    self._walk(ast.iter_child_nodes(node))

    def _perhaps(self, body: Iterable[ast.AST]) -> None:
        """Afterwards, a name that had another value may have either."""
        before = dict(self._names)
        self._spend(len(before) // 16)
        self._walk(body)
        for name, old in before.items():
            new = self._names[name]
            if new is not old and not (isinstance(new, Content) and isinstance(old, Content) and new.path == old.path):
                self._names[name] = None

    def _loop(self, target: ast.expr, items: Value, body: Sequence[ast.AST]) -> None:
        if isinstance(items, tuple) and 0 < len(items) <= _MOST_ROUNDS:
            for item in items:
                self._bind(target, item)
                self._walk(body)
        else:
            self._bind(target, None)
            self._perhaps(body)

    def _bind(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._names[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                values = value if isinstance(value, tuple) and len(value) == len(parts) else [None] * len(parts)
                for part, one in zip(parts, values, strict=True):
                    self._bind(part, one)
            case ast.Subscript(whole) | ast.Starred(whole):
                self._bind(whole, None)

    def _value(self, node: ast.expr) -> Value:
        self._spend(1)
        match node:
            case ast.Constant(str(text)):
                return text if self._is_literal or not may_expand(text) else None
            case ast.Name(name):
                return self._names.get(name, DottedName(name))
            case ast.Attribute(owner, name):
                return self.files.attribute(self._value(owner), name)
            case ast.Tuple(items) | ast.List(items):
                values = tuple(map(self._value, items))
                return None if any(isinstance(item, ast.Starred) for item in items) else values
            case ast.Subscript(whole, ast.Constant(int(index))):
                found = self._value(whole)
                return found[index] if isinstance(found, tuple) and index < len(found) else None
            case ast.Subscript(whole, ast.Slice(ast.Constant(int(start)), None, None)):
                found = self._value(whole)
                return found[start:] if isinstance(found, tuple) and len(found) <= _MOST_ROUNDS else None
            case ast.BinOp(left, operator, right):
                return self._combined(self._value(left), operator, self._value(right))
            case ast.JoinedStr(parts):
                return bounded([self.files.text(self._value(part)) for part in parts])
            case ast.FormattedValue(inner, -1, None):
                return self._value(inner)
            case ast.NamedExpr(target, inner):
                self._bind(target, found := self._value(inner))
                return found
            case ast.Call():
                return self._call(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._comprehend(node, node.generators)
            case _:
                self._walk(ast.iter_child_nodes(node))
        return None

    def _comprehend(self, node: ast.expr, generators: list[ast.comprehension]) -> None:
        outer, first = dict(self._names), generators[0]
        self._spend(len(outer) // 16)
        for later in generators[1:]:
            self._bind(later.target, None)
        rest = [part for part in ast.iter_child_nodes(node) if part is not first]
        self._loop(first.target, self._value(first.iter), [*first.ifs, *rest])
        self._names = outer

    def _combined(self, left: Value, operator: ast.operator, right: Value) -> Value:
        if isinstance(operator, ast.Div):
            return self.files.path_of([left, right])
        return self.files.concatenated(left, right) if isinstance(operator, ast.Add) else None

    def _call(self, call: ast.Call) -> Value:
        function = call.func
        owner = self._value(function.value if isinstance(function, ast.Attribute) else function)
        arguments = [self._value(argument) for argument in call.args]
        keywords = {keyword.arg or "": self._value(keyword.value) for keyword in call.keywords}
        if isinstance(function, ast.Name) and function.id in self._functions:
            self._enter(self._functions[function.id], arguments, keywords)
            return None
        if not isinstance(function, ast.Attribute):
            return self.files.call(owner.name, arguments, keywords) if isinstance(owner, DottedName) else None
        if isinstance(owner, DottedName) and not function.attr.startswith("write_"):
            return self.files.call(f"{owner.name}.{function.attr}", arguments, keywords)
        if isinstance(owner, tuple):  # a list may have been changed
            self._bind(function.value, None)
        return self.files.method(owner, function.attr, arguments, keywords)

    def _enter(self, function: _Function, arguments: list[Value], keywords: dict[str, Value]) -> None:
        self._uncalled.pop(function, None)
        if function in self._calling:
            return
        self._spend(len(self._names) // 16)
        positional = [one.arg for one in function.args.posonlyargs + function.args.args]
        others = [one.arg for one in (*function.args.kwonlyargs, function.args.vararg) if one]
        outer = self._names
        self._names = outer | dict.fromkeys(positional + others) | dict(zip(positional, arguments, strict=False))
        self._names |= keywords
        self._calling.append(function)
        self._walk(function.body)
        self._calling.pop()
        shared = [name for one in function.body if isinstance(one, ast.Global | ast.Nonlocal) for name in one.names]
        self._names = outer | dict.fromkeys(shared)
