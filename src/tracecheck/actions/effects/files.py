"""The programs that read, copy, move and remove files."""

import posixpath
from collections.abc import Iterator

from tracecheck.actions.action import NO_LINES, UNSEEN_LINES, Action
from tracecheck.actions.argv import Argv
from tracecheck.actions.effects.site import SOME_WORD, Site, expanded, is_exact, named
from tracecheck.actions.effects.streams import given
from tracecheck.actions.shell.syntax import Word

_FOLDERS = frozenset({".", "..", "~", "/tmp", "/var/tmp"})
# Only so many targets of one command are given its text, or the work would grow as their number times its length.
_MOST_TEXTS = 32


def cat(site: Site, argv: Argv) -> Iterator[Action]:
    return site.read(*named(argv.operands))


def tail(site: Site, argv: Argv) -> Iterator[Action]:
    return site.read(*(word for word in named(argv.operands) if not word.text.startswith("+")))


def tee(site: Site, argv: Argv) -> Iterator[Action]:
    text = given(site)
    for index, word in enumerate(argv.operands):
        yield from site.write(word, text if index < _MOST_TEXTS else UNSEEN_LINES, appends=argv.has("-a", "--append"))


def touch(site: Site, argv: Argv) -> Iterator[Action]:
    for word in named(argv.operands):
        yield from site.edit(word, NO_LINES)


def truncate(site: Site, argv: Argv) -> Iterator[Action]:
    for word in named(argv.operands):
        yield from site.edit(word, NO_LINES, UNSEEN_LINES)


def rm(site: Site, argv: Argv) -> Iterator[Action]:
    return site.delete(*argv.operands)


def cp(site: Site, argv: Argv) -> Iterator[Action]:
    return _transfer_operands(site, argv, moves=False)


def mv(site: Site, argv: Argv) -> Iterator[Action]:
    return _transfer_operands(site, argv, moves=True)


def _transfer_operands(site: Site, argv: Argv, *, moves: bool) -> Iterator[Action]:
    operands = list(expanded(argv.operands))
    if folders := argv.values_of("-t", "--target-directory"):
        yield from transfer(site, operands, folders[-1], moves=moves, into=True)
    elif len(operands) > 1:
        into = False if argv.has("-T", "--no-target-directory") else None
        yield from transfer(site, operands[:-1], operands[-1], moves=moves, into=into)
    elif operands and not is_exact(operands[0]):  # it may stand for both
        yield from transfer(site, operands, SOME_WORD, moves=moves)


def transfer(
    site: Site, sources: list[Word], target: Word, *, moves: bool, into: bool | None = None
) -> Iterator[Action]:
    """Unless `into` says, the target is a folder only if the command shows that it is one."""
    if into is None:
        is_folder = target.text.endswith(("/", "\\", "/.", "/..")) or target.text in _FOLDERS
        into = is_folder or len(sources) > 1 or any(word.is_pattern for word in sources)
    for index, source in enumerate(sources):
        text = site.lines(source) if index < _MOST_TEXTS else UNSEEN_LINES
        yield from site.delete(source) if moves else site.read(source)
        name = posixpath.basename(source.text.replace("\\", "/").rstrip("/"))
        if not into or target.text == "/dev/null":
            yield from site.write(target, text)
        elif name in (".", ".."):  # its files join those that are there
            yield from site.edit(target, UNSEEN_LINES, UNSEEN_LINES)
        elif is_exact(target) and (is_exact(source) or _has_literal_name(source, name)):
            yield from site.write(Word(posixpath.join(target.text, name)), text)
        else:
            yield from site.write(SOME_WORD)


def _has_literal_name(source: Word, name: str) -> bool:
    """As `"$dir"/a.py` has."""
    return "/" in source.text and name.replace(".", "").replace("_", "").replace("-", "").isalnum()
