"""Loading rules, and checking finished runs."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from tracecheck._util.text import did_you_mean
from tracecheck.config import baseline_file
from tracecheck.config.load import LoadOptions, load_file, load_text
from tracecheck.config.selection import choose_rules
from tracecheck.config.toml_file import RuleFileError
from tracecheck.engine import check as engine
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.secret_search import with_secret_search
from tracecheck.formats.registry import FORMATS
from tracecheck.inputs.sources import Source
from tracecheck.llm.settings import ModelSettings
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.report.findings import Finding, Severity
from tracecheck.report.report import CheckReport
from tracecheck.rules.ruleset import RuleSet

StrPath = str | os.PathLike[str]


class Rules:
    """A compiled rule file, from `load_rules` or `parse_rules`. It can be used for any number of checks."""

    __slots__ = ("_allow_exec", "_offline", "_rule_set")

    def __init__(self, rule_set: RuleSet, allow_exec: bool = False, offline: bool = False) -> None:
        self._rule_set = rule_set
        self._allow_exec = allow_exec
        self._offline = offline


class Report:
    """The result of a check. `str(report)` is the table that the command prints."""

    __slots__ = ("_report",)

    def __init__(self, report: CheckReport) -> None:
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
        from tracecheck.output.common.page import Layout

        return table.render(self._report, Layout())

    def __repr__(self) -> str:
        return f"<Report {self._report.verdict}: {self._report.total_findings} findings>"


def load_rules(path: StrPath, *, allow_exec: bool = False, offline: bool = False) -> Rules:
    """Load a rule file. Raises RuleFileError, which lists every mistake.

    With `offline`, its judges use only cached replies, and so need no key.
    """
    return Rules(load_file(path, LoadOptions(allow_exec, offline=offline)), allow_exec, offline)


def parse_rules(text: str, *, allow_exec: bool = False, offline: bool = False) -> Rules:
    """Load rules from TOML text. The files that it names are relative to the working directory."""
    return Rules(load_text(text, LoadOptions(allow_exec, offline=offline)), allow_exec, offline)


def check(
    rules: Rules | StrPath,
    *traces: StrPath,
    input_format: str | None = None,
    fail_on: Severity = "error",
    select: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    baseline: StrPath | None = None,
    jobs: int | None = 1,
    offline: bool = False,
    strict: bool = False,
) -> Report:
    """Check files, folders or globs. What cannot be read is in the report's `errors`, and is not raised.

    The keywords are the flags of `tracecheck run`. With `jobs=None`, the size of the input decides.
    """
    if jobs is not None and jobs < 1:
        raise ValueError("jobs must be 1 or more, or None")
    loaded = as_loaded(rules, offline)
    options = replace(options_for(loaded, input_format, fail_on, offline=offline, strict=strict), jobs=jobs)
    paths = [os.fspath(trace) for trace in traces]
    return Report(run_check(loaded, paths, options, select=select, ignore=ignore, baseline=baseline))


def check_messages(
    rules: Rules | StrPath,
    messages: object,
    *,
    input_format: str | None = None,
    fail_on: Severity = "error",
    select: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    offline: bool = False,
    strict: bool = False,
) -> Report:
    """Check what is in memory: a framework's result, messages, events or finished spans, or a list of results.

    A finding's line is a position. Raises TypeError for an object that does not hold its run's steps.
    """
    from tracecheck.api.results import records_in
    from tracecheck.inputs.objects import as_record_text

    text = "".join(as_record_text(record) + "\n" for record in records_in(messages))
    source = Source("<messages>", data=text.encode())
    loaded = as_loaded(rules, offline)
    options = options_for(loaded, input_format, fail_on, offline=offline, strict=strict)
    return Report(run_check(loaded, source, options, select=select, ignore=ignore))


def run_check(
    rules: Rules,
    traces: Sequence[str] | Source,
    options: CheckOptions,
    *,
    select: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    baseline: StrPath | None = None,
    write_baseline: str | None = None,
    golden: tuple[str, float] | None = None,
    search: Diagnostics | None = None,
    progress_bar: engine.ProgressBar | None = None,
) -> CheckReport:
    """What `check` and the command line both do; not public.

    `golden` is a trace and the drift allowed from it. `search` has what went wrong in looking for the traces.
    """
    rule_set = rules._rule_set
    if golden is not None:
        from tracecheck.engine.golden import with_golden

        rule_set = with_golden(rule_set, *golden, diagnostics := Diagnostics())
        if errors := diagnostics.all_errors():
            raise RuleFileError(errors)
    if write_baseline is not None:
        options = replace(options, accepts_all=True)
    elif baseline is not None:
        options = replace(options, baseline=baseline_file.read(os.fspath(baseline)))
    chosen = choose_rules(rule_set, *([ids] if isinstance(ids, str) else ids for ids in (select, ignore)))
    report = engine.check(with_secret_search(chosen), traces, options, progress_bar)
    if search is not None:
        if options.strict:
            search.make_doubts_errors()
        report.errors[:0], report.warnings[:0] = search.all_errors(), search.all_warnings()
    return report if write_baseline is None else baseline_file.write(report, write_baseline)


def as_loaded(rules: Rules | StrPath, offline: bool = False) -> Rules:
    return rules if isinstance(rules, Rules) else load_rules(rules, offline=offline)


def options_for(
    rules: Rules, input_format: str | None, fail_on: Severity = "error", *, offline: bool = False, strict: bool = False
) -> CheckOptions:
    if input_format is not None and input_format not in FORMATS:
        raise ValueError(f'unknown input format "{input_format}"{did_you_mean(input_format, FORMATS)}')
    if fail_on not in ("error", "warning"):
        raise ValueError('fail_on must be "error" or "warning"')
    return CheckOptions(input_format, fail_on, models=ModelSettings(offline or rules._offline), strict=strict)
