"""tracecheck's own format: one event a line."""

from typing import Any

from msgspec import Struct

from tracecheck._util.text import did_you_mean
from tracecheck._util.values import first
from tracecheck.formats.base import Format, Match, Reader
from tracecheck.formats.messages.parts import outcome_of, tell_note, unread_keys
from tracecheck.formats.messages.stops import STOP_KEYS, is_cut_short, is_for_calls
from tracecheck.formats.shared.announced import Announced
from tracecheck.trace.events import TODO_STATUSES, Todo
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT, EVERYTHING, Aspect
from tracecheck.trace.malformed import MalformedError, expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import sightings

_KEYS = {
    kind: frozenset(f"type run ts time timestamp agent guard {names}".split())
    for kind, names in {
        "start": "meta unknown lacks tools todo_tools",
        "system": "text",
        "user": "text by_button",
        "model": "text model input_tokens output_tokens cached_tokens cost",
        "tool_call": "tool args id alias ok output denied actions",
        "tool_result": "id tool ok output running denied unknown",
        "todos": "items",
        "compaction": "text summary",
        "aside": "text",
        "meta": "meta",
        "folder": "path root",
        "end": "input_tokens output_tokens cached_tokens cost seconds cut_off",
    }.items()
}
TYPES = tuple(_KEYS)
_OTHER_GAPS: tuple[Aspect, ...] = ("subagents", "compactions", "end_marker")
_FLAGS = frozenset({"is_error", "isError", "error", "status", "success", "exit_code"})
_STAMPS = frozenset({"agent", "time", "timestamp", "ts"})
_NO_KEYS: frozenset[str] = frozenset()
# What other logs call a key. It is read where the right one is absent.
_NEIGHBOURS = {
    "text": ("message", "response"),
    "args": ("parameters", "params"),
    "output": ("result", "content", "stdout"),
}


class _Stop(Struct, frozen=True):
    """Why a model stopped, where an event says so, and the run's counts with that turn."""

    at: Origin
    reason: Any
    turns: int
    calls: int


class NativeReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._runs: dict[Any, Recorder] = {}
        self._announced = Announced()
        self._stops: dict[Recorder, _Stop] = {}
        # A rule file may skip a log's own events of these names.
        self._types = frozenset(TYPES) - file.options.ignore_types.intersection(("aside", "meta", "folder"))

    def read(self, at: Origin, record: Any) -> None:
        try:
            if not _STAMPS.isdisjoint(record):
                at = at.when(first(record, "time", "timestamp", "ts")).by(record.get("agent"))
            kind = record["type"]
            run = self._runs[record["run"] if "run" in record else None]  # noqa: SIM401 - faster than get
        except KeyError:
            if (opened := self._open(at, record)) is None:
                return
            run = opened
        if self._announced.by_run or not _KEYS.get(kind, _NO_KEYS).issuperset(record):
            record = self._with_neighbours(run, at, record)
        if kind == "model":
            text = record.get("text")
            text = text if type(text) is str else _text(record)
            get = record.get
            run.turn(
                at, text, get("model"), get("input_tokens"), get("output_tokens"), get("cached_tokens"), get("cost")
            )
        elif kind == "tool_call":
            args = record["args"] if "args" in record else _absent_arguments(record)
            denied = _flag(record, "denied") if "denied" in record else None
            if denied or (("ok" in record or "output" in record) and not _awaits_result(record)):
                ok = _flag(record)
                call = run.call(at, record.get("tool"), args, None, record.get("alias"))
                run.result(at, call, record.get("output"), ok, None, denied)
            else:
                run.call(at, record.get("tool"), args, record.get("id"), record.get("alias"))
        elif kind == "tool_result":
            if record.get("ok") is True and "running" not in record and "denied" not in record:
                run.result(at, record.get("id"), record.get("output"), True)
            else:
                _other_result(run, at, record)
        elif kind == "user":
            text = record.get("text")
            run.user(at, text if type(text) is str else _text(record), record.get("by_button") is True)
        else:
            self._read_rare(run, at, record)

    def finish(self) -> None:
        for run in self._runs.values():
            self._announced.settle(run)
            self._close(run, ended=None if run.is_lacking("end_marker") else False)
        self._runs.clear()

    def give_up_on(self, call_id: str) -> None:
        """For a guard, which cannot wait for the end of the run."""
        self._runs[None].give_up_on(call_id)

    def ends_run(self, record: Any) -> bool:
        return bool(record["type"] == "end")

    def is_between_runs(self) -> bool:
        return not self._runs

    def _open(self, at: Origin, event: dict[str, Any]) -> Recorder | None:
        """Open a run at its first event. None if that event needs no more reading."""
        kind, name = event.get("type"), event.get("run")
        if kind not in self._types:
            self._unknown_type(kind)
            return None
        run = self._runs[name] = self.file.open_run(at, name, event.get("meta") if kind == "start" else None)
        if kind != "start":
            return run
        expect(event.get("meta"), dict, "meta")
        expect(event.get("unknown"), list, "unknown")
        for gap in event.get("unknown") or ():
            if gap not in CONTENT:
                raise MalformedError(f'"unknown" takes {", ".join(CONTENT)}, not {self.file.quote.value(gap)}')
            run.lacks(gap, "its start event says so")
        for gap in _OTHER_GAPS if type(event.get("lacks")) is list else ():
            if gap in event["lacks"]:
                run.lacks(gap, "its start event says so")
        run.follows_todo_tools = event.get("todo_tools") is True
        if type(event.get("tools")) is list:
            run.offers(at, event["tools"])
        if not _KEYS["start"].issuperset(event):
            self._with_neighbours(run, at, event)
        return None

    def _with_neighbours(self, run: Recorder, at: Origin, event: dict[str, Any]) -> dict[str, Any]:
        """The event under the right names. Its other keys are put to the test."""
        kind = event["type"]
        if kind in ("model", "start", "end"):
            self._announced.settle(run)
        if (
            (known := _KEYS.get(kind)) is None
            or kind not in self._types
            or (kind == "start" and run.start.at.line != at.line)
        ):
            return event
        event = dict(event)
        if kind == "tool_call" and event.get("id") is not None and event.keys().isdisjoint(("ok", "output")):
            known -= {"ok", "output"}  # its result is an event of its own
        for key, others in _NEIGHBOURS.items():
            for other in others if key in known and key not in event else ():
                if other in event and (key != "text" or type(event[other]) is str):
                    event[key] = event.pop(other)
        if "ok" in known and event.get("ok") is None and (ok := outcome_of(event)) is not None:
            event["ok"] = ok
        if kind == "model" and (reason := first(event, *STOP_KEYS)) is not None:
            self._take_stop(run)
            self._stops[run] = _Stop(at, reason, run.turns + 1, run.calls)
        run.aside(at, "an error", event.get("error"))
        self._announced.note_read(run, {key: event[key] for key in known.intersection(event)})
        for note in unread_keys(event, known | _FLAGS):
            if (
                kind == "tool_call"
                and type(note.value) is dict
                and event.keys().isdisjoint(("args", "arguments", "input"))
            ):
                event["args"] = None
            if kind == "model" and sightings({note.name: note.value}):
                self._announced.add(run, at, note.name, note.value, note.read)
            else:
                tell_note(at, note, run)
        return event

    def _take_stop(self, run: Recorder) -> _Stop | None:
        stop = self._stops.pop(run, None)
        if stop is not None and stop.calls == run.calls and is_for_calls(stop.reason):
            run.stopped_for_no_call(stop.at)
        return stop

    def _close(self, run: Recorder, *, ended: bool | None) -> None:
        stop = self._take_stop(run)
        run.close(False if stop is not None and stop.turns == run.turns and is_cut_short(stop.reason) else ended)

    def _read_rare(self, run: Recorder, at: Origin, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind not in self._types:
            self._unknown_type(kind)
        elif kind == "end":
            run.totals(at, *map(event.get, ("input_tokens", "output_tokens", "cached_tokens", "cost", "seconds")))
            self._close(self._runs.pop(event.get("run")), ended=event.get("cut_off") is not True)
        elif kind == "system":
            run.system(at, _text(event))
        elif kind == "start":
            self._close(self._runs.pop(event.get("run")), ended=False)
            self._open(at, event)
        elif kind == "todos":
            run.todos(at, _todos(event.get("items")))
        elif kind == "aside":
            run.aside(at, "an aside", event.get("text"))
        elif kind == "folder":
            if type(event.get("path")) is not str or not event["path"]:
                raise MalformedError('a folder event needs a "path"')
            run.working_folder(at, event["path"], bool(_flag(event, "root")))
        elif kind == "meta":
            expect(event.get("meta"), dict, "meta")
            run.add_meta(event.get("meta") or {})
        else:
            run.compaction(at)
            run.aside(at, "a summary", first(event, "summary", "text"))

    def _unknown_type(self, kind: Any) -> None:
        if kind is None:
            raise MalformedError('this event has no "type"')
        if kind not in self.file.options.ignore_types:
            hint = did_you_mean(str(kind), TYPES) or "; list it in [input] ignore_types to skip it"
            raise MalformedError(f"unknown event type {self.file.quote.value(kind)}{hint}")


def _text(event: dict[str, Any]) -> str:
    expect(event.get("text"), str, "text")
    if "text" not in event and "content" in event:
        raise MalformedError('this event has "content" but no "text"; the key is "text"')
    return event.get("text") or ""


def _flag(event: dict[str, Any], key: str = "ok") -> bool | None:
    flag: bool | None = event.get(key)
    expect(flag, bool, key)
    return flag


def _other_result(run: Recorder, at: Origin, event: dict[str, Any]) -> None:
    call_id, output, running = event.get("id"), event.get("output"), event.get("running")
    ok, denied = _flag(event), _flag(event, "denied")
    if ok is None and not denied and running is True:
        run.launched(at, call_id, output)
    elif ok is None and not denied and event.get("unknown") is True:
        run.result_without_outcome(at, call_id, output)
    elif ok and running is False:  # it has ended, even if its text is only that of a launch
        run.result(at, run.launched(at, call_id, None), output, ok, None, denied)
    else:
        run.result(at, call_id, output, ok, None, denied)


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


def _recognises(record: dict[str, Any]) -> Match:
    kind = record.get("type")
    if (kind == "tool_call" and "tool" in record) or (kind in ("system", "user", "model") and "text" in record):
        return Match.SURE
    return (
        Match.MAYBE
        if kind in ("start", "model", "tool_call", "tool_result", "todos", "compaction", "end")
        else Match.NO
    )


FORMAT = Format(
    name="native",
    reader=NativeReader,
    recognises=_recognises,
    records=EVERYTHING,
    has_todo_events=True,
    omits_empty_outputs=True,
    saved_by="[write it yourself](traces.md#the-native-format)",
    failures="`ok`, else guessed",
    tokens="yes",
    end="marked",
)
