"""Untrusted text in GitHub's and GitLab's Markdown. Whatever is added stays text, in a table cell too.

Both sites find mentions, references and emoji codes after they have parsed the Markdown, so neither a backslash nor
an entity stops them. They do leave code alone, so any word that is not plainly harmless is set as code.
"""

import re
from collections.abc import Iterable, Sequence

from tracecheck.output.common.page import plain

_ACTIVE = re.compile(
    r"""
    [\\`*~^$@\#&<>\[\]{}|]
    | (?<![^\W_])_ | _(?![^\W_])    # emphasis; an underscore within a word is none
    | [!%][\w"]                     # GitLab's merge requests and milestones
    | :[^:]*: | :/ | www\.          # emoji codes and autolinks
    | \bgh-\d | \b[0-9a-f]{7,}\b    # issues and commits
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Lists, rules, underlined headings, table delimiters and GitLab's quick actions, such as /close.
_OPENS_BLOCK = re.compile(r"[-+=:/]|\d+[.)]$")


def escape(text: str) -> str:
    """One line of prose, without the spaces around it. Keep a space or punctuation between two such pieces."""
    words = plain(text).strip().split(" ")
    return " ".join(
        _word_as_code(word) if _ACTIVE.search(word) or (index == 0 and _OPENS_BLOCK.match(word)) else word
        for index, word in enumerate(words)
    )


def code(text: str) -> str:
    """One line set as code."""
    return _spans(plain(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already. There is no line break after the last row."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _word_as_code(word: str) -> str:
    """The punctuation of the sentence around a word is harmless, and no part of it."""
    start, end = 0, len(word.rstrip(".,;:"))
    while word.endswith(")", 0, end) and word.count(")", 0, end) > word.count("(", 1, end):
        end -= 1
    if word.startswith("(") and word.count("(", 0, end) > word.count(")", 0, end):
        start = 1
    if start >= end or _ACTIVE.search(word[end:]):
        return _spans(word)
    return word[:start] + _spans(word[start:end]) + word[end:]


def _spans(text: str) -> str:
    """Pipes stand between code spans: within one, no spelling suits both a table and prose."""
    return r"\|".join(map(_span, text.split("|")))


def _span(text: str) -> str:
    if not text:
        return ""
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    # A parser takes one space off each end, unless there is nothing but spaces.
    pad = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"
