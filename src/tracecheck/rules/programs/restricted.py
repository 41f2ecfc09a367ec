"""The core checks of the restricted dialect."""

import ast
from collections import deque
from collections.abc import Iterator


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ALLOWED_NODES = _words(
    """Module Expr Assign AugAssign AnnAssign For If With withitem
    Call keyword Name Attribute Subscript Slice Starred Constant JoinedStr FormattedValue List Tuple Set Dict
    ListComp SetComp DictComp comprehension IfExp Compare BoolOp BinOp UnaryOp Lambda arguments arg
    Add Sub Mult Div FloorDiv Mod UAdd USub Not And Or Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn Load Store Del"""
)
FORBIDDEN_NAMES = _words(
    """__import__ __builtins__ __build_class__ open input breakpoint exit quit globals locals vars dir getattr
    setattr delattr hasattr type super classmethod staticmethod property memoryview bytearray bytes map filter reduce
    os sys pathlib subprocess shutil eval exec compile"""
)
CALLABLE_BUILTINS = _words(
    """len sorted reversed enumerate zip range min max sum any all abs round str int float bool list dict set
    tuple isinstance print sort_by"""
)


def restricted_errors(tree: ast.Module, kit: frozenset[str]) -> list[str]:
    """Grouped by check, and breadth-first within each."""
    nodes = list(_with_lines(tree))
    known = kit | CALLABLE_BUILTINS | FORBIDDEN_NAMES  # a forbidden name has an error of its own
    sort_keys = {node.value for node, _ in nodes if isinstance(node, ast.keyword) and node.arg == "key"}
    errors = [
        f"Forbidden AST node: {type(node).__name__} at line {line}"
        for node, line in nodes
        if type(node).__name__ not in ALLOWED_NODES and not isinstance(node, ast.alias)  # its import is reported
    ]
    errors += (
        f"Forbidden name: '{node.id}' at line {line}"
        for node, line in nodes
        if isinstance(node, ast.Name) and node.id in FORBIDDEN_NAMES
    )
    errors += (
        f"Unknown function: '{node.func.id}' at line {line} (not in kit or builtins)"
        for node, line in nodes
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id not in known
    )
    errors += (
        f"For-loop at line {line} must iterate over a function call or variable"
        for node, line in nodes
        if isinstance(node, ast.For) and not isinstance(node.iter, ast.Call | ast.Name)
    )
    errors += (
        f"Lambda at line {line} is only allowed as key= argument (e.g., key=lambda x: x['field'])"
        for node, line in nodes
        if isinstance(node, ast.Lambda) and node not in sort_keys
    )
    errors += (
        f"String containing '__' at line {line}: dunder access via string is forbidden"
        for node, line in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "__" in node.value
    )
    errors += (
        f"Forbidden attribute: '{node.attr}' at line {node.end_lineno}"
        for node, _ in nodes
        if isinstance(node, ast.Attribute) and node.attr.startswith("__") and node.attr.endswith("__")
    )
    return errors


def _with_lines(tree: ast.Module) -> Iterator[tuple[ast.AST, int]]:
    """Like `ast.walk`. A node that has no line, such as an operator, borrows its parent's."""
    waiting: deque[tuple[ast.AST, int]] = deque([(tree, 1)])
    while waiting:
        node, line = waiting.popleft()
        yield node, line
        waiting.extend((child, getattr(child, "lineno", line)) for child in ast.iter_child_nodes(node))
