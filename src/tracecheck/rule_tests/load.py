"""Loads a rule file with its tests, and those of the files that it includes."""

import os
from pathlib import Path
from typing import NamedTuple

from tracecheck._util.text import did_you_mean
from tracecheck.config.load import LoadOptions, open_file
from tracecheck.config.mistakes import validate
from tracecheck.report.diagnostics import Problem
from tracecheck.rule_tests.tables import RuleTestTable
from tracecheck.rules.ruleset import RuleSet


class RuleTest(NamedTuple):
    """`place` says where it is written, and `folder` what its `trace` is relative to."""

    table: RuleTestTable
    place: Problem
    folder: Path


def load_with_tests(path: str, options: LoadOptions) -> tuple[RuleSet, list[RuleTest]]:
    """Without the tests of rules that are switched off. Raises RuleFileError."""
    loader, root = open_file(path, options)
    tests = []
    for file, folder in loader.files_with_tests:
        for index, written in enumerate(loader.tables_at(file, ("test",), file.data)):
            at, label = ("test", index), f"test {index + 1}"
            if (table := validate(RuleTestTable, written, file, at, label, loader.problems)) is None:
                continue
            tests.append(RuleTest(table, file.problem(at, ""), folder))
            if table.rule not in (known := loader.settled):
                message = f'{label}: no rule has the id "{table.rule}"{did_you_mean(table.rule, known)}'
                loader.problems.append(file.problem((*at, "rule"), message))
            if table.trace is not None and not os.path.exists(folder / table.trace):
                loader.problems.append(
                    file.problem((*at, "trace"), f'{label}: there is no file "{folder / table.trace}"')
                )
    rule_set = loader.finish(root)
    enabled = {rule.id for rule in rule_set.rules}
    return rule_set, [test for test in tests if test.table.rule in enabled]
