"""A large document that is mostly one list of runs, read an item at a time.

Its first record is the document up to the first item, so that it is detected and read as a small one would be.
"""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import value_at

# By the key of the list: whether this is such a document, given the members before the list, and its first item.
LongLists = Mapping[str, Callable[[dict[str, Any], Any], bool]]
_SPACE = "[ \t\r\n]*+"
_MEMBER = lazy_pattern(rf'[{{,]{_SPACE}("[^"\\]*+"){_SPACE}:{_SPACE}')
_LIST = lazy_pattern(rf"\[{_SPACE}")
_GAP = lazy_pattern(_SPACE)


class LaterItem(Struct, frozen=True):
    """An item after the first, with the members that came before its list."""

    value: Any
    before: dict[str, Any]


class AfterList(Struct, frozen=True):
    """The members that follow the list, with the list itself empty."""

    members: dict[str, Any]


class ListOpening(Struct, frozen=True):
    key: str
    before: dict[str, Any]
    # Where its first item ends in the text.
    end: int


def opening_in(text: str, at: int, lists: LongLists) -> ListOpening | None:
    """Of the object that starts here. None also if the text stops before its first item ends."""
    if not text.startswith("{", at) or not any(f'"{key}"' in text for key in lists):
        return None
    before: dict[str, Any] = {}
    try:
        while member := _MEMBER.match(text, at):
            key = member[1][1:-1]
            if key in lists and (opened := _LIST.match(text, member.end())):
                item, end = value_at(text, opened.end())
                return ListOpening(key, before, end) if lists[key](before, item) else None
            before[key], at = value_at(text, member.end())
            at = gap.end() if (gap := _GAP.match(text, at)) else at
    except (ValueError, RecursionError):  # reading it whole says what is wrong
        pass
    return None
