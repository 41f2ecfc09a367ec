"""From a monitor's hits to findings: their order, their identities, and those that a baseline knows."""

from typing import Any

from tracecheck._util.text import Quoter
from tracecheck.engine.options import CheckOptions
from tracecheck.report.commits import CommitPart, CommitRange
from tracecheck.report.findings import Finding, Related
from tracecheck.report.identity import Identity, conversation_of, guarded_digest, portable
from tracecheck.report.report import CheckReport
from tracecheck.rules.base import Rule
from tracecheck.rules.hit import Hit
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.run import RunState


def finding_of(
    hit: Hit, rule: Rule, run: RunState, options: CheckOptions, commits: CommitRange | None = None
) -> Finding:
    file = hit.place.file
    related = [
        Related(label, at.line, at.pointer, at.exact_line, None if at.file == file else at.file)
        for label, at in hit.related
    ]
    return Finding(
        id=rule.id,
        rule=rule.rule,
        verdict=hit.verdict,
        severity=rule.severity,
        blocking=options.blocks(rule, hit.verdict),
        file=file,
        line=hit.place.line,
        pointer=hit.place.pointer,
        exact_line=hit.place.exact_line,
        run=run.label,
        message=hit.message,
        advice=rule.message,
        related=tuple(related),
        detail=hit.detail,
        cause=hit.doubt.cause.reason if hit.doubt else None,
        remedy=hit.doubt.cause.remedy or None if hit.doubt else None,
        commit=None if commits is None else _part_of(hit, run, commits).commit,
        _identity=_identity(hit, rule, run, options, commits).digest() if options.names_findings else "",
        _unnamed_run=run.start.name is None,
        _run_file="" if file == run.file else run.file,
    )


def drop_known(monitor: Monitor[Any], options: CheckOptions, report: CheckReport, quote: Quoter) -> bool:
    """Leave the monitor only its new findings, and say whether there are any. The others go to `report.known`."""
    run, baseline, known = monitor.run, options.baseline, report.known
    new = []
    conversation = _conversation(run, options, report.commits, quote)
    for hit in monitor.hits or ():
        identity = _identity(hit, monitor.rule, run, options, report.commits)
        redacted = "" if hit.redacted is None else guarded_digest(hit.redacted, f"{identity.file} {hit.subject}")
        entries = identity._replace(conversation=conversation, redacted=redacted).matching_entries()
        if hit.place.file in run.start.subagent_files:  # as it was written of that file alone
            entries += (entries[0]._replace(conversation=conversation_of("")),)
        entry = next((one for one in entries if baseline is None or known[one] < baseline[one]), None)
        if entry is None:
            new.append(hit)
        else:
            known[entry] += 1
    monitor.hits = new
    monitor.failures = sum(hit.verdict == "fail" for hit in new)
    monitor.abstains = len(new) - monitor.failures
    return bool(new)


def order_of(hit: Hit, run: RunState) -> tuple[int, str, int]:
    """The run's first file comes first, and numbered files go by their numbers."""
    file = hit.place.file
    return 0 if file == run.file else len(file), file, hit.place.line


def _part_of(hit: Hit, run: RunState, commits: CommitRange) -> CommitPart:
    """A finding on the whole run goes to the last commit that adds to it."""
    places = () if hit.is_on_whole_run else (hit.place, *(place for _, place in hit.related))
    return next(filter(None, map(commits.part_at, places)), commits.files[run.file].last_part)


def _identity(hit: Hit, rule: Rule, run: RunState, options: CheckOptions, commits: CommitRange | None) -> Identity:
    """A finding in a subagent's file is the same one, whether that file is checked alone or with its parent.

    A session in git moves to another file as it grows, so there a finding goes by its session and its checkpoint.
    """
    if commits is None:
        file = portable(hit.place.file, options.folder)
    else:
        file = f"entire:{commits.files[run.file].session}"
        file += "" if hit.is_on_whole_run else f"@{_part_of(hit, run, commits).checkpoint}"
    return Identity(
        file,
        rule.id,
        run.start.subagent_files.get(hit.place.file, "" if run.start.name is None else run.label),
        hit.verdict,
        hit.subject,
    )


def _conversation(run: RunState, options: CheckOptions, commits: CommitRange | None, quote: Quoter) -> str:
    if not quote.holds_secret(run.opening):
        return conversation_of(run.opening)
    salt = portable(run.file, options.folder) if commits is None else commits.files[run.file].session
    return guarded_digest(run.opening, salt)
