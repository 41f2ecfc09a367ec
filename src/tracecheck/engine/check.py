"""A whole check: from a rule set and TRACE arguments to a report."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from tracecheck.engine.checker import Checker
from tracecheck.engine.options import CheckOptions
from tracecheck.model.report import Report
from tracecheck.readers.read import Progress
from tracecheck.readers.sources import Source, find_sources
from tracecheck.rules.ruleset import RuleSet

# Given the total number of bytes, the callback for bytes read.
ProgressBar = Callable[[int], AbstractContextManager[Progress | None]]


def check(
    rule_set: RuleSet, traces: Sequence[str] | Source, options: CheckOptions, progress_bar: ProgressBar | None = None
) -> Report:
    checker = Checker(rule_set, options)
    sources = [traces] if isinstance(traces, Source) else find_sources(traces, checker.log)
    with progress_bar(sum(source.size for source in sources)) if progress_bar else nullcontext() as progress:
        try:
            for source in sources:
                checker.check_source(source, progress)
            checker.close()
        except BaseException:
            checker.close(interrupted=True)
            raise
    return checker.report()
