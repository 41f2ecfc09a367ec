"""One `[remember]` table in one run: the latest value for each key, and where it was learnt."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from tracecheck.predicates.expressions.values import Shape, UndecidedError, shape_of
from tracecheck.trace.origin import Place


class TableEntry(Struct, gc=False):
    """`value` is an UndecidedError if it may or may not have been learnt. Calls from the index `since` on see it."""

    value: Any
    place: Place
    since: int
    # Its position among all that the table has learnt.
    serial: int = 0
    # What it replaced, while a call that started before it is still open.
    earlier: "TableEntry | None" = None


class Remembered:
    __slots__ = ("doubt", "entries", "is_plain", "key_shapes", "lapse", "latest", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.entries: dict[Any, TableEntry] = {}
        self.key_shapes: set[Shape] = set()
        self.latest: TableEntry | None = None
        # No entry was ever in doubt.
        self.is_plain = True
        # The latest result that the trace does not show, and which may have set any key.
        self.doubt: TableEntry | None = None
        # Why the latest result that gave no key gave none.
        self.lapse: str | None = None

    def add(self, key: Any, entry: TableEntry, latest_open: int | None) -> None:
        """`latest_open` is the index of the latest call that may yet ask how things stood at its start."""
        self.entries[key] = _on_top(self._numbered(entry), self.entries.get(key), latest_open)
        self.key_shapes.add(shape_of(key))

    def add_doubt(self, entry: TableEntry, latest_open: int | None) -> None:
        self.doubt = _on_top(self._numbered(entry), self.doubt, latest_open)

    def inherit(self, earlier: "Remembered") -> None:
        """Take what was learnt before this run's first call."""
        for key, entry in earlier.entries.items():
            self.add(key, TableEntry(entry.value, entry.place, 0), None)
        self.lapse = earlier.lapse
        if earlier.doubt is not None:
            self.add_doubt(TableEntry(earlier.doubt.value, earlier.doubt.place, 0), None)

    def _numbered(self, entry: TableEntry) -> TableEntry:
        entry.serial, self.latest = 0 if self.latest is None else self.latest.serial + 1, entry
        self.is_plain &= type(entry.value) is not UndecidedError
        return entry


def _on_top(entry: TableEntry, replaced: TableEntry | None, latest_open: int | None) -> TableEntry:
    if replaced is not None and latest_open is not None:
        entry.earlier = replaced if replaced.since <= latest_open else replaced.earlier
    return entry


class TableView(Mapping[Any, Any]):
    """A table as the call with this index saw it. Each entry that is read is added to `read`."""

    __slots__ = ("_index", "_read", "table")

    def __init__(self, table: Remembered, index: int, read: list[TableEntry]) -> None:
        self.table = table
        self._index = index
        self._read = read

    def __getitem__(self, key: Any) -> Any:
        entry, doubt = self._seen(self.table.entries.get(key)), self._seen(self.table.doubt)
        if doubt is not None and (entry is None or entry.serial < doubt.serial):
            entry = doubt
        if entry is None:
            self._refuse_if_never_filled()
            raise KeyError(key)
        self._read.append(entry)
        if type(entry.value) is UndecidedError:
            raise self._in_doubt(entry)
        return entry.value

    def __iter__(self) -> Iterator[Any]:
        self._refuse_if_never_filled()
        if (doubt := self._seen(self.table.doubt)) is not None:
            raise self._in_doubt(doubt)
        for key, latest in self.table.entries.items():
            if (entry := self._seen(latest)) is not None:
                if type(entry.value) is UndecidedError:
                    raise self._in_doubt(entry)
                yield key

    def __len__(self) -> int:
        table = self.table
        is_all_seen = table.is_plain and table.latest is not None and table.latest.since <= self._index
        return len(table.entries) if is_all_seen else sum(1 for _ in self)

    def __bool__(self) -> bool:
        return any(True for _ in self)

    def _seen(self, entry: TableEntry | None) -> TableEntry | None:
        while entry is not None and entry.since > self._index:
            entry = entry.earlier
        return entry

    def _in_doubt(self, entry: TableEntry) -> UndecidedError:
        root_cause = entry.value.reason.rpartition(" is in doubt: ")[2]
        return UndecidedError(f"an earlier result for {self.table.name} is in doubt: {root_cause}", is_unrecorded=True)

    def _refuse_if_never_filled(self) -> None:
        """A misspelt `key` must not read as a table that is simply empty."""
        if self.table.lapse is not None and not self.table.entries:
            raise UndecidedError(f"no result gave {self.table.name} a key: {self.table.lapse}")
