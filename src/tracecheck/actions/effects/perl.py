"""`perl -i`: the files that it edits, and what its substitutions show of the edit."""

import re
from collections.abc import Iterator

from tracecheck.actions.action import NO_LINES, UNSEEN_LINES, Action, Lines
from tracecheck.actions.argv import Argv
from tracecheck.actions.effects.lines import net, together, without_expansions
from tracecheck.actions.effects.sed import delimited
from tracecheck.actions.effects.site import Site
from tracecheck.actions.effects.substitutions import samples_of, substitution

_SUBSTITUTION = re.compile(r"[\s;]*+s([/|#!~,:@%{])")
_FLAGS = re.compile(r"[a-z]*+")
_FILTER = re.compile(r"\s*+(?:print\s++(?:unless\s*+|if\s*+!\s*+)|\$_\s*+=\s*+(?:''|\"\")\s*+if\s*+)m?/")
_QUOTED = re.compile(r"\\Q((?:[^\\]++|\\[^E])*+)(?:\\E)?", re.DOTALL)
_SPECIAL = re.compile(r"\\.|([()\[\]{}|?*+.^$])", re.DOTALL)


def perl(site: Site, argv: Argv) -> Iterator[Action]:
    scripts = argv.values_of("-e", "-E")
    # Without a script on the line, `-i` may be an option of the script that is named.
    is_own_option = bool(scripts) or (len(site.by.words) > 1 and site.by.words[1].text.startswith("-"))
    if not (argv.has("-i") and is_own_option):
        return
    added, removed = _edit("\n".join(word.text for word in scripts), prints_all=argv.has("-p"))
    if not all(word.literal for word in scripts):
        added, removed = without_expansions(added.known), without_expansions(removed.known)
    for file in argv.operands if scripts else argv.operands[1:]:
        yield from site.edit(file, added, removed)


def _edit(script: str, *, prints_all: bool) -> tuple[Lines, Lines]:
    start = _FILTER.match(script)
    if start and (test := delimited(script, start.end(), "/")) and script[test[1] :].strip("; \n") in ("", "i"):
        return NO_LINES, samples_of(_unquoted(test[0]), is_extended=True).lines
    added, removed, at = [], [], 0
    while found := _substitution_at(script, at):
        regex, replacement, flags, at = found
        new, old = substitution(_unquoted(regex), replacement, is_extended=True, is_perl=True)
        added.append(UNSEEN_LINES if "e" in flags else new)
        removed.append(old)
    if not (at and prints_all) or script[at:].strip("; \n"):
        added.append(UNSEEN_LINES)
        removed.append(UNSEEN_LINES)
    return net(together(added), together(removed))


def _substitution_at(script: str, at: int) -> tuple[str, str, str, int] | None:
    """Its regex, replacement and flags, and where it ends."""
    start = _SUBSTITUTION.match(script, at)
    if start is None:
        return None
    is_braced = start[1] == "{"
    closer = "}" if is_braced else start[1]
    regex = delimited(script, start.end(), closer)
    if regex is None or (is_braced and not script.startswith("{", regex[1])):
        return None
    replacement = delimited(script, regex[1] + is_braced, closer)
    flags = replacement and _FLAGS.match(script, replacement[1])
    return (regex[0], replacement[0], flags[0], flags.end()) if replacement and flags else None


def _unquoted(regex: str) -> str:
    r"""With what stands between `\Q` and `\E` escaped."""
    return _QUOTED.sub(lambda quoted: _SPECIAL.sub(lambda it: f"\\{it[1]}" if it[1] else it[0], quoted[1]), regex)
