"""The programs that apply a patch."""

from collections.abc import Iterable, Iterator

from tracecheck.actions.action import UNSEEN_LINES, Action, Lines
from tracecheck.actions.argv import Argv
from tracecheck.actions.effects.lines import may_expand, net, text_of, together, without_expansions
from tracecheck.actions.effects.patches import FileChange, changes_in, unknown_changes
from tracecheck.actions.effects.site import SOME_WORD, Site
from tracecheck.actions.effects.streams import given
from tracecheck.actions.shell.syntax import Word

_EVERY_FOLDER = 999


def apply_patch(site: Site, argv: Argv) -> Iterator[Action]:
    patch = argv.operands[0] if argv.operands else _patch_in(site, Word("-"))
    return _applied(site, changes_in(patch.text), patch)


def patch(site: Site, argv: Argv) -> Iterator[Action]:
    if argv.has("--dry-run", "--check", "-C", "-v"):
        return
    inside = site.within(argv.values_of("-d", "--directory"))
    source = (argv.values_of("-i", "--input") or argv.operands[1:] or [Word("-")])[0]
    text = _patch_in(site if source.text == "-" else inside, source)
    changes = _changes(text, argv, _EVERY_FOLDER)
    if targets := argv.values_of("-o", "--output") or argv.operands[:1]:
        added = together(_shown(change.added, text) for change in changes) if changes else UNSEEN_LINES
        removed = together(_shown(change.removed, text) for change in changes) if changes else UNSEEN_LINES
        yield from inside.edit(targets[0], *net(added, removed)) if targets[0].text != "-" else ()
    else:
        yield from _applied(inside, changes, text)


def git_apply(site: Site, argv: Argv, sources: list[Word]) -> Iterator[Action]:
    only_reports = argv.has("--check", "--stat", "--numstat", "--summary") and not argv.has("--apply")
    if only_reports or argv.has("--cached"):
        return
    for source in sources or [Word("-")]:
        text = _patch_in(site, source)
        changes = [] if argv.values_of("--include", "--exclude") else _changes(text, argv, 1)
        yield from _applied(site.within(argv.values_of("--directory")), changes, text)


def _patch_in(site: Site, source: Word) -> Word:
    if source.text == "-" and isinstance(site.by.stdin, Word):
        return site.by.stdin
    text = text_of(given(site)) if source.text == "-" else site.text(source)
    return SOME_WORD if text is None else Word(text)


def _changes(patch: Word, argv: Argv, default_strip: int) -> list[FileChange]:
    strip = (argv.values_of("-p", "--strip") or [Word(str(default_strip))])[-1].text
    changes = changes_in(patch.text, int(strip)) if strip.isdecimal() and len(strip) < 4 else []
    return [change.reversed() for change in changes] if argv.has("-R", "--reverse") else changes


def _applied(site: Site, changes: list[FileChange], patch: Word) -> Iterator[Action]:
    for action in [one for change in changes for one in change.actions()] or unknown_changes():
        action.by = site.by
        if isinstance(action.path, str):
            action.path = site.path(Word(action.path, literal=patch.literal or not may_expand(action.path)))
        if action.kind == "write" and not patch.literal:
            action.added, action.removed = _shown(action.added.known, patch), _shown(action.removed.known, patch)
        yield action


def _shown(lines: Iterable[str], patch: Word) -> Lines:
    return Lines(tuple(lines)) if patch.literal else without_expansions(lines)
