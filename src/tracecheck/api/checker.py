"""Checking a run as it happens."""

from typing import Any

from tracecheck._util.values import parse_json
from tracecheck.api.checks import Report, Rules, StrPath, as_loaded, options_for
from tracecheck.engine.live import LiveCheck
from tracecheck.engine.secret_search import with_secret_search
from tracecheck.engine.secrets_seen import SecretsSeen
from tracecheck.inputs.objects import as_record_text
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.report.findings import Finding
from tracecheck.rules.ruleset import RuleSet


class Checker:
    """Checks a run as it happens. Feed it native events or chat messages, and call `finish` at the end."""

    __slots__ = ("_allow_exec", "_live", "_report", "_secrets")

    def __init__(
        self, rules: Rules | StrPath | None = None, *, input_format: str | None = None, strict: bool = False
    ) -> None:
        """With no rules, it only answers `holds`."""
        loaded = Rules(RuleSet(())) if rules is None else as_loaded(rules)
        options = options_for(loaded, input_format, strict=strict)
        self._live = LiveCheck(with_secret_search(loaded._rule_set), options)
        self._secrets = SecretsSeen(loaded._rule_set.read_options.quote)
        self._allow_exec = loaded._allow_exec
        self._report: Report | None = None

    def feed(self, event: Any) -> list[Finding]:
        """Take in one event, and return the findings that it makes certain. Raises ValueError if it is unreadable."""
        if self._report is not None:
            raise ValueError("this checker has finished; make a new one for the next run")
        record = parse_json(as_record_text(event))
        self._secrets.look_in(record)
        findings, errors = self._live.feed(record)
        if errors:
            raise ValueError(self._secrets.hide("\n".join(map(str, errors))))
        return self._secrets.hide_in(findings)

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
