"""A rule on a misspelt tool can never fire. This finds the names that were probably meant."""

import re
from collections.abc import Collection, Iterator, Sequence

from tracecheck._util.text import Quoter
from tracecheck.predicates.names import Names
from tracecheck.rules.base import Rule

_NAMESPACE = re.compile(r"^.*(?:__|[.:/])(?=.)")


def near_misses(rules: Sequence[Rule], called: Collection[str], quote: Quoter) -> Iterator[str]:
    written = {name for rule in rules for names in rule.tool_names() for name in names.written}
    for rule in rules:
        for names in rule.tool_names():
            for name in names.written:
                if name in called or ("*" in name and any(tool in Names([name]) for tool in called)):
                    continue
                # A tool that the rules name elsewhere is known to their author; only its spelling can betray a slip.
                close = [tool for tool in called if tool not in names and _is_close(name, tool, tool in written)]
                if close:
                    meant = quote.text(min(close))
                    yield f'rule {rule.id} names the tool "{name}", which is never called; did you mean "{meant}"?'


def _is_close(name: str, tool: str, known: bool) -> bool:
    if "*" in name:
        return any(form.casefold() in Names([name.casefold()]) for form in (tool, _NAMESPACE.sub("", tool)))
    wanted, seen = _plain(name), _plain(tool)
    if wanted == seen:
        return True
    allowed = 0 if len(wanted) < 4 else 1 if len(wanted) < 10 or known else 2
    if not allowed or abs(len(wanted) - len(seen)) > allowed or len(set(wanted) ^ set(seen)) > 2 * allowed:
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(wanted, seen) <= allowed


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", _NAMESPACE.sub("", name)).casefold()
