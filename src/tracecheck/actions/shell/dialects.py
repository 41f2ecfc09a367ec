"""Script text to its structure, in the language that it is written in."""

import re
from collections.abc import Iterator

from tracecheck.actions.shell import posix
from tracecheck.actions.shell.doubts import EITHER_SHELL, NOT_SHELL, WorkLimit
from tracecheck.actions.shell.names import is_plainly_a_cmdlet
from tracecheck.actions.shell.scanner import scan
from tracecheck.actions.shell.syntax import Block, Command, Dialect, Word, stages_in

_MAY_BE_POWERSHELL = re.compile(r"[a-z]-[A-Z]|\$(?:[Ee]nv:|null\b|\w++ *+=)|(?:^|[;\n]) *+& |@['\"]\n").search
_MAY_BE_POSIX = re.compile(r"<|\\\n|\w=|\b(?:then|done|esac|export|source|unset)\b|\$\(\(|\[ |\\[\"(;]").search
_POWERSHELL_VARIABLE = re.compile(r"(?i)\$env:[a-z_]").match
_PLAIN_VARIABLE = re.compile(r"\$[A-Za-z_]\w*+(=|\Z)").match
_POWERSHELL_START = re.compile(r"""\s*+(?:& ['"$.]|@['"]\n)""").match


def parse_text(text: str, dialect: Dialect, budget: WorkLimit) -> tuple[Block, str | None]:
    """The script, and why it may be incomplete."""
    if dialect == "powershell":
        from tracecheck.actions.shell import powershell

        return powershell.parse(text, budget)
    if dialect == "cmd":
        from tracecheck.actions.shell import cmd

        return cmd.parse(text, budget)
    tokens, doubt = scan(text, budget)
    script, mistake = posix.parse(tokens)
    return script, doubt or mistake


def detect_and_parse(text: str, expected: Dialect, budget: WorkLimit) -> tuple[Block, Dialect, str | None]:
    """For a tool's command: a trace seldom says for sure which shell ran it."""
    script, doubt = parse_text(text, expected, budget)
    if expected == "posix" and _MAY_BE_POWERSHELL(text):
        is_plain = _shows_powershell(script) or _POWERSHELL_START(text)
        if is_plain or doubt == NOT_SHELL:
            other, mistake = parse_text(text, "powershell", WorkLimit(len(text)))
            if mistake != NOT_SHELL and (is_plain or _shows_powershell(other)):
                is_ambiguous = doubt is None and any(map(_has_backquotes, _words_in(script)))
                return other, "powershell", EITHER_SHELL if is_ambiguous else mistake
            doubt = doubt or (EITHER_SHELL if is_plain else None)
    elif expected == "powershell" and doubt == NOT_SHELL and _MAY_BE_POSIX(text):
        other, mistake = parse_text(text, "posix", WorkLimit(len(text)))
        if mistake is None and not _shows_powershell(other):
            return other, "posix", None
    return script, expected, doubt


def _shows_powershell(script: Block) -> bool:
    """By its commands, and not by its text, which may only be writing or quoting some PowerShell."""
    return any(isinstance(stage, Command) and _is_powershell(stage) for stage in stages_in(script))


def _is_powershell(command: Command) -> bool:
    sources = [word.source for word in command.words]
    if command.written or any(redirect.target.source == "$null" for redirect in command.redirects):
        return True
    if not sources:
        return False
    variable = _PLAIN_VARIABLE(sources[0])
    is_assignment = variable is not None and (variable[1] == "=" or sources[1:2] == ["="])
    return is_assignment or is_plainly_a_cmdlet(sources[0]) or any(map(_POWERSHELL_VARIABLE, sources))


def _words_in(script: Block) -> Iterator[Word]:
    for stage in stages_in(script):
        yield from stage.words
        yield from (redirect.target for redirect in stage.redirects)


def _has_backquotes(word: Word) -> bool:
    return any(substitution.opener == "`" for substitution in word.substitutions)
