"""Opens and saves the file of `--baseline` and `--write-baseline`."""

import json
from pathlib import Path

from msgspec.structs import replace

from tracecheck._util.files import write_atomically
from tracecheck.config.toml_file import RuleFileError, read_text
from tracecheck.report.baseline import Known, parse_baseline, render_baseline
from tracecheck.report.diagnostics import Problem
from tracecheck.report.report import CheckReport


def read(path: str) -> Known:
    text, _ = read_text(Path(path), path, limit=1 << 30)
    try:
        return parse_baseline(text)
    except json.JSONDecodeError as error:
        raise RuleFileError([Problem(f"not valid JSON: {error.msg}", path, error.lineno)]) from None
    except (ValueError, RecursionError) as error:
        raise RuleFileError([Problem(str(error), path)]) from None


def write(report: CheckReport, path: str) -> CheckReport:
    problem = "not written, since the check was not complete"
    if not report.errors:
        try:
            write_atomically(path, render_baseline(report.known))
            return report
        except OSError as error:
            problem = f"cannot write the baseline: {error.strerror}"
    return replace(report, errors=[*report.errors, Problem(problem, path)])
