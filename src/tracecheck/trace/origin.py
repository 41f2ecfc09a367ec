"""Where an event was recorded, when it happened, and which agent it belongs to."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from msgspec import Struct

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import canonical, compact, has_no_float, value_at, with_exact_integers
from tracecheck.trace.times import seconds_of

MAIN_AGENT = "main"
# For a subagent whose name is not recorded.
UNNAMED_AGENT = "subagent"
_POINTERS_KEPT = 256
_SEPARATORS = lazy_pattern(r"[\s,:]*")


class Place(NamedTuple):
    """`line` is where the record starts, and `exact_line` where `pointer` leads in a pretty-printed one."""

    file: str
    line: int
    pointer: str
    exact_line: int

    @property
    def place(self) -> "Place":
        return self


class Document:
    """The text of a record that is not a line of JSONL. `array` counts the top-level arrays opened so far.

    It may be only the part at `pointer`, which starts so many `lines` into the record.
    """

    __slots__ = ("_children", "_lines", "_pointer", "_source", "array")

    def __init__(self, source: str, pointer: str, array: int, lines: int = 0) -> None:
        self._lines = lines
        self.array = array
        self._source = source
        self._pointer = pointer
        self._children: dict[int, dict[str, tuple[int, int]]] = {}

    def lines_before(self, pointer: str) -> int:
        """Each container is walked once, and only when asked, so that only records with findings pay."""
        at, lines = 0, self._lines
        if "\n" not in self._source:
            return lines
        for part in pointer.removeprefix(self._pointer).split("/")[1:]:
            if at not in self._children:
                self._children[at] = self._walk(at, lines)
            child = self._children[at].get(part.replace("~1", "/").replace("~0", "~"))
            if child is None:
                break
            at, lines = child
        return lines

    def _walk(self, at: int, lines: int) -> dict[str, tuple[int, int]]:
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
                key, at = value_at(source, at)
                at = self._skip(at)
            lines += source.count("\n", counted_to, at)
            counted_to = at
            children[key] = (at, lines)
            at = self._skip(value_at(source, at)[1])
        return children

    def _skip(self, at: int) -> int:
        separators = _SEPARATORS.match(self._source, at)
        return separators.end() if separators else at


class Origin(Struct, frozen=True, gc=False):
    """It holds on to its record's text, so keep only its `place` where many are kept.

    `time` is as the log wrote it, since few checks need it parsed. `agent` is a subagent's name, or None.
    """

    file: str
    line: int
    pointer: str = ""
    record: bytes | Document = b""
    time: str | float | None = None
    agent: str | None = None

    def inside(self, pointer: str) -> "Origin":
        return Origin(self.file, self.line, self.pointer + pointer, self.record, self.time, self.agent)

    def each(self, pointer: str, items: list[Any]) -> Iterator[tuple["Origin", Any]]:
        """The items of the list at this pointer, each with its own origin."""
        base = self.pointer + pointer
        recurs = len(items) <= _POINTERS_KEPT and not self.pointer and pointer.count("/") < 2
        pointers = _first_pointers(base) if recurs else [f"{base}/{index}" for index in range(len(items))]
        file, line, record, time, agent = self.file, self.line, self.record, self.time, self.agent
        origins = map(Origin, repeat(file), repeat(line), pointers, repeat(record), repeat(time), repeat(agent))
        return zip(origins, items)  # noqa: B905 - there are pointers to spare

    def without_line_text(self) -> "Origin":
        """For what is held for long, and has no use for `exact`."""
        record = self.record if isinstance(self.record, Document) else b""
        return Origin(self.file, self.line, self.pointer, record, self.time, self.agent)

    def by(self, agent: Any) -> "Origin":
        name = agent if type(agent) is str and agent not in ("", MAIN_AGENT) else None
        return Origin(self.file, self.line, self.pointer, self.record, self.time, name)

    def when(self, time: Any) -> "Origin":
        """Give only the time of the event itself: one that is made up, or the whole record's, would pass a limit."""
        known = time if type(time) in (str, int, float) else None
        return Origin(self.file, self.line, self.pointer, self.record, known, self.agent)

    @property
    def seconds(self) -> float | None:
        """Since 1970."""
        return None if self.time is None else seconds_of(self.time)

    @property
    def place(self) -> Place:
        below = self.record.lines_before(self.pointer) if isinstance(self.record, Document) else 0
        return Place(self.file, self.line, self.pointer, self.line + below)

    @property
    def array(self) -> int:
        return self.record.array if isinstance(self.record, Document) else 0

    def exact(self, value: Any) -> Any:
        """A value from this record, with the integers beyond 64 bits that the fast parser read as floats."""
        return value if isinstance(self.record, Document) else with_exact_integers(value, self.record)

    def key_of(self, value: Any) -> str:
        """The same for values from this record, or from others, that are equal as JSON."""
        text = compact(value)
        return text if has_no_float(value) else canonical(self.exact(value) if "e+" in text else value)


@lru_cache(maxsize=8)
def _first_pointers(base: str) -> tuple[str, ...]:
    return tuple(f"{base}/{index}" for index in range(_POINTERS_KEPT))
