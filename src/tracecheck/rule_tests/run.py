"""Runs the tests of a rule file."""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tracecheck.engine.check import check
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.secret_search import with_secret_search
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Problem
from tracecheck.report.findings import Finding
from tracecheck.rule_tests.load import RuleTest
from tracecheck.rules.ruleset import RuleSet


class RuleTestResult(NamedTuple):
    """`verdict` is None if the trace could not be checked, and `errors` then says why."""

    test: RuleTest
    verdict: str | None
    findings: list[Finding]
    errors: list[Problem]

    @property
    def holds(self) -> bool:
        return self.verdict == self.test.table.expect


class Tested(NamedTuple):
    """One rule file."""

    rules: list[str]
    outcomes: list[RuleTestResult]

    @property
    def never_failed(self) -> list[str]:
        failed = {one.test.table.rule for one in self.outcomes if one.verdict == "fail"}
        return [rule for rule in self.rules if rule not in failed]


def run_tests(rule_set: RuleSet, tests: Sequence[RuleTest], options: CheckOptions) -> Tested:
    return Tested([rule.id for rule in rule_set.rules], [_run(rule_set, test, options) for test in tests])


def exit_code(files: Sequence[Tested], errors: Sequence[Problem]) -> int:
    outcomes = [one for file in files for one in file.outcomes]
    if errors or any(one.verdict is None for one in outcomes):
        return 2
    return int(not all(one.holds for one in outcomes))


def _run(rule_set: RuleSet, test: RuleTest, options: CheckOptions) -> RuleTestResult:
    """A test is of its rule alone, so no waiver applies."""
    table = test.table
    alone = replace(rule_set, rules=tuple(rule for rule in rule_set.rules if rule.id == table.rule), waivers=())
    trace: list[str] | Source
    if table.trace is None:
        trace = Source("<steps>", data="".join(json.dumps(event) + "\n" for event in table.as_events()).encode())
        options = replace(options, input_format="native")
    else:
        trace = [os.path.normpath(test.folder / table.trace)]
    report = check(with_secret_search(alone), trace, options)
    (result,) = report.rules
    verdict = None if report.errors else "fail" if result.failed else "abstain" if result.abstained else "pass"
    return RuleTestResult(test, verdict, report.findings, report.errors)
