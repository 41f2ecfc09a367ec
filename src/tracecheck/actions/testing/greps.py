"""Whether a `grep` surely lets a line through."""

import re
from functools import lru_cache

from tracecheck._util.regex import Regex
from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.syntax import Word

GREPS = frozenset({"grep", "egrep", "fgrep", "rg"})
# With any other option, it may print less than the lines that it selects.
_HARMLESS = re.compile(r"-[EFPGivnahH]*(?:[ABC][0-9]*|e)?|--(?:colou?r(?:=\w+)?|line-buffered|text)").fullmatch
_BASIC_OPERATOR = re.compile(r"\\.|[|()+?]")
_LONGEST_PATTERN = 500


def keeps(grep: Invocation, line: str) -> bool:
    letters, patterns, operands = "", list[Word](), list[Word]()
    rest = grep.words[:0:-1]
    while rest:
        word = rest.pop()
        if word.text == "--":
            operands += reversed(rest)
            break
        if not word.text.startswith("-"):
            operands.append(word)
        elif not _HARMLESS(word.text):
            return False
        elif not word.text.startswith("--"):
            letters += word.text
            if word.text[-1] in "ABCe" and rest:
                value = rest.pop()
                patterns += [value] if word.text[-1] == "e" else []
    patterns = patterns or operands[:1]
    if not patterns or not all(word.literal for word in patterns):
        return False
    regex = _compiled("|".join(_as_extended(word.text, grep.program, letters) for word in patterns), "i" in letters)
    return regex is not None and regex.search(line) != ("v" in letters)


def _as_extended(pattern: str, program: str, letters: str) -> str:
    if program == "fgrep" or "F" in letters:
        return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", pattern)
    if program != "grep" or "E" in letters or "P" in letters:
        return pattern
    return _BASIC_OPERATOR.sub(lambda found: _with_escape_swapped(found[0]), pattern)


def _with_escape_swapped(text: str) -> str:
    if len(text) == 1:
        return f"\\{text}"
    return text[1] if text[1] in "|()+?" else text


@lru_cache(maxsize=32)
def _compiled(pattern: str, ignores_case: bool) -> Regex | None:
    """Counted repeats are refused, since a short one can take long to compile."""
    if len(pattern) > _LONGEST_PATTERN or "{" in pattern:
        return None
    try:
        return Regex(f"(?i){pattern}" if ignores_case else pattern)
    except ValueError:
        return None
