"""`find -delete`. What `find -exec` starts is a command of its own."""

import re
from collections.abc import Iterator

from tracecheck.actions.action import Action
from tracecheck.actions.argv import Argv
from tracecheck.actions.effects.site import SOME_WORD, Site

_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename")
_NOT = ("!", "-not")
_OR = ("-o", "-or", ",")
_IS_CACHE = re.compile(
    r"\.py(?:[co]|\[(?:co|oc|cod)\])$|(?:^|/)\.DS_Store$"
    r"|(?:^|[/*])(?:__pycache__|\.(?:pytest|mypy|ruff)_cache)(?:\*?$|/)"
).search


def find(site: Site, argv: Argv) -> Iterator[Action]:
    if argv.has("-delete") and not _deletes_only_caches([word.text for word in site.by.words[1:]]):
        yield from site.delete(SOME_WORD)


def _deletes_only_caches(words: list[str]) -> bool:
    """Whether each alternative names a cache before the `-delete`, or else only prunes."""
    is_cache = False
    for earlier, previous, word in zip(["", "", *words], ["", *words], words, strict=False):
        if previous in _NAME_TESTS:
            is_cache |= earlier not in _NOT and _IS_CACHE(word) is not None
        elif (word == "(" and previous in _NOT) or (word == "-delete" and not is_cache):
            return False
        elif word in _OR:
            if not is_cache and previous != "-prune":
                return False
            is_cache = False
    return True
