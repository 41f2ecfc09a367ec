"""One event a line. A run lasts from `start` to `end`."""

from typing import Any

from tracecheck.formats.base import Reader
from tracecheck.formats.messages.content import text_of
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_EVENTS = frozenset({"start", "post_model", "pre_tool", "post_tool", "post_compact", "end"})
_KEYS = KnownKeys(
    "kind ts_ms source call_id history_len tools_count stage id signals iter ratio",
    output=KnownKeys("text tool_calls usage stop_reason reasoning"),
    action=KnownKeys("tool args call_id"),
    result=KnownKeys("ok content trace"),
)
_BOOKKEEPING = frozenset({"pre_model", "pre_compact", "sensor", "heartbeat", "budget_warning"})


class HarnessReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._run: Recorder | None = None

    def read(self, at: Origin, record: Any) -> None:
        kind = record["kind"]
        if kind not in _EVENTS:
            if kind in _BOOKKEEPING:
                self.file.account(at, record, _KEYS)
            else:
                self.file.unread(at, kind, record)
            return
        if type(time := record.get("ts_ms")) is int:
            at = at.when(time / 1000)
        if kind == "start":
            self.finish()
        run = self._run
        if run is None:
            run = self._run = self.file.open_run(at)
        run.account(at, record, _KEYS)
        if kind == "post_model":
            output = record["output"]
            usage = output.get("usage") or {}
            text = text_of(output.get("text"))
            run.turn(at, text, None, *map(usage.get, ("input_tokens", "output_tokens", "cached_input_tokens")))
        elif kind == "pre_tool":
            action = record["action"]
            run.call(at, action["tool"], action.get("args"), action.get("call_id"))
        elif kind == "post_tool":
            result = record["result"]
            ok, content = result.get("ok"), result.get("content")
            expect(ok, bool, "ok")
            output = result.get("trace") if ok is False and not content else content
            output = "" if output is None else output
            run.result(at, record.get("call_id"), output, ok)
        elif kind == "post_compact":
            run.compaction(at)
        elif kind == "end":
            self._run = None
            if at.time is not None:
                run.totals(at, None, None)  # it marks when the run ended
            run.close(ended=True)

    def finish(self) -> None:
        if self._run is not None:
            self._run.close(ended=False)
            self._run = None

    def ends_run(self, record: Any) -> bool:
        return bool(record["kind"] == "end")

    def is_between_runs(self) -> bool:
        return self._run is None
