"""SARIF 2.1.0, with every field that GitHub code scanning requires and within its limits."""

import gzip
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from tracecheck._version import __version__
from tracecheck.inputs.remote import WEB
from tracecheck.output.common.ci_entries import (
    ERROR_ID,
    NOTE_ID,
    CiEntry,
    Weight,
    errors_of,
    finding_entries,
    problem_entries,
)
from tracecheck.output.common.json_text import dump
from tracecheck.output.common.page import plain
from tracecheck.output.common.places import repository_path
from tracecheck.report.diagnostics import Problem
from tracecheck.report.report import CheckReport, RuleResult

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# GitHub accepts 25,000 results, but drops all beyond this many without a word.
MAX_RESULTS = 5000
MAX_GZIPPED_BYTES = 9_500_000
MAX_RELATED = 9
MAX_NAME = 255
MAX_DESCRIPTION = 1024

_LEVELS: dict[Weight, str] = {
    "error": "error",
    "blocking": "error",
    "warning": "warning",
    "abstain": "note",
    "note": "note",
}
_OWN_RULES = {
    ERROR_ID: ("error", "Something could not be checked, so findings may be missing."),
    NOTE_ID: ("note", "This report does not list every finding."),
}
# Brackets would form a link, and braces a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def render(report: CheckReport) -> str:
    errors, findings = problem_entries(errors_of(report), "error"), finding_entries(report.findings)
    del findings[max(MAX_RESULTS - len(errors) - 1, 0) :]
    while True:
        text = dump({"$schema": SCHEMA, "version": "2.1.0", "runs": [_run(report, errors, findings)]})
        if not findings or _fits(text.encode()):
            return text
        del findings[len(findings) // 2 :]


def _fits(content: bytes) -> bool:
    return len(content) <= MAX_GZIPPED_BYTES or len(gzip.compress(content, 1)) <= MAX_GZIPPED_BYTES


def _run(report: CheckReport, errors: list[CiEntry], findings: list[CiEntry]) -> dict[str, Any]:
    # GitHub makes no alert of a notification, so errors and a cut list are results too.
    entries = [*errors, *findings]
    if len(findings) < report.total_findings:
        cut = f"this report lists {len(findings):,} of {report.total_findings:,} findings"
        entries += problem_entries([Problem(cut)], "note")
    rules = {rule.id: _rule(rule) for rule in report.rules}
    for own_id, (level, description) in _OWN_RULES.items():
        if any(entry.id == own_id for entry in entries):
            rules.setdefault(own_id, _descriptor(own_id, own_id, level, [description]))
    indexes = {rule_id: index for index, rule_id in enumerate(rules)}
    notes = problem_entries(report.warnings, "note")
    return {
        "tool": {"driver": {"name": "tracecheck", "version": __version__, "rules": list(rules.values())}},
        "invocations": [
            {
                "executionSuccessful": report.exit_code != 2,
                "exitCode": report.exit_code,
                "toolExecutionNotifications": [_notification(entry) for entry in (*errors, *notes)],
            }
        ],
        "results": [_result(entry, indexes[entry.id]) for entry in entries],
    }


def _rule(rule: RuleResult) -> dict[str, Any]:
    paragraphs = [" ".join(part.split()) for part in rule.description.split("\n\n") if part.strip()]
    return _descriptor(rule.id, rule.rule, rule.severity, paragraphs or [f"A {rule.rule} rule."], rule.advice)


def _descriptor(
    rule_id: str, kind: str, level: str, paragraphs: list[str], advice: str | None = None
) -> dict[str, Any]:
    advised = [f"Advice: {' '.join(advice.splitlines())}"] if advice else []
    return {
        "id": plain(rule_id),
        "name": plain(kind)[:MAX_NAME],
        # GitHub titles an alert with this, and several rules may be of one kind.
        "shortDescription": {"text": _description(f"{rule_id}: {paragraphs[0]}")},
        "fullDescription": {"text": _description(" ".join(paragraphs))},
        "help": {"text": "\n\n".join(map(_text, (*advised, *paragraphs)))},
        "defaultConfiguration": {"level": level},
    }


def _result(entry: CiEntry, rule_index: int) -> dict[str, Any]:
    lines, related = [_text(entry.text)], []
    if finding := entry.finding:
        lines += map(_text, finding.detail)
        for number, place in enumerate(finding.related[:MAX_RELATED], 1):
            line, label = max(place.exact_line, 1), _text(place.label)
            # GitHub shows a related location only where the message links to it.
            path = repository_path(place.file) if place.file else entry.path
            lines.append(f"See [line {line}]({number}){f' of {_text(path)}' if place.file else ''}: {label}")
            related.append({"id": number, **_location(path, line), "message": {"text": label}})
        if len(finding.related) > MAX_RELATED:
            lines.append(f"… and {len(finding.related) - MAX_RELATED:,} more")
    return {
        "ruleId": plain(entry.id),
        "ruleIndex": rule_index,
        "level": _LEVELS[entry.weight],
        "message": {"text": "\n".join(lines)},
        "locations": [_location(entry.path, entry.line)],
        **({"relatedLocations": related} if related else {}),
        # `primaryLocationLineHash` is left to upload-sarif, which logs a warning for each value that is not its own.
        "partialFingerprints": {"tracecheck/v1": entry.fingerprint},
    }


def _notification(entry: CiEntry) -> dict[str, Any]:
    return {
        "level": "error" if entry.weight == "error" else "warning",
        "message": {"text": _text(entry.text)},
        "locations": [_location(entry.path, entry.line)],
    }


def _location(path: str, line: int) -> dict[str, Any]:
    """Columns are required but not known, so the region is the first character of the line."""
    if "://" in path:  # a local path has no doubled slash left
        uri = _as_uri(path)
    elif PurePath(path).is_absolute():
        uri = "file:///" + quote(path.lstrip("/"), safe="/:", errors="replace")
    else:
        uri = quote(path, errors="replace")
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _as_uri(url: str) -> str:
    """A web URL is escaped already. In any other, "%" and "#" are part of a file's name."""
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    safe = "/:@!$&'()*+,;=" + ("%#" if url.lower().startswith(WEB) else "")
    return f"{scheme}://{quote(host, safe + '[]', errors='replace')}{slash}{quote(path, safe, errors='replace')}"


def _text(text: str) -> str:
    return plain(text).translate(_ESCAPES)


def _description(text: str) -> str:
    """Cut before it is escaped, so that no escape is split."""
    if len(whole := _text(text)) <= MAX_DESCRIPTION:
        return whole
    text = text[:MAX_DESCRIPTION]
    while len(_text(text)) >= MAX_DESCRIPTION:
        text = text[:-16]
    return _text(text) + "…"
