"""Home-made logs, read as `[input.map]` says."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

from jsonpointer import JsonPointer
from msgspec import Struct
from msgspec.structs import astuple, replace

from tracecheck._util.fields import MISSING, FieldPath, pointer_step
from tracecheck.formats.base import Format, Match, Reader
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.shared.announced import Announced
from tracecheck.formats.shared.each import read_each
from tracecheck.inputs.encoding import UnreadableError
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT, Aspect
from tracecheck.trace.malformed import MalformedError, expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import HIDES, Sighting, sightings

_KINDS = ("system", "user", "model", "call", "result", "end")
_UNMAPPED = "not in [input.map]"
_MUST_OCCUR = ("text", "tool", "args", "output")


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
            reader=partial(MappedReader, self),
            records=frozenset(aspect for aspect, (is_mapped, _) in shown.items() if is_mapped),
            lacks={aspect: f"[input.map] has no {what}" for aspect, (_, what) in shown.items()},
        )

    def _fits(self, record: Any) -> bool:
        events = [record] if self.events is None else self.events.get(record)
        return type(events) is list and any(map(self.kinds_of, events))


class MappedReader(Reader):
    accounts_for_all = True

    def __init__(self, input_map: InputMap, file: TraceFile) -> None:
        super().__init__(file)
        self._map = input_map
        self._runs: dict[Any, Recorder] = {}
        self._announced = Announced()
        self._paths = {table: table.paths for _, table in input_map.tables}
        # The line of the first record that lacked a field, until one has it.
        self._never_found: dict[tuple[str, RecordMap, str], int | None] = {}
        self._before_any_run: dict[tuple[Sighting, ...], tuple[Origin, Any]] = {}

    def read(self, at: Origin, record: Any) -> None:
        name = _value_at(self._map.run, record)
        if self._map.events is None:
            self._read_event(at, record, name, None)
            return
        events = self._map.events.get(record)
        if type(events) is not list:
            raise MalformedError(f"this record has no list at {self._map.events}")
        meta = {key: value for key, value in record.items() if value is not events}
        self._open(at, name, meta)
        read_each(self.file, at.each(self._map.events.pointer, events), partial(self._read_event, name=name, meta=meta))
        self._close_runs()

    def finish(self) -> None:
        self._close_runs()
        for found, (at, event) in self._before_any_run.items():
            if any(aspect not in self.file.conventions.lacks for one in found for aspect in HIDES[one]):
                self.file.unread(at, _UNMAPPED, event)
        for (kind, table, key), line in self._never_found.items():
            if line is not None:
                self.file.error(
                    line, f"no {kind} record has the {key} that [input.map] expects at {getattr(table, key)}"
                )

    def _close_runs(self) -> None:
        for run in self._runs.values():
            self._announced.settle(run)
            run.close(False if any(name == "end" for name, _ in self._map.tables) else None)
        self._runs.clear()

    def _open(self, at: Origin, name: Any, meta: dict[str, Any] | None) -> Recorder:
        run = self._runs[name] = self.file.open_run(at, name, meta)
        while self._before_any_run:
            earlier_at, event = self._before_any_run.popitem()[1]
            run.unread(earlier_at, _UNMAPPED, event)
        return run

    def _read_event(self, at: Origin, event: Any, name: Any, meta: dict[str, Any] | None) -> None:
        kinds = self._map.kinds_of(event)
        if not kinds:
            self._read_unmapped(at, event, name)
            return
        run = self._runs.get(name) or self._open(at, name, meta)
        self._account_for(run, at, event, kinds)
        for kind, fields in kinds:
            _record(run, at, event, kind, fields)
            self._look_for_fields(at, event, kind, fields)
            if kind == "end":
                self._announced.settle(run)
                self._runs.pop(name).close(ended=True)

    def _read_unmapped(self, at: Origin, event: Any, name: Any) -> None:
        labels = event.values() if type(event) is dict else ()
        if any(type(label) is str and label in self.file.options.ignore_types for label in labels):
            return
        self.file.warn(at.line, "a record that fits no table of [input.map] was skipped")
        if found := sightings(event):
            if name in self._runs:
                self._runs[name].unread(at, _UNMAPPED, event)
            else:
                self._before_any_run.setdefault(tuple(found), (at, event))

    def _account_for(self, run: Recorder, at: Origin, event: Any, kinds: list[tuple[str, RecordMap]]) -> None:
        if any(kind == "model" for kind, _ in kinds):
            self._announced.settle(run)
        if type(event) is not dict:
            return
        paths = [path for _, table in kinds for path in self._paths[table]]
        mapped: list[Any] = [{"tool": _value_at(table.tool, event)} for _, table in kinds]
        others = list(_unmapped_keys(at, event, paths, mapped))
        self._announced.note_read(run, mapped)
        for inner, key, value in others:
            if sightings({key: value}):
                self._announced.add(run, inner, key, value, mapped)

    def _look_for_fields(self, at: Origin, event: Any, kind: str, table: RecordMap) -> None:
        items = [event] if table.each is None else _value_at(table.each, event) or ()
        for key in _MUST_OCCUR if items else ():
            if (
                (field := getattr(table, key))
                and self._never_found.setdefault((kind, table, key), at.line)
                and any(field.get(item) is not MISSING for item in items)
            ):
                self._never_found[kind, table, key] = None


def _unmapped_keys(
    at: Origin, value: dict[str, Any], paths: list[tuple[str, ...]], mapped: list[Any]
) -> Iterator[tuple[Origin, str, Any]]:
    """The structured values that none of the paths leads to. Those that one does lead to are added to `mapped`."""
    for key, item in value.items():
        below = [path[1:] for path in paths if path[0] == key]
        if below and type(item) is dict and all(below):
            yield from _unmapped_keys(at.inside(pointer_step(key)), item, below, mapped)
        elif below:
            mapped.append(item)
        elif type(item) in (dict, list) or (type(item) is str and item[:1] in ("{", "[")):
            yield at, key, item


def _record(run: Recorder, at: Origin, event: Any, kind: str, fields: RecordMap) -> None:
    usage = [
        _value_at(one, event) for one in (fields.input_tokens, fields.output_tokens, fields.cached_tokens, fields.cost)
    ]
    if fields.time or fields.agent:
        at = at.when(_value_at(fields.time, event)).by(_value_at(fields.agent, event))
    if kind in ("system", "user"):
        (run.user if kind == "user" else run.system)(at, text_of(_required(fields.text, event)))
    elif kind == "model":
        run.turn(at, text_of(_value_at(fields.text, event)), _value_at(fields.model, event), *usage)
    elif kind == "call":
        _record_calls(run, at, event, fields)
    elif kind == "result":
        run.result(at, _value_at(fields.id, event), *_outcome(fields, event))
    else:
        run.totals(at, *usage)


def _record_calls(run: Recorder, at: Origin, event: Any, fields: RecordMap) -> None:
    calls = [event] if fields.each is None else _value_at(fields.each, event)
    expect(calls, list, str(fields.each))
    for item in calls or ():
        call = run.call(at, _required(fields.tool, item), _value_at(fields.args, item), _value_at(fields.id, item))
        if fields.output or fields.error or fields.ok is not None:
            run.result(at, call, *_outcome(fields, item))


def _outcome(fields: RecordMap, event: Any) -> tuple[Any, bool | None]:
    output = _value_at(fields.output, event)
    if error := _value_at(fields.error, event):
        return error if output is None else output, False
    if isinstance(fields.ok, FieldPath):
        ok = _value_at(fields.ok, event)
        expect(ok, bool, str(fields.ok))
        return output, ok
    return output, fields.ok(event) if callable(fields.ok) else fields.ok


def _value_at(field: FieldPath | None, record: Any) -> Any:
    value = None if field is None else field.get(record)
    return None if value is MISSING else value


def _required(field: FieldPath | None, event: Any) -> Any:
    value = _value_at(field, event)
    if value is None:
        raise MalformedError(f"[input.map] expects a value at {field}, and this record has none")
    return value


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
