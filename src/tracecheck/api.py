"""The Python API. Import these names from `tracecheck`."""

import json
import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from types import SimpleNamespace
from typing import Any, Literal
from uuid import UUID

from tracecheck._util.text import did_you_mean
from tracecheck._util.values import parse_json
from tracecheck.config.load import LoadOptions, load_file, load_text
from tracecheck.engine import check as engine
from tracecheck.engine.live import LiveCheck
from tracecheck.engine.options import CheckOptions
from tracecheck.formats.registry import FORMATS
from tracecheck.inputs.sources import Source
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.report import report as internal
from tracecheck.report.report import Finding
from tracecheck.rules.ruleset import RuleSet

StrPath = str | os.PathLike[str]


class Rules:
    """A compiled rule file, from `load_rules` or `parse_rules`. It can be used for any number of checks."""

    __slots__ = ("_allow_exec", "_rule_set")

    def __init__(self, rule_set: RuleSet, allow_exec: bool) -> None:
        self._rule_set = rule_set
        self._allow_exec = allow_exec


class Report:
    """The result of a check. `str(report)` is the table that the command prints."""

    __slots__ = ("_report",)

    def __init__(self, report: internal.Report) -> None:
        self._report = report

    @property
    def ok(self) -> bool:
        """True if everything was read and no finding blocks."""
        return self._report.exit_code == 0

    @property
    def findings(self) -> list[Finding]:
        return list(self._report.findings)

    @property
    def errors(self) -> list[str]:
        """What could not be read."""
        return [str(error) for error in self._report.errors]

    @property
    def warnings(self) -> list[str]:
        return [str(warning) for warning in self._report.warnings]

    def assert_ok(self) -> None:
        """Raise AssertionError, with the table as its message, unless `ok`."""
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(f"tracecheck\n\n{self}")

    def __bool__(self) -> bool:
        """As `ok`, so that `assert report` cannot pass by accident."""
        return self.ok

    def __str__(self) -> str:
        from tracecheck.output.check import table
        from tracecheck.output.common.page import Look

        return table.render(self._report, Look())

    def __repr__(self) -> str:
        return f"<Report {self._report.verdict}: {self._report.total_findings} findings>"


def load_rules(path: StrPath, *, allow_exec: bool = False) -> Rules:
    """Load a rule file. Raises RuleFileError, which lists every mistake."""
    return Rules(load_file(path, LoadOptions(allow_exec=allow_exec)), allow_exec)


def parse_rules(text: str, *, allow_exec: bool = False) -> Rules:
    """Load rules from TOML text. The files that it names are relative to the working directory."""
    return Rules(load_text(text, LoadOptions(allow_exec=allow_exec)), allow_exec)


def check(
    rules: Rules | StrPath,
    *traces: StrPath,
    input_format: str | None = None,
    fail_on: Literal["error", "warning"] = "error",
) -> Report:
    """Check files, folders or globs. What cannot be read is in the report's `errors`, and is not raised."""
    paths = [os.fspath(trace) for trace in traces]
    return Report(engine.check(_loaded(rules)._rule_set, paths, _options(input_format, fail_on)))


def check_messages(
    rules: Rules | StrPath,
    messages: Iterable[Any] | Mapping[str, Any],
    *,
    input_format: str | None = None,
    fail_on: Literal["error", "warning"] = "error",
) -> Report:
    """Check messages or events in memory, as dicts or an SDK's pydantic models. A finding's line is a position."""
    if isinstance(messages, str | bytes):
        raise TypeError("messages must be a list of messages; for a file, use check()")
    records = [messages] if isinstance(messages, Mapping) else messages
    source = Source("<messages>", data="".join(_as_json(record) + "\n" for record in records).encode())
    return Report(engine.check(_loaded(rules)._rule_set, source, _options(input_format, fail_on)))


class Checker:
    """Checks a run as it happens. Feed it native events or chat messages, and call `finish` at the end."""

    __slots__ = ("_allow_exec", "_live", "_report")

    def __init__(self, rules: Rules | StrPath | None = None, *, input_format: str | None = None) -> None:
        """With no rules, it only answers `holds`."""
        loaded = Rules(RuleSet(()), allow_exec=False) if rules is None else _loaded(rules)
        self._live = LiveCheck(loaded._rule_set, _options(input_format, "error"))
        self._allow_exec = loaded._allow_exec
        self._report: Report | None = None

    def feed(self, event: Any) -> list[Finding]:
        """Take in one event, and return the findings that it makes certain. Raises ValueError if it is unreadable."""
        if self._report is not None:
            raise ValueError("this checker has finished; make a new one for the next run")
        findings, errors = self._live.feed(parse_json(_as_json(event)))
        if errors:
            raise ValueError("\n".join(map(str, errors)))
        return findings

    def holds(self, condition: str) -> bool | None:
        """Whether a condition is true now; None if that is unknown. Raises ValueError if it is not valid."""
        parsed = Condition(condition)
        if parsed.runs_code and not self._allow_exec:
            raise ValueError("a bash: condition needs rules that were loaded with allow_exec=True")
        truth = self._live.evaluate(parsed)
        return truth if isinstance(truth, bool) else None

    def finish(self) -> Report:
        """End the run, and return the report with every finding."""
        if self._report is None:
            self._report = Report(self._live.finish())
        return self._report


def _loaded(rules: Rules | StrPath) -> Rules:
    return rules if isinstance(rules, Rules) else load_rules(rules)


def _options(input_format: str | None, fail_on: Literal["error", "warning"]) -> CheckOptions:
    if input_format is not None and input_format not in FORMATS:
        raise ValueError(f'unknown input format "{input_format}"{did_you_mean(input_format, FORMATS)}')
    if fail_on not in ("error", "warning"):
        raise ValueError('fail_on must be "error" or "warning"')
    return CheckOptions(input_format, fail_on)


def _as_json(record: Any) -> str:
    """Through JSON, so that a record in memory is read just as in a file, and is never changed."""
    return json.dumps(record, default=_plain)


def _plain(value: Any) -> Any:
    """An object of unknown make is refused: as text, it could hide a call."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Set):
        return sorted(value, key=str)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, date | time | timedelta | Decimal | UUID | os.PathLike | bytes | BaseException):
        return str(value)
    raise TypeError(f"a message holds a value of the type {type(value).__name__}; convert it to a dict or a string")
