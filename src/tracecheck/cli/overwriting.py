"""No output may replace an input, by whatever name either is known."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tracecheck.cli.terminal import stop
from tracecheck.config.load import LoadOptions, load_file
from tracecheck.config.toml_file import RuleFileError
from tracecheck.formats.finding.families import is_subagents_file
from tracecheck.inputs.find import find_sources
from tracecheck.inputs.own_files import is_own_file
from tracecheck.inputs.remote import local_path
from tracecheck.inputs.sources import STDIN, is_url
from tracecheck.report.diagnostics import Diagnostics, Problem
from tracecheck.rules.ruleset import RuleSet


def refuse_to_overwrite(
    outputs: Iterable[str | None],
    *,
    files: Iterable[str | None] = (),
    traces: Iterable[str | None] = (),
    rules: str | None = None,
    suite: str | None = None,
) -> None:
    """Where traces or items are looked for, an earlier report or baseline may be replaced. One of `files` may not."""
    # The real path is what gets written, even where the path as given leads through a missing folder.
    written = {_identity(os.path.realpath(path)): path for path in outputs if path and path != "-"}
    written.pop(None, None)
    if not written:
        return
    needed = set(map(_identity, filter(None, (*files, *_rule_files(rules)))))
    found = set(map(_identity, _trace_files(filter(None, traces))))
    if suite is not None:
        items, named = _suite_files(suite)
        found.update(map(_identity, items))
        needed.update(map(_identity, named))
    for identity, path in written.items():
        may_be_read = identity in found or (found and is_subagents_file(path))  # it is found through its parent
        if identity in needed or (may_be_read and not is_own_file(os.path.realpath(path))):
            stop([Problem("this file is one of the inputs; write the report somewhere else", path)])


def _identity(path: str) -> tuple[int, int | str] | None:
    """None unless it is a regular file. Some file systems number no file."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STDIN and sys.stdin else os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino or os.path.realpath(path)) if stat.S_ISREG(status.st_mode) else None


def _trace_files(arguments: Iterable[str]) -> Iterator[str]:
    paths = (local_path(argument) if is_url(argument) else argument for argument in arguments)
    return (source.path for source in find_sources(filter(None, paths), Diagnostics(), []))


def _rule_files(rules: str | None) -> set[str]:
    """Also those of a rule file with mistakes, since its errors are written as a report too."""
    if rules is None or not os.path.isfile(rules):  # a pipe can be read only once
        return set()
    used: set[str] = set()
    with suppress(RuleFileError):
        used.update(_gate_arguments(load_file(rules, LoadOptions(dry=True, needs_rules=False, files_used=used))))
    return {os.path.abspath(rules), *used}


def _suite_files(folder: str) -> tuple[list[str], set[str]]:
    """Its manifest and items, and the files that they name."""
    from tracecheck.suites.load import load_suite

    used: set[str] = set()
    with suppress(RuleFileError):
        suite = load_suite(folder, LoadOptions(dry=True, files_used=used), runs_agent=False)
        used.update(_gate_arguments(suite.settings), suite.agent.cmd if suite.agent else ())
    names: list[str] = []
    with suppress(OSError):
        names = [name for name in os.listdir(folder) if name.lower().endswith((".toml", ".json"))]
    return [os.path.join(folder, name) for name in names if not name.startswith(".")], used


def _gate_arguments(rule_set: RuleSet) -> list[str]:
    """Any word of a command may be its script."""
    return [word for gate in rule_set.gates.values() for word in gate.cmd or ()]
