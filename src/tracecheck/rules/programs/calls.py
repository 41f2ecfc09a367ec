"""Rules about what a program calls."""

import ast
import builtins
from collections import deque
from collections.abc import Iterable, Iterator

from tracecheck.rules.programs.options import ProgramRule, check_limit, name_set
from tracecheck.rules.programs.restricted import CALLABLE_BUILTINS

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_EXCEPTIONS = {
    name for name, value in vars(builtins).items() if isinstance(value, type) and issubclass(value, BaseException)
}
# Builtins that only compute. Those that reach files, input or other names (`open`, `eval`, `getattr`) are tools.
_PLAIN_BUILTINS = CALLABLE_BUILTINS.union(
    _EXCEPTIONS,
    ("aiter", "anext", "ascii", "bin", "bytearray", "bytes", "callable", "chr", "classmethod", "complex", "divmod"),
    ("filter", "format", "frozenset", "hasattr", "hash", "hex", "id", "issubclass", "iter", "map", "memoryview"),
    ("next", "object", "oct", "ord", "pow", "property", "repr", "slice", "staticmethod", "super", "type"),
)


def named_calls(tree: ast.AST) -> Iterator[ast.Name]:
    """The `f` of each `f(...)`, breadth-first. Method calls are left out."""
    return (call.func for call in _calls(tree) if isinstance(call.func, ast.Name))


def max_calls(limit: int) -> ProgramRule:
    """Make a program rule: at most `limit` calls are written, counting tools, builtins and methods.

    The count is static, so a call in a loop counts once. A negative limit raises ValueError.
    """
    check_limit(limit)

    def check_calls(tree: ast.Module) -> list[str]:
        count = sum(1 for _ in _calls(tree))
        return [f"Too many calls: {count} exceeds limit {limit}"] if count > limit else []

    return check_calls


def no_nested_calls(tree: ast.Module) -> list[str]:
    """A program rule: one error for each argument that is itself a call, as in `f(g())` but not `f([g()])`."""
    errors = []
    for call in _calls(tree):
        places = ["" for argument in call.args if isinstance(argument, ast.Call)]
        places += (" in keyword arg" for keyword in call.keywords if isinstance(keyword.value, ast.Call))
        errors += [
            f"Nested call{place} at line {call.lineno}: assign inner call to a variable first" for place in places
        ]
    return errors


def only_tools(names: Iterable[str]) -> ProgramRule:
    """Make a program rule: one error for each call by a bare name that is not in `names`.

    The program's own functions and classes are allowed too, and so are builtins that only compute, such as `len` but
    not `open` or `eval`. Method calls, such as `os.remove(path)`, are not looked at.
    """
    allowed = name_set(names) | _PLAIN_BUILTINS

    def check_tools(tree: ast.Module) -> list[str]:
        return [
            f"Tool not allowed: '{name.id}' at line {name.lineno}"
            for name in _calls_of_undefined_names(tree)
            if name.id not in allowed
        ]

    return check_tools


def _calls(tree: ast.AST) -> Iterator[ast.Call]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Call))


def _calls_of_undefined_names(tree: ast.Module) -> Iterator[ast.Name]:
    """A `def` or `class` counts within its own block. Elsewhere its name may still mean a tool."""
    waiting: deque[tuple[ast.AST, tuple[set[str], ...]]] = deque([(tree, ())])
    while waiting:
        node, blocks = waiting.popleft()
        called = node.func if isinstance(node, ast.Call) else None
        if isinstance(called, ast.Name) and not any(called.id in names for names in blocks):
            yield called
        for _, value in ast.iter_fields(node):
            children = value if isinstance(value, list) else [value]
            defined = {child.name for child in children if isinstance(child, _DEFINITIONS)}
            # A method is not called by its bare name.
            inner = (*blocks, defined) if defined and not isinstance(node, ast.ClassDef) else blocks
            waiting.extend((child, inner) for child in children if isinstance(child, ast.AST))
