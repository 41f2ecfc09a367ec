"""A function that a rule file names as "file.py:name"."""

import ast
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from functools import lru_cache
from hashlib import sha256
from types import ModuleType
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from tracecheck._util.text import did_you_mean
from tracecheck._util.truth import Unknown
from tracecheck.predicates.keys import LoadContext


class UserFunction:
    def __init__(self, reference: str, context: LoadContext) -> None:
        file, _, self.name = reference.rpartition(":")
        if not file or not self.name.isidentifier():
            raise ValueError(f'must have the form "file.py:name", not "{reference}"')
        context.permit_exec()
        self.source = context.read(file)
        self._path = str((context.folder / file).absolute())
        self._function: Callable[[Any], Any] | None = None
        if context.dry:
            names = _names_bound(self.source, file)
        else:
            names = vars(_import(self._path, self.source))
            self._function = names.get(self.name)
        if self.name not in names and "*" not in names:
            raise ValueError(f'{file} has no "{self.name}"{did_you_mean(self.name, names)}')
        if not context.dry and not callable(self._function):
            raise ValueError(f"{reference} is not a function")

    def __getstate__(self) -> tuple[str, str, str]:
        """It travels to a cluster as source text, since its module cannot be imported there."""
        return self.name, self._path, self.source

    def __setstate__(self, state: tuple[str, str, str]) -> None:
        self.name, self._path, self.source = state
        self._function = getattr(_import(self._path, self.source), self.name)

    def messages(self, argument: Any) -> list[Any] | Unknown:
        """What the function returns, as a list. If it raises, the reason is its text, not yet redacted."""
        assert self._function is not None
        try:
            with redirect_stdout(sys.stderr):  # a stray print must not land in a JSON report
                returned = self._function(argument)
                is_list = isinstance(returned, Iterable) and not isinstance(returned, str)
                messages = list(returned) if is_list else [] if returned is None else [returned]
        except (Exception, SystemExit) as error:
            return Unknown(f"{self.name} raised {type(error).__name__}: {error}")
        return messages


def _names_bound(source: str, file: str) -> dict[str, Any]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError as error:
        raise ValueError(f"{file}:{error.lineno}: {error.msg}") from None
    names = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    names += (node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef))
    names += (node.asname or node.name for node in nodes if isinstance(node, ast.alias))
    return dict.fromkeys(names)


@lru_cache(maxsize=64)
def _import(path: str, source: str) -> ModuleType:
    module = ModuleType(f"tracecheck_user_{sha256(path.encode(errors='replace')).hexdigest()[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise ValueError(f"importing {path} raised {type(error).__name__}: {error}") from None
    return module


def _load(value: Any, info: ValidationInfo) -> UserFunction:
    if not isinstance(value, str):
        raise ValueError('must be a string of the form "file.py:name"')
    assert isinstance(info.context, LoadContext)
    return UserFunction(value, info.context)


FunctionKey = Annotated[UserFunction, PlainValidator(_load, json_schema_input_type=str)]
