"""The JSON report. Its shape is public, so it is written by hand and never dumped from a class."""

import json
from collections.abc import Sequence
from typing import Any

import orjson

from tracecheck.engine.stats import RunStats
from tracecheck.report.diagnostics import Log, Problem
from tracecheck.report.report import Finding, GateResult, Report

VERSION = 1
# What JSON leaves bare but a terminal or a CI log would act on: C1 controls, bidi overrides, and `##[`.
_ACTIVE = [chr(code) for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))]


def dump(document: Any, *, indent: bool = True) -> str:
    try:
        text = orjson.dumps(document, option=orjson.OPT_INDENT_2 if indent else None).decode()
    except orjson.JSONEncodeError:  # deep nesting, a huge integer or a lone surrogate
        text = json.dumps(document, indent=2 if indent else None, separators=None if indent else (",", ":"))
    for char in _ACTIVE[:1] if text.isascii() else _ACTIVE:  # many times faster than one regex
        text = text.replace(char, f"\\u{ord(char):04x}")
    return text.replace("##[", "\\u0023#[") + "\n"


def render(report: Report) -> str:
    return dump(
        {
            "version": VERSION,
            "verdict": report.verdict,
            "summary": {
                "files": report.files,
                "runs": report.runs,
                "failed_runs": report.failed_runs,
                "findings": report.total_findings,
                "known_findings": report.known_findings,
                "findings_capped": len(report.findings) < report.total_findings,
            },
            "rules": [
                {
                    "id": rule.id,
                    "rule": rule.rule,
                    "passed": rule.passed,
                    "failed": rule.failed,
                    "abstained": rule.abstained,
                    "skipped": rule.skipped,
                    "findings": rule.findings,
                }
                for rule in report.rules
            ],
            "findings": [finding_document(finding) for finding in report.findings],
            "gates": [_gate_document(result) for result in report.gates],
            "errors": problem_documents(report.errors),
            "warnings": problem_documents(report.warnings),
        }
    )


def render_stats(runs: Sequence[RunStats], log: Log) -> str:
    rows = [
        {
            "run": run.run,
            "file": run.file,
            "input_format": run.input_format,
            "model_calls": run.model_calls,
            "tool_calls": run.tool_calls,
            "failed_tool_calls": run.failed_tool_calls,
            "input_tokens": run.input_tokens,
            "output_tokens": run.output_tokens,
            "ended": run.ended,
            "tools": run.tools,
        }
        for run in runs
    ]
    errors, warnings = problem_documents(log.all_errors()), problem_documents(log.all_warnings())
    return dump({"version": VERSION, "runs": rows, "errors": errors, "warnings": warnings})


def finding_document(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.id,
        "rule": finding.rule,
        "verdict": finding.verdict,
        "severity": finding.severity,
        "blocking": finding.blocking,
        "file": finding.file,
        "line": finding.line,
        "pointer": finding.pointer,
        "exact_line": finding.exact_line,
        "run": finding.run,
        "message": finding.message,
        "advice": finding.advice,
        "detail": finding.detail,
        "related": [
            {"label": place.label, "line": place.line, "pointer": place.pointer, "exact_line": place.exact_line}
            for place in finding.related
        ],
    }


def _gate_document(result: GateResult) -> dict[str, Any]:
    return {
        "id": result.id,
        "gate": result.gate,
        "verdict": result.verdict,
        "score": result.score,
        "reason": result.reason,
        "evidence": result.evidence,
        "input_tokens": result.input_tokens,
        "output_tokens": result.output_tokens,
        "file": result.file,
        "line": result.line,
        "pointer": result.pointer,
        "run": result.run,
    }


def problem_documents(problems: Sequence[Problem]) -> list[dict[str, Any]]:
    return [{"file": problem.file, "line": problem.line, "message": problem.message} for problem in problems]
