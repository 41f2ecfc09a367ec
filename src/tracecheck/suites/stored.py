"""Opens a saved suite report, and refuses one that a comparison could not rest on."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tracecheck._util.text import Quoter, counted
from tracecheck.inputs.encoding import decode, wide_codec
from tracecheck.report.diagnostics import Problem
from tracecheck.suites.report import VERSION, SuiteReport

STDIN = "-"
_HOW_TO_SAVE = "`tracecheck suite run DIR --format json --output FILE` writes one"
_quote = Quoter().value


class UnusableReportError(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = problems


def shown_name(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def open_report(path: str) -> SuiteReport:
    name = shown_name(path)
    try:
        data = sys.stdin.buffer.read() if path == STDIN else Path(path).read_bytes()
    except OSError as error:
        reason = f"it is a folder; {_HOW_TO_SAVE}" if Path(path).is_dir() else error.strerror
        raise UnusableReportError(Problem(f"cannot read the report: {reason}", name)) from None
    report = _validate(_parse(data, name), name)
    if faults := [*_contradictions(report), *_gaps(report)]:
        raise UnusableReportError(*(Problem(fault, name) for fault in faults))
    return report


def _parse(data: bytes, name: str) -> Any:
    codec = wide_codec(data[:4])
    text = (data.decode(codec, "replace") if codec else decode(data)[0]).removeprefix("\ufeff")
    if not text.strip():
        raise UnusableReportError(Problem(f"this is empty, not a suite report; {_HOW_TO_SAVE}", name))
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if text.startswith("<<<<<<<", error.pos):
            message = "the report holds an unresolved merge conflict"
        elif text.lstrip().startswith("{") and error.msg != "Extra data":
            message = f"the report is damaged or cut short: invalid JSON at column {error.colno}"
        else:
            message = f"this is not a suite report, which is one JSON object; {_HOW_TO_SAVE}"
        raise UnusableReportError(Problem(message, name, error.lineno)) from None
    except (RecursionError, ValueError):
        raise UnusableReportError(Problem("the report is damaged: a value is too deep or too long", name)) from None


def _validate(document: Any, name: str) -> SuiteReport:
    if not isinstance(document, dict) or not document.keys() & {"suite", "items"}:
        raise UnusableReportError(Problem(f"this is not a suite report; {_HOW_TO_SAVE}", name))
    version = document.get("version")
    if type(version) is int and version > VERSION:
        message = f"the report has version {version}, and this release reads up to {VERSION}; upgrade tracecheck"
        raise UnusableReportError(Problem(message, name))
    if type(version) is not int or version < 1:
        raise UnusableReportError(Problem(f"this is not a suite report: no valid `version`; {_HOW_TO_SAVE}", name))
    try:
        return SuiteReport.model_validate(document)
    except ValidationError as error:
        first, *others = error.errors()
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).lstrip(".")
        reason = {"missing": "it is missing", "model_type": "it should be an object"}.get(first["type"], first["msg"])
        more = f" (and {counted(len(others), 'more fault')})" if others else ""
        message = f"the report is damaged at `{field}`: {reason.replace('Input', 'it', 1)}{more}"
        raise UnusableReportError(Problem(message, name)) from None


def _contradictions(report: SuiteReport) -> Iterator[str]:
    for item_id, count in Counter(item.id for item in report.items).items():
        if count > 1:
            yield f"the report is inconsistent: it has {count} items with the id {_quote(item_id)}"
    for item in report.items:
        if item.passed > item.samples:
            samples = counted(item.samples, "sample")
            yield f"the report is inconsistent: item {_quote(item.id)} passed {item.passed:,} of {samples}"
        if len({part.part for part in item.fingerprint.parts}) < len(item.fingerprint.parts):
            yield f"the report is inconsistent: the fingerprint of item {_quote(item.id)} has a part twice"


def _gaps(report: SuiteReport) -> Iterator[str]:
    """A run that did not finish says nothing about the agent, for better or worse."""
    if report.errors:
        first = report.errors[0]
        cause = Quoter().text(str(Problem(first.message, first.file, first.line)), 400)
        yield f"its run had {counted(len(report.errors), 'error')}, so it cannot be compared; the first: {cause}"
    elif report.verdict == "error":
        yield "its run ended in an error, so it cannot be compared"
    else:
        for item in report.items:
            if item.crashed or not item.samples:
                lack = counted(item.crashed, "crashed sample") if item.crashed else "no sample"
                yield f"item {_quote(item.id)} has {lack}, so the report cannot be compared"
