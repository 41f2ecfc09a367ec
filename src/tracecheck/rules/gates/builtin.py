"""The gates that need no process and no model."""

import json
from collections.abc import Callable
from typing import Any, NoReturn

from tracecheck._util.text import Quoter
from tracecheck._util.truth import Unknown
from tracecheck._util.values import repair
from tracecheck.predicates.json_schema import JsonSchema
from tracecheck.rules.gates.base import Outcome

PASS = Outcome("pass")


def _non_empty(text: str) -> Outcome:
    return PASS if text.strip() else Outcome("fail", "the text is empty")


def _json_valid(text: str) -> Outcome:
    return _parse(text)[0]


BUILT_IN: dict[str, Callable[[str], Outcome]] = {"non-empty": _non_empty, "json-valid": _json_valid}


def against_schema(text: str, schema: JsonSchema, quote: Quoter) -> Outcome:
    parsed, value = _parse(text)
    problem = schema.problem(value, quote) if parsed is PASS else None
    if problem is None:
        return parsed
    if isinstance(problem, Unknown):
        return Outcome("abstain", problem.reason)
    return Outcome("fail", "candidate does not match the schema" if quote.holds_secret(text) else problem)


def _parse(text: str) -> tuple[Outcome, Any]:
    try:
        return PASS, repair(json.loads(text.strip(), parse_constant=_refuse), text)
    except ValueError:
        return Outcome("fail", "candidate is not valid JSON"), None
    except RecursionError:
        return Outcome("abstain", "candidate is nested too deeply to read"), None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
