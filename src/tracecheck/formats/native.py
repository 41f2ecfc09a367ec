"""tracecheck's own format: one event a line."""

from collections.abc import Iterable
from typing import Any

from tracecheck._util.text import did_you_mean
from tracecheck.formats.base import SHAPE_ERRORS, Reader, expect
from tracecheck.inputs.documents import Record
from tracecheck.trace.events import GAPS, TODO_STATUSES, MalformedError, Todo
from tracecheck.trace.file import Trace
from tracecheck.trace.run import Run

TYPES = ("start", "system", "user", "model", "tool_call", "tool_result", "todos", "compaction", "end")
_TYPES = frozenset(TYPES)


class NativeReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._runs: dict[Any, Run] = {}

    def feed(self, records: Iterable[Record]) -> None:
        """The common events are handled in this one loop, since a call a record would cost a tenth of the time."""
        runs = self._runs
        for line, pointer, event in records:
            try:
                try:
                    kind = event["type"]
                    run = runs[event["run"] if "run" in event else None]  # noqa: SIM401 - faster than get
                except KeyError:
                    if (opened := self._open(line, pointer, event)) is None:
                        continue
                    run = opened
                if kind == "model":
                    text = event.get("text")
                    if type(text) is not str:
                        text = _text(event)
                    if event.get("tool_calls"):
                        self.trace.warn(
                            line, '"tool_calls" on a model event is ignored; only tool_call events are calls'
                        )
                    run.model(
                        line, pointer, text, event.get("model"), event.get("input_tokens"), event.get("output_tokens")
                    )
                elif kind == "tool_call":
                    args = event["args"] if "args" in event else _absent_arguments(event)
                    tool = event.get("tool")
                    if ("ok" in event or "output" in event) and not _awaits_result(event):
                        ok = _flag(event)
                        run.result(line, pointer, run.call(line, pointer, tool, args), event.get("output"), ok)
                    else:
                        run.call(line, pointer, tool, args, event.get("id"))
                elif kind == "tool_result":
                    ok = event.get("ok")
                    if ok is not True and ok is not None:
                        ok = _flag(event)
                    run.result(line, pointer, event.get("id"), event.get("output"), ok)
                elif kind == "user":
                    text = event.get("text")
                    run.user(line, pointer, text if type(text) is str else _text(event))
                else:
                    self._read_rare(run, line, pointer, event)
            except SHAPE_ERRORS as error:
                self.reject(line, event, error)

    def finish(self) -> None:
        for run in self._runs.values():
            run.close(ended=False)
        self._runs.clear()

    @staticmethod
    def ends_run(record: Any) -> bool:
        return bool(record["type"] == "end")

    def is_between_runs(self) -> bool:
        return not self._runs

    def _open(self, line: int, pointer: str, event: dict[str, Any]) -> Run | None:
        """Open a run at its first event. None if that event needs no more reading."""
        kind, name = event.get("type"), event.get("run")
        if kind not in _TYPES:
            self._unknown_type(kind)
            return None
        run = self._runs[name] = self.trace.open_run(line, pointer, name)
        if kind != "start":
            return run
        expect(event.get("meta"), dict, "meta")
        expect(event.get("unknown"), list, "unknown")
        run.meta = event.get("meta") or {}
        for gap in event.get("unknown") or ():
            if gap not in GAPS:
                raise MalformedError(f'"unknown" takes {", ".join(GAPS)}, not {self.trace.quote.value(gap)}')
            run.hide(gap, "its start event says so")
        return None

    def _read_rare(self, run: Run, line: int, pointer: str, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "end":
            run.state_totals(line, pointer, event.get("input_tokens"), event.get("output_tokens"))
            self._runs.pop(event.get("run")).close(ended=event.get("cut_off") is not True)
        elif kind == "system":
            run.system(line, pointer, _text(event))
        elif kind == "start":
            self._runs.pop(event.get("run")).close(ended=False)
            self._open(line, pointer, event)
        elif kind == "todos":
            run.set_todos(line, pointer, _todos(event.get("items")))
        elif kind == "compaction":
            run.compaction(line, pointer)
        else:
            self._unknown_type(kind)

    def _unknown_type(self, kind: Any) -> None:
        if kind is None:
            raise MalformedError('this event has no "type"')
        if kind not in self.trace.options.ignore_types:
            hint = did_you_mean(str(kind), TYPES) or "; list it in [input] ignore_types to skip it"
            raise MalformedError(f"unknown event type {self.trace.quote.value(kind)}{hint}")


def _text(event: dict[str, Any]) -> str:
    expect(event.get("text"), str, "text")
    if "text" not in event and "content" in event:
        raise MalformedError('this event has "content" but no "text"; the key is "text"')
    return event.get("text") or ""


def _flag(event: dict[str, Any]) -> bool | None:
    ok: bool | None = event.get("ok")
    if ok is not True:
        expect(ok, bool, "ok")
    return ok


def _awaits_result(event: dict[str, Any]) -> bool:
    """Serialisers write unset fields as null, so a call with an id and a null `ok` holds no result yet."""
    return event.get("ok", True) is None and event.get("output") is None and event.get("id") is not None


def _absent_arguments(event: dict[str, Any]) -> dict[str, Any]:
    for key in ("arguments", "input"):
        if key in event:
            raise MalformedError(f'this tool_call has "{key}" but no "args"; the key is "args"')
    return {}


def _todos(items: Any) -> tuple[Todo, ...]:
    if type(items) is not list or not all(type(item) is dict and item.get("status") in TODO_STATUSES for item in items):
        raise MalformedError(f'"items" must be a list of objects whose "status" is one of {", ".join(TODO_STATUSES)}')
    return tuple(Todo(str(item.get("text", "")), item["status"]) for item in items)
