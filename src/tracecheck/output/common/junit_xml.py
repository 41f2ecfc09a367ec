"""Writes test cases as the JUnit XML that both GitLab and Jenkins read. Whatever is added stays text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tracecheck.output.common.page import plain
from tracecheck.report.diagnostics import Problem

# GitLab takes no file of 30 MB or more.
MAX_BYTES = 29_000_000
# In a case's output, `[[ATTACHMENT|path]]` makes CI publish that file.
_DIRECTIVE = re.compile(r"\[(?=\[\w+\|)")

Outcome = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    outcome: Outcome = "passed"
    message: str = ""
    lines: Sequence[str] = ()


Suite = tuple[str, Sequence[Case]]


def problem_suites(errors: Sequence[Problem], notes: Sequence[Problem]) -> list[Suite]:
    """The check's own errors, one case a file, and one passing case for its warnings."""
    by_file: dict[str | None, list[Problem]] = {}
    for error in errors:
        by_file.setdefault(error.file, []).append(error)
    cases = [
        Case(f"errors in {file}" if file else "errors", "error", str(found[0]), [str(error) for error in found])
        for file, found in by_file.items()
    ]
    if notes:
        cases.append(Case("notes", lines=[str(note) for note in notes]))
    return [("tracecheck", cases)] if cases else []


def document(suites: Sequence[Suite]) -> str:
    """There are no times, so that equal reports are equal files."""
    root = Element("testsuites", {"name": "tracecheck", **_counts([case for _, cases in suites for case in cases])})
    taken: Counter[str] = Counter()
    for title, cases in suites:
        skipped = str(sum(case.outcome == "skipped" for case in cases))
        classname = _text(title)
        suite = SubElement(root, "testsuite", {"name": classname, **_counts(cases), "skipped": skipped})
        for case in cases:
            # GitLab keeps only the first case of a name, and would hide a failure behind a pass.
            name = _text(case.name)
            taken[name] += 1
            unique = name if taken[name] == 1 else f"{name} ({taken[name]})"
            _add_outcome(SubElement(suite, "testcase", classname=classname, name=unique), case)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def fits(xml: str) -> bool:
    return len(xml.encode()) <= MAX_BYTES


def _add_outcome(element: Element, case: Case) -> None:
    text = "\n".join(map(_text, case.lines))
    if case.outcome in ("failure", "error"):
        # Jenkins shows the message, and GitLab the text.
        SubElement(element, case.outcome, message=_text(case.message)).text = text or _text(case.message)
        return
    if case.outcome == "skipped":
        SubElement(element, "skipped", message=_text(case.message)).text = _text(case.message)
    if text:
        SubElement(element, "system-out").text = text


def _counts(cases: Sequence[Case]) -> dict[str, str]:
    outcomes = Counter(case.outcome for case in cases)
    return {"tests": str(len(cases)), "failures": str(outcomes["failure"]), "errors": str(outcomes["error"])}


def _text(text: str) -> str:
    return _DIRECTIVE.sub("[ ", plain(text))
