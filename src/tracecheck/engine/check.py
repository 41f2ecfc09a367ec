"""A whole check: from a rule set and TRACE arguments to a report, in one process or many."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracecheck.engine.engine import Engine
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.unchecked import NO_MEMORY, report_unchecked
from tracecheck.formats.finding.folders import find_traces
from tracecheck.formats.read import Progress
from tracecheck.inputs.sources import Source
from tracecheck.report.report import CheckReport
from tracecheck.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from tracecheck.engine.parallel.units import Job, Pool

# Given the total number of bytes, the callback for bytes read.
ProgressBar = Callable[[int], AbstractContextManager[Progress | None]]
# Less than this does not repay the start of a process.
WORK_A_PROCESS = 24 << 20


def check(
    rule_set: RuleSet, traces: Sequence[str] | Source, options: CheckOptions, progress_bar: ProgressBar | None = None
) -> CheckReport:
    engine = Engine(rule_set, options)
    if options.commits is not None:
        from tracecheck.commits.sessions import sessions_behind

        quote, lists_commits = engine.read_options.quote, not options.require_sessions
        with sessions_behind(options.commits, quote, engine.diagnostics, lists_commits=lists_commits) as found:
            engine.keep_to(found.range)
            return _check_sources(rule_set, found.sources, options, engine, progress_bar)
    sources = [traces] if isinstance(traces, Source) else find_traces(traces, engine.read_options, engine.diagnostics)
    return _check_sources(rule_set, sources, options, engine, progress_bar)


def _check_sources(
    rule_set: RuleSet, sources: list[Source], options: CheckOptions, engine: Engine, progress_bar: ProgressBar | None
) -> CheckReport:
    obstacle = _needs_one_process(rule_set, options)
    jobs = 1 if obstacle else _jobs(options.jobs, sources)
    with progress_bar(sum(source.size for source in sources)) if progress_bar else nullcontext() as progress:
        if options.cluster is not None and obstacle:
            engine.diagnostics.error(None, None, f"--cluster cannot be used with {obstacle}")
        elif sources and (options.cluster is not None or jobs > 1):
            # Which subagents' files are left to check is known only after the others.
            if shared := [source for source in sources if not source.is_subagents]:
                _share_out(rule_set, options, jobs, shared, engine, progress)
            if len(shared) < len(sources):
                _check_here(sources[len(shared) :], engine, progress)
        else:
            _check_here(sources, engine, progress)
    return engine.report()


def _check_here(sources: Sequence[Source], engine: Engine, progress: Progress | None) -> None:
    try:
        for done, source in enumerate(sources):
            try:
                engine.check_source(source, progress)
            except MemoryError:
                report_unchecked(sources[done:], NO_MEMORY, engine.diagnostics)
                break
        engine.close()
    except BaseException:
        engine.close(interrupted=True)
        raise


def _share_out(
    rule_set: RuleSet,
    options: CheckOptions,
    jobs: int,
    sources: Sequence[Source],
    engine: Engine,
    progress: Progress | None,
) -> None:
    from tracecheck.engine.parallel.share import check_in_pool
    from tracecheck.engine.parallel.units import Job, PoolError

    # A cluster's workers have working directories of their own.
    here = os.getcwd()
    job = Job(rule_set, replace(options, folder=here))
    try:
        with closing(_pool(job, jobs)) as pool:
            check_in_pool(pool, job, [replace(source, base=here) for source in sources], engine, progress)
    except PoolError as error:
        engine.diagnostics.error(None, None, str(error))


def _pool(job: "Job", jobs: int) -> "Pool":
    if job.options.cluster is not None:
        from tracecheck.engine.parallel.cluster import Cluster

        return Cluster(job.options.cluster, job)
    from tracecheck.engine.parallel.processes import Processes

    return Processes(jobs, job)


def _jobs(wanted: int | None, sources: Sequence[Source]) -> int:
    # A connection to an object store does not survive a fork.
    if sys.platform == "win32" or any(source.is_remote for source in sources):
        return 1
    if wanted is not None:
        return wanted
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, min(cores, sum(source.work for source in sources) // WORK_A_PROCESS))


def _needs_one_process(rule_set: RuleSet, options: CheckOptions) -> str | None:
    if options.commits is not None:
        return "--commits"
    if any(gate.cmd or gate.uses_model for gate in rule_set.gates.values()):
        return "a command or model gate, whose limits hold for the whole check"
    if any(condition.reads_directory for rule in rule_set.rules for condition in rule.conditions()):
        return "an exists: or bash: condition, which looks at this working directory"
    return None
