"""A rule on a misspelt tool or field can never fire. This finds the names that were probably meant."""

import re
from collections.abc import Collection, Container, Iterator, Mapping, Sequence

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.text import Quoter
from tracecheck.actions.tools import tools_named
from tracecheck.predicates.names import Names
from tracecheck.rules.ruleset import RuleSet
from tracecheck.rules.slips import looks_like_a_regex

_OPPOSITES = ({"get", "set"}, {"get", "put"}, {"on", "off"}, {"min", "max"}, {"import", "export"}, {"push", "pull"})
_NAMESPACE = lazy_pattern(r"^.*(?:__|[.:/])(?=.)")
_WORD = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


def near_misses(rule_set: RuleSet, tools: Collection[str], quote: Quoter, aliases: Mapping[str, str]) -> Iterator[str]:
    """`tools` are those that the traces call or declare."""
    uses = [(f"rule {rule.id}", names, rule.names_permit) for rule in rule_set.rules for names in rule.tool_names()]
    for label, table in rule_set.tables.items():
        uses += ((f"[remember.{label}]", one.tool, False) for one in table.selector.with_inner() if one.tool)
    written = {name for _, names, _ in uses for name in names.written}
    for holder, names, only_permit in uses:
        covered = {one for pair in aliases.items() if names.has_either(*pair) for one in pair}
        for name in _suspects(names, tools):
            if only_permit and "*" in name:
                continue
            others = (tool for tool in tools if tool not in names and tool not in covered)
            # A tool that the rules name elsewhere is known to their author; only its spelling can betray a slip.
            close = [tool for tool in others if _is_close(name, tool, tool in written)]
            if close:
                meant = quote.text(min(close))
                yield f'{holder} names the tool "{name}", which is never called; did you mean "{meant}"?'


def nearest_field(wanted: str, pointers: Sequence[str], named: Container[str], *, loosely: bool) -> str | None:
    """The pointer that `wanted` misspells, or `loosely`, one that has all its words, as /file_path has /path's."""
    words = _words(wanted)
    plain = "".join(words)
    for pointer in pointers:
        other = "".join(_words(pointer))
        if re.sub(r"\d", "", plain) == re.sub(r"\d", "", other) and plain != other:
            continue  # another item of a list, or line2 beside line1
        if pointer in named and plain.removesuffix("s") == other.removesuffix("s"):
            continue  # the rule allows for both spellings
        if _is_typo(plain, other, known=pointer in named):
            return pointer
    if not loosely or not words:
        return None
    return next((one for one in pointers if one not in named and set(words) <= set(_words(one))), None)


def _suspects(names: Names, tools: Collection[str]) -> Iterator[str]:
    # A list that spells one tool in two ways is for several agents, and most of its tools are absent from any trace.
    is_for_several_agents = len(set(map(_plain, names.written))) < len(set(names.written))
    for name in names.written:
        if name in tools or looks_like_a_regex(name):
            continue
        if "*" in name and any(map(Names([name]).__contains__, tools)):
            continue
        if not (is_for_several_agents and tools_named(name)):
            yield name


def _is_close(name: str, tool: str, known: bool) -> bool:
    if "*" in name:
        glob = Names([name.casefold().replace(".*", "*")])
        return any(form.casefold() in glob for form in (tool, _NAMESPACE.sub("", tool)))
    return _is_typo(_plain(name), _plain(tool), known=known) and not _are_opposites(name, tool)


def _are_opposites(name: str, tool: str) -> bool:
    """A rule that forbids unlock_account is right, although only lock_account is ever called."""
    differing = sorted(set(_words(name)) ^ set(_words(tool)), key=len)
    if len(differing) != 2:
        return False
    return set(differing) in _OPPOSITES or differing[1] in (prefix + differing[0] for prefix in ("un", "de", "re"))


def _is_typo(wanted: str, seen: str, *, known: bool) -> bool:
    if wanted == seen:
        return True
    allowed = 0 if len(wanted) < 4 else 1 if len(wanted) < 10 or known else 2
    if not allowed or abs(len(wanted) - len(seen)) > allowed or len(set(wanted) ^ set(seen)) > 2 * allowed:
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(wanted, seen) <= allowed


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", _NAMESPACE.sub("", name)).casefold()


def _words(pointer: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(pointer)]
