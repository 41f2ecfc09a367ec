"""The values that `same` compares."""

from collections.abc import Sequence
from typing import Any

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck._util.text import Quoter
from tracecheck._util.truth import Unknown
from tracecheck._util.values import canonical
from tracecheck.actions.arguments import unreadable
from tracecheck.trace.events import Call, Result
from tracecheck.trace.outcome import NO_OUTPUT
from tracecheck.trace.outputs import CUT_OFF, is_cut_off, with_fields
from tracecheck.trace.run import RunState

Key = tuple[str, ...]


def values_of(fields: Sequence[FieldPath], call: Call) -> list[Any] | Unknown:
    """MISSING stands for a field that the arguments lack."""
    if fields and (doubt := unreadable(call.args)) is not None:
        return doubt
    values = [field.get(call.args) for field in fields]
    return [field.get(call.exact_args) for field in fields] if float in map(type, values) else values


def with_returned(fields: Sequence[FieldPath], values: list[Any], result: Result, run: RunState) -> list[Any] | Unknown:
    """A field that is missing or null is looked for in the output: a new booking's id is only there."""
    lacking = [field for field, value in zip(fields, values, strict=False) if value is MISSING or value is None]
    if not lacking:
        return values
    if result.output is None and ("tool_outputs" in run.gaps or isinstance(result.ok, Unknown)):
        return NO_OUTPUT
    output = with_fields(result.output, lacking)
    if output is None and is_cut_off(result.output):
        return CUT_OFF
    found = list(values)
    for position, field in enumerate(fields):
        if field in lacking and (returned := field.get(output)) is not MISSING:
            if may_be_rounded(returned):
                return Unknown(f"the {field} in its output is too long a number to be read exactly")
            found[position] = returned
    return found


def may_be_rounded(value: Any) -> bool:
    """The parser reads an integer of over 64 bits as a float."""
    return type(value) is float and abs(value) >= 2**63


def key_of(fields: Sequence[FieldPath], values: list[Any] | Unknown) -> Key | Unknown:
    if isinstance(values, Unknown):
        return values
    lacking = next((field for field, value in zip(fields, values, strict=True) if value is MISSING), None)
    return tuple(map(canonical, values)) if lacking is None else Unknown(f"it has no {lacking}")


def described(fields: Sequence[FieldPath], call: Call, quote: Quoter) -> str:
    values = ((field, field.get(call.args)) for field in fields)
    return ", ".join(
        f"no {field}" if value is MISSING else f"{field} = {quote.value(value)}" for field, value in values
    )
