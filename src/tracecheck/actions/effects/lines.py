"""Text as the lines that a write adds or removes."""

from collections import Counter
from collections.abc import Iterable

from tracecheck.actions.action import TEXT_NOT_SHOWN, UNSEEN_LINES, Lines
from tracecheck.actions.shell.syntax import Word


def split(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def lines_of(text: str) -> Lines:
    return Lines(tuple(split(text)))


def lines_in(word: Word) -> Lines:
    if word.literal:
        return lines_of(word.text)
    return without_expansions(split(word.text)) if may_expand(word.text) else UNSEEN_LINES


def without_expansions(lines: Iterable[str]) -> Lines:
    """For text in which the shell fills something in."""
    return Lines(tuple(line for line in lines if not may_expand(line)), TEXT_NOT_SHOWN)


def may_expand(text: str) -> bool:
    return "$" in text or "`" in text


def text_of(lines: Lines) -> str | None:
    return None if lines.doubt is not None else "".join(f"{line}\n" for line in lines.known)


def together(parts: Iterable[Lines]) -> Lines:
    known: list[str] = []
    doubt = None
    for part in parts:
        known += part.known
        doubt = part.doubt if doubt is None else doubt
    return Lines(tuple(known), doubt)


def net(added: Lines, removed: Lines) -> tuple[Lines, Lines]:
    """Without the lines that are on both sides. They pair off, so a second copy of a line is still added."""
    if not added.known or not removed.known:
        return added, removed
    return _without(added, removed), _without(removed, added)


def _without(lines: Lines, others: Lines) -> Lines:
    unpaired, kept = Counter(others.known), []
    for line in lines.known:
        if unpaired.get(line):
            unpaired[line] -= 1
        else:
            kept.append(line)
    return Lines(tuple(kept), lines.doubt)
