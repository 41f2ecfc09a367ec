"""Validates one table, and rewords pydantic's errors for the person who wrote it."""

from types import UnionType
from typing import Annotated, Any, ForwardRef, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tracecheck._util.text import did_you_mean, shorten
from tracecheck._util.values import compact
from tracecheck.config.toml_file import KeyPath, TomlFile
from tracecheck.report.diagnostics import Problem

M = TypeVar("M", bound=BaseModel)
_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "a table",
    "float_type": "a number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "a table",
    "string_type": "a string",
}


def validate(
    model: type[M], table: Any, file: TomlFile, path: KeyPath, label: str, problems: list[Problem], context: Any = None
) -> M | None:
    """The model, or None once its mistakes are added to `problems`. `label` names the table in them."""
    try:
        return model.model_validate(table, context=context)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    # A misspelt key is one mistake, though it is both unknown and missing.
    hints = {(error["loc"][:-1], _hint(model, error)) for error in errors if error["type"] == "extra_forbidden"}
    for error in errors:
        location = error["loc"]
        if error["type"] == "missing" and (location[:-1], f'; did you mean "{location[-1]}"?') in hints:
            continue
        message = _reword(model, error, _written(location, table))
        cause = error.get("ctx", {}).get("error")
        problems.append(problem_at(file, (*path, *location), f"{label}: {message}" if label else message, cause))
    return None


def problem_at(file: TomlFile, path: KeyPath, message: str, cause: object) -> Problem:
    """A mistake in an expression of several lines stands on its own line."""
    problem, within = file.problem(path, message), getattr(cause, "line", None)
    if within is None or problem.line is None:
        return problem
    opening = file.text.split("\n")[problem.line - 1].partition("=")[2].strip()
    is_block = opening.startswith(('"""', "'''"))
    return Problem(message, file.name, problem.line + (within + (len(opening) == 3) if is_block else 0))


def _written(location: KeyPath, table: Any) -> KeyPath:
    """The location without the steps that a shorthand, such as `before = "x"`, stands for."""
    written: list[str | int] = []
    for part in location:
        if isinstance(table, dict) and isinstance(part, int):
            continue
        if isinstance(table, dict):
            table = table.get(part, {})
        elif isinstance(table, list) and isinstance(part, int):
            table = table[part]
        else:
            break
        written.append(part)
    return tuple(written)


def _reword(model: type[BaseModel], error: ErrorDetails, location: KeyPath) -> str:
    kind, context = error["type"], error.get("ctx", {})
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).removeprefix(".")
    given = shorten(compact(error["input"]), 80)
    if kind == "extra_forbidden":
        keys = ", ".join(_keys_at(model, error["loc"][:-1]))
        return f'unknown key "{key}"{_hint(model, error) or f"; the keys here are {keys}"}'
    if kind == "missing":
        return f'the key "{key}" is missing'
    if kind == "value_error":
        cause = str(context["error"])
    elif kind == "literal_error":
        choices = str(context["expected"]).replace("'", '"')
        cause = f"must be {choices}, not {given}{did_you_mean(str(error['input']), choices.split(chr(34))[1::2])}"
    elif kind in _EXPECTED:
        cause = f"must be {_EXPECTED[kind]}, not {given}"
    elif kind in ("too_short", "string_too_short"):
        cause = "must not be empty"
    else:
        cause = f"{error['msg'].replace('Input should', 'must')}, not {given}"
    return f"{key}: {cause}" if key else cause


def _hint(model: type[BaseModel], error: ErrorDetails) -> str:
    return did_you_mean(str(error["loc"][-1]), _keys_at(model, error["loc"][:-1]))


def _keys_at(model: type[BaseModel], location: KeyPath) -> list[str]:
    table: Any = model
    for part in location:
        fields = getattr(table, "model_fields", None)
        if fields is None:
            table = _bare(get_args(table)[-1])
        else:
            inner = _bare(next(field for name, field in fields.items() if (field.alias or name) == part).annotation)
            table = table if isinstance(inner, ForwardRef) else inner  # only a table that nests in itself has one
    return [field.alias or name for name, field in table.model_fields.items()]


def _bare(annotation: Any) -> Any:
    """The type without its validators, and without `| None`."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return annotation
