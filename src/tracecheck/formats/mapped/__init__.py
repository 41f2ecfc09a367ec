"""Home-made logs, read as `[input.map]` says."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from jsonpointer import JsonPointer
from msgspec import Struct
from msgspec.structs import astuple, replace

from tracecheck._util.fields import FieldPath
from tracecheck.formats.base import Format, Match, Reader
from tracecheck.inputs.encoding import UnreadableError
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT, Aspect

_KINDS = ("system", "user", "model", "call", "result", "end")


class RecordMap(Struct, frozen=True, eq=False):
    """Which records are one kind of event, and where its fields are."""

    fits: Callable[[Any], bool]
    time: FieldPath | None = None
    agent: FieldPath | None = None
    text: FieldPath | None = None
    model: FieldPath | None = None
    input_tokens: FieldPath | None = None
    output_tokens: FieldPath | None = None
    cached_tokens: FieldPath | None = None
    cost: FieldPath | None = None
    each: FieldPath | None = None
    tool: FieldPath | None = None
    args: FieldPath | None = None
    id: FieldPath | None = None
    output: FieldPath | None = None
    error: FieldPath | None = None
    ok: bool | FieldPath | Callable[[Any], bool] | None = None

    @property
    def paths(self) -> list[tuple[str, ...]]:
        """The places in a record that this table reads."""
        fields = (field for field in astuple(self) if isinstance(field, FieldPath))
        return [tuple(JsonPointer(field.pointer).parts) for field in fields]


class InputMap(Struct, frozen=True):
    """Each of `tables` is a system, user, model, call, result or end. `included` is the map of the files before."""

    run: FieldPath | None
    events: FieldPath | None
    tables: tuple[tuple[str, RecordMap], ...]
    included: "InputMap | None" = None

    def kinds_of(self, record: Any) -> list[tuple[str, RecordMap]]:
        """Where two tables of a kind fit, the later one counts."""
        fitting = {name: table for name, table in self.tables if table.fits(record)}
        return [(name, fitting[name]) for name in _KINDS if name in fitting]

    def recognises(self, record: Any) -> bool:
        return self._fits(record) or (self.included is not None and self.included.recognises(record))

    def fitted_to(self, records: list[Any]) -> "InputMap":
        """The sum of the maps that these records fit. Another log's map must not vouch for what this one lacks."""
        earlier = self.included
        if earlier is None or not any(map(earlier.recognises, records)):
            return replace(self, included=None)
        earlier = earlier.fitted_to(records)
        if not any(map(self._fits, records)):
            return earlier
        return InputMap(self.run or earlier.run, self.events, earlier.tables + self.tables)

    def as_format(self) -> Format:
        kinds = {name for name, _ in self.tables}
        has_text = all(table.text for name, table in self.tables if name == "model")
        shown: dict[Aspect, tuple[bool, str]] = {
            "model_calls": ("model" in kinds, "model table"),
            "tool_calls": ("call" in kinds, "call table"),
            "user": ("user" in kinds, "user table"),
            "model_text": ("model" in kinds and has_text, "text for model turns"),
            "tool_outputs": (any(table.output for _, table in self.tables), "output field"),
        }
        return replace(
            FORMAT,
            reader=partial(_reader, self),
            records=frozenset(aspect for aspect, (is_mapped, _) in shown.items() if is_mapped),
            lacks={aspect: f"[input.map] has no {what}" for aspect, (_, what) in shown.items()},
        )

    def _fits(self, record: Any) -> bool:
        events = [record] if self.events is None else self.events.get(record)
        return type(events) is list and any(map(self.kinds_of, events))


def _reader(input_map: InputMap, file: TraceFile) -> Reader:
    from tracecheck.formats.mapped.reader import MappedReader

    return MappedReader(input_map, file)


def _without_a_map(file: TraceFile) -> NoReturn:
    raise UnreadableError("the format map needs an [input.map] table in the rule file")


FORMAT = Format(
    name="map",
    reader=_without_a_map,
    recognises=lambda record: Match.NO,  # only the rule file can tell
    records=frozenset(CONTENT),
    saved_by="[describe your own log](#home-made-logs)",
    failures="as mapped, else guessed",
    tokens="as mapped",
    omits_empty_outputs=True,
    end="as mapped, else inferred",
    limits="What the map leaves out is not recorded.",
)
