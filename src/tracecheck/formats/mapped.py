"""Home-made logs, read as `[input.map]` says."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

from msgspec import Struct
from msgspec.structs import replace

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck.formats.base import Format, Match, Reader
from tracecheck.formats.messages.content import text_of
from tracecheck.inputs.encoding import UnreadableError
from tracecheck.trace.gaps import CONTENT, Aspect
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder, TraceFile


class RecordMap(Struct, frozen=True):
    """Which records are one kind of event, and where its fields are."""

    fits: Callable[[Any], bool]
    text: FieldPath | None = None
    model: FieldPath | None = None
    input_tokens: FieldPath | None = None
    output_tokens: FieldPath | None = None
    each: FieldPath | None = None
    tool: FieldPath | None = None
    args: FieldPath | None = None
    id: FieldPath | None = None
    output: FieldPath | None = None
    error: FieldPath | None = None
    ok: bool | FieldPath | Callable[[Any], bool] | None = None


class InputMap(Struct, frozen=True):
    """`kinds` has any of system, user, model, call, result and end, in that order."""

    run: FieldPath | None
    events: FieldPath | None
    kinds: Mapping[str, RecordMap]

    def kinds_of(self, record: Any) -> Iterator[tuple[str, RecordMap]]:
        return ((name, kind) for name, kind in self.kinds.items() if kind.fits(record))

    def recognises(self, record: Any) -> bool:
        events = [record] if self.events is None else self.events.get(record)
        return type(events) is list and any(any(self.kinds_of(event)) for event in events)

    def as_format(self) -> Format:
        kinds = self.kinds
        shown: dict[Aspect, tuple[bool, str]] = {
            "model_calls": ("model" in kinds, "model table"),
            "tool_calls": ("call" in kinds, "call table"),
            "user": ("user" in kinds, "user table"),
            "model_text": ("model" in kinds and kinds["model"].text is not None, "text for model turns"),
            "tool_outputs": (any(kind.output for kind in kinds.values()), "output field"),
        }
        return replace(
            FORMAT,
            reader=partial(MappedReader, self),
            records=frozenset(aspect for aspect, (is_mapped, _) in shown.items() if is_mapped),
            lacks={aspect: f"[input.map] has no {what}" for aspect, (_, what) in shown.items()},
        )


class MappedReader(Reader):
    accounts_for_all = True

    def __init__(self, input_map: InputMap, file: TraceFile) -> None:
        super().__init__(file)
        self._map = input_map
        self._runs: dict[Any, Recorder] = {}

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
        for inner, event in at.each(self._map.events.pointer, events):
            try:
                self._read_event(inner, event, name, meta)
            except SHAPE_ERRORS as error:
                self.file.reject(inner, event, error)
        self.finish()

    def finish(self) -> None:
        for run in self._runs.values():
            run.close(False if "end" in self._map.kinds else None)
        self._runs.clear()

    def _open(self, at: Origin, name: Any, meta: dict[str, Any] | None) -> Recorder:
        run = self._runs[name] = self.file.open_run(at, name, meta)
        return run

    def _read_event(self, at: Origin, event: Any, name: Any, meta: dict[str, Any] | None) -> None:
        kinds = list(self._map.kinds_of(event))
        if not kinds:
            self.file.warn(at.line, "a record that fits no table of [input.map] was skipped")
        for kind, fields in kinds:
            run = self._runs.get(name) or self._open(at, name, meta)
            _record(run, at, event, kind, fields)
            if kind == "end":
                self._runs.pop(name).close(ended=True)


def _record(run: Recorder, at: Origin, event: Any, kind: str, fields: RecordMap) -> None:
    tokens = _value_at(fields.input_tokens, event), _value_at(fields.output_tokens, event)
    if kind in ("system", "user"):
        (run.user if kind == "user" else run.system)(at, text_of(_required(fields.text, event)))
    elif kind == "model":
        run.turn(at, text_of(_value_at(fields.text, event)), _value_at(fields.model, event), *tokens)
    elif kind == "call":
        _record_calls(run, at, event, fields)
    elif kind == "result":
        run.result(at, _value_at(fields.id, event), *_outcome(fields, event))
    else:
        run.totals(at, *tokens)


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
    end="as mapped, else inferred",
    limits="What the map leaves out is not recorded.",
)
