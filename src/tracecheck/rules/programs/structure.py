"""Rules about a program's blocks."""

import ast

from tracecheck.rules.programs.options import ProgramRule, check_limit

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_NESTING = (*_LOOPS, ast.If, ast.With, ast.AsyncWith, ast.Try, ast.TryStar)


def no_loops(tree: ast.Module) -> list[str]:
    """A program rule: one error for each `for`, `async for` or `while` statement. Comprehensions are allowed."""
    return [
        f"{'While' if isinstance(node, ast.While) else 'For'}-loop forbidden (line {node.lineno})"
        for node in ast.walk(tree)
        if isinstance(node, _LOOPS)
    ]


def max_depth(limit: int) -> ProgramRule:
    """Make a program rule: `if`, `for`, `while`, `with` and `try` blocks nest at most `limit` deep.

    A top-level block has depth 1, and `elif` and `else` add nothing. Each outermost block that is too deep is one
    error. A negative limit raises ValueError.
    """
    check_limit(limit)

    def check_depth(tree: ast.Module) -> list[str]:
        errors = []
        waiting: list[tuple[ast.AST, int]] = [(tree, 0)]
        while waiting:
            node, depth = waiting.pop()
            if depth > limit and isinstance(node, _NESTING):
                errors.append(f"Nesting depth {depth} exceeds limit {limit} (line {node.lineno})")
                continue
            children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
            waiting += ((child, depth + _nests(child, node)) for child in reversed(children))
        return errors

    return check_depth


def _nests(node: ast.AST, parent: ast.AST) -> bool:
    if isinstance(node, ast.If) and isinstance(parent, ast.If) and parent.orelse == [node]:
        return node.col_offset != parent.col_offset  # only its column tells `elif` from `else:` and `if`
    return isinstance(node, _NESTING)
