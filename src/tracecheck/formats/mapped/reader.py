"""Turns each record of a home-made log into the events whose tables it fits."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from tracecheck._util.fields import MISSING, FieldPath, pointer_step
from tracecheck.formats.base import Reader
from tracecheck.formats.mapped import InputMap, RecordMap
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.shared.announced import Announced
from tracecheck.formats.shared.each import read_each
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import MalformedError, expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import HIDES, Sighting, sightings

_UNMAPPED = "not in [input.map]"
_MUST_OCCUR = ("text", "tool", "args", "output")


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
