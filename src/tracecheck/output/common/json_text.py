"""JSON that is safe to print, for every document."""

import json
from collections.abc import Sequence
from typing import Any

import orjson

from tracecheck.report.commits import CommitRange
from tracecheck.report.diagnostics import Problem

# What JSON leaves bare but a terminal or a CI log would act on: C1 controls, bidi overrides, and `##[`.
_ACTIVE = [chr(code) for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))]


def dump(document: Any, *, indent: bool = True) -> str:
    try:
        text = orjson.dumps(document, option=orjson.OPT_INDENT_2 if indent else None).decode()
    except orjson.JSONEncodeError:  # deep nesting, a huge integer or a lone surrogate
        text = json.dumps(document, indent=2 if indent else None, separators=None if indent else (",", ":"))
    for char in _ACTIVE[:1] if text.isascii() else _ACTIVE:  # many times faster than one regex
        if char in text:
            text = text.replace(char, f"\\u{ord(char):04x}")
    return text.replace("##[", "\\u0023#[") + "\n"


def problem_documents(problems: Sequence[Problem]) -> list[dict[str, Any]]:
    return [{"file": problem.file, "line": problem.line, "message": problem.message} for problem in problems]


def commit_documents(commits: CommitRange | None) -> dict[str, Any]:
    """The key `commits`, which a report has only with `--commits`."""
    if commits is None:
        return {}
    return {
        "commits": [
            {"commit": one.id, "subject": one.subject, "merge": one.is_merge, "checkpoints": one.checkpoints}
            for one in commits.commits
        ]
    }
