"""Finds the line that a JSON pointer leads to in a pretty-printed record."""

import json
import re

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")


class LineFinder:
    """Works only when asked, and walks each container once, so that only records with findings pay."""

    __slots__ = ("_children", "_line", "_source")

    def __init__(self, line: int, source: str) -> None:
        self._line = line
        self._source = source
        self._children: dict[int, dict[str, tuple[int, int]]] = {}

    def find(self, line: int, pointer: str) -> int:
        if line != self._line or "\n" not in self._source:
            return line
        at = 0
        for part in pointer.split("/")[1:]:
            if at not in self._children:
                self._children[at] = self._walk(at, line)
            child = self._children[at].get(part.replace("~1", "/").replace("~0", "~"))
            if child is None:
                break
            at, line = child
        return line

    def _walk(self, at: int, line: int) -> dict[str, tuple[int, int]]:
        """The offset and the line of each child of the container at this offset."""
        source, counted_to = self._source, at
        opener = source[at]
        children: dict[str, tuple[int, int]] = {}
        if opener not in "[{":
            return children
        at = self._skip(at + 1)
        while source[at] not in "]}":
            key = str(len(children))
            if opener == "{":
                key, at = _DECODER.raw_decode(source, at)
                at = self._skip(at)
            line += source.count("\n", counted_to, at)
            counted_to = at
            children[key] = (at, line)
            at = self._skip(_DECODER.raw_decode(source, at)[1])
        return children

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self._source, at)
        return gap.end() if gap else at
