"""Home-made logs, read as `[input.map]` says."""

from typing import Any

from tracecheck._util.fields import FieldPath
from tracecheck.config.map_table import CallPart, EndPart, MapTable, MessagePart, ModelPart, Part, ResultPart, value_at
from tracecheck.formats.base import SHAPE_ERRORS, Reader, expect, text_of
from tracecheck.inputs.encoding import UnreadableError
from tracecheck.trace.events import MalformedError
from tracecheck.trace.file import Trace
from tracecheck.trace.run import Run


class MappedReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        if trace.options.input_map is None:
            raise UnreadableError("the format map needs an [input.map] table in the rule file")
        self._map: MapTable = trace.options.input_map
        self._runs: dict[Any, Run] = {}

    def read(self, line: int, pointer: str, record: Any) -> None:
        name = value_at(self._map.run, record)
        if self._map.events is None:
            self._read_event(line, pointer, record, name, None)
            return
        events = self._map.events.get(record)
        if type(events) is not list:
            raise MalformedError(f"this record has no list at {self._map.events}")
        meta = {key: value for key, value in record.items() if value is not events}
        self._open(line, pointer, name, meta)
        for index, event in enumerate(events):
            inner = f"{pointer}{self._map.events.pointer}/{index}"
            try:
                self._read_event(line, inner, event, name, meta)
            except SHAPE_ERRORS as error:
                self.reject(line, event, error, inner)
        self.finish()

    def finish(self) -> None:
        for run in self._runs.values():
            run.close(None if self._map.end is None else False)
        self._runs.clear()

    def _open(self, line: int, pointer: str, name: Any, meta: dict[str, Any] | None) -> Run:
        run = self._runs[name] = self.trace.open_run(line, pointer, name, meta)
        if self._map.user is None:
            run.hide("user", "[input.map] has no user table")
        if self._map.call is None:
            run.hide("tool_calls", "[input.map] has no call table")
        if not any(part is not None and part.output is not None for part in (self._map.call, self._map.result)):
            run.hide("tool_outputs", "[input.map] has no output field")
        if self._map.model is None:
            run.hide("model_calls", "[input.map] has no model table")
        if self._map.model is None or self._map.model.text is None:
            run.hide("model_text", "[input.map] has no text for model turns")
        return run

    def _read_event(self, line: int, pointer: str, event: Any, name: Any, meta: dict[str, Any] | None) -> None:
        parts = list(self._map.parts_for(event))
        if not parts:
            self.trace.warn(line, "a record that fits no table of [input.map] was skipped")
        for kind, part in parts:
            run = self._runs.get(name) or self._open(line, pointer, name, meta)
            _push(run, line, pointer, event, kind, part)
            if kind == "end":
                self._runs.pop(name).close(ended=True)


def _push(run: Run, line: int, pointer: str, event: Any, kind: str, part: Part) -> None:
    if isinstance(part, MessagePart):
        (run.user if kind == "user" else run.system)(line, pointer, text_of(_required(part.text, event)))
    elif isinstance(part, CallPart):
        _push_calls(run, line, pointer, event, part)
    elif isinstance(part, ResultPart):
        run.result(line, pointer, value_at(part.id, event), *_outcome(part, event))
    elif isinstance(part, EndPart):
        tokens = value_at(part.input_tokens, event), value_at(part.output_tokens, event)
        if isinstance(part, ModelPart):
            run.model(line, pointer, text_of(value_at(part.text, event)), value_at(part.model, event), *tokens)
        else:
            run.state_totals(line, pointer, *tokens)


def _push_calls(run: Run, line: int, pointer: str, event: Any, part: CallPart) -> None:
    calls = [event] if part.each is None else value_at(part.each, event)
    expect(calls, list, str(part.each))
    for item in calls or ():
        call = run.call(line, pointer, _required(part.tool, item), value_at(part.args, item), value_at(part.id, item))
        if part.has_outcome:
            run.result(line, pointer, call, *_outcome(part, item))


def _outcome(part: ResultPart, event: Any) -> tuple[Any, bool | None]:
    output = value_at(part.output, event)
    if error := value_at(part.error, event):
        return error if output is None else output, False
    if isinstance(part.ok, FieldPath):
        ok = value_at(part.ok, event)
        expect(ok, bool, str(part.ok))
        return output, ok
    if part.ok is None:
        return output, None
    return output, part.ok if isinstance(part.ok, bool) else part.ok.holds(event) is True


def _required(field: FieldPath, event: Any) -> Any:
    value = value_at(field, event)
    if value is None:
        raise MalformedError(f"[input.map] expects a value at {field}, and this record has none")
    return value
