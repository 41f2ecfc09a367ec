"""The checks as a library call."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from tracecheck.rules.programs.calls import named_calls
from tracecheck.rules.programs.options import Dialect, ProgramRule, name_set
from tracecheck.rules.programs.parse import ParseError, parse, read_program
from tracecheck.rules.programs.restricted import restricted_errors


@dataclass(frozen=True, slots=True, kw_only=True)
class ProgramResult:
    """What `validate_program` found. It is true if the program is valid.

    Attributes:
        errors: The dialect's errors, then each rule's. Line numbers count from the top of the text that was given.
        calls: The name in each call by a bare name, with repeats and refused ones, outermost first.
        variables: The bare names that plain `=` statements assign, with repeats.
        source: The code that was checked, without Markdown fences and prose. Empty if it does not parse.
    """

    errors: list[str]
    calls: list[str]
    variables: list[str]
    source: str

    @property
    def valid(self) -> bool:
        """Whether there is no error."""
        return not self.errors

    def __bool__(self) -> bool:
        return self.valid


def validate_program(
    source: str, *, kit: Iterable[str] = (), rules: Iterable[ProgramRule] = (), dialect: Dialect = "restricted"
) -> ProgramResult:
    """Check a Python program without running it. This is a linter, not a sandbox.

    A program that cannot be parsed, is nested too deeply or has over 100,000 characters gives one `Parse error`, and
    no rule is applied.

    Args:
        source: The program, or a Markdown text with the program in fenced blocks.
        kit: The functions that a restricted program may call besides the plain builtins, normally the agent's tools.
        rules: Functions `(ast.Module) -> list[str]`, such as `no_loops` or `max_calls(10)`. They run last, each on
            its own tree, and can only add errors. An exception in one is passed on to the caller.
        dialect: `"restricted"` refuses imports, definitions, `while`, `try`, dunder access, names such as `open` and
            `eval`, and calls outside the kit. `"python"` only has to parse.
    """
    if not isinstance(source, str):
        raise TypeError(f"source must be a string, not {type(source).__name__}")
    if dialect not in get_args(Dialect):
        raise ValueError(f'dialect must be "python" or "restricted", not {dialect!r}')
    names = name_set(kit)
    try:
        code, tree = read_program(source)
    except ParseError as error:
        return ProgramResult(errors=[str(error)], calls=[], variables=[], source="")
    errors = restricted_errors(tree, names) if dialect == "restricted" else []
    for rule in rules:
        errors += _apply(rule, code)
    targets = (target for node in ast.walk(tree) if isinstance(node, ast.Assign) for target in node.targets)
    return ProgramResult(
        errors=errors,
        calls=[name.id for name in named_calls(tree)],
        variables=[target.id for target in targets if isinstance(target, ast.Name)],
        source=code,
    )


def _apply(rule: ProgramRule, code: str) -> list[str]:
    name = getattr(rule, "__name__", type(rule).__name__)
    try:
        returned: object = rule(parse(code))  # parsing again is faster than `deepcopy`, which also recurses
        if isinstance(returned, Iterable) and not isinstance(returned, str):
            errors = list(returned)
        else:
            errors = [] if returned is None else [returned]
    except (RecursionError, ParseError):
        return [f"The program is nested too deeply for the rule {name}"]
    for error in errors:
        if not isinstance(error, str):
            raise TypeError(f"the rule {name} must return a list of strings, but gave {type(error).__name__}")
    return errors
