"""The session log of harness-rs."""

from typing import Any

from tracecheck.formats.base import Reader, expect, text_of
from tracecheck.trace.file import Trace
from tracecheck.trace.run import Run

_EVENTS = frozenset({"start", "post_model", "pre_tool", "post_tool", "post_compact", "end"})
_BOOKKEEPING = frozenset({"pre_model", "pre_compact", "sensor", "heartbeat", "budget_warning"})


class HarnessReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._run: Run | None = None

    def read(self, line: int, pointer: str, record: Any) -> None:
        kind = record["kind"]
        if kind not in _EVENTS:
            if kind not in _BOOKKEEPING and kind not in self.trace.options.ignore_types:
                self.trace.skip(kind)
            return
        if kind == "start":
            self.finish()
        run = self._run
        if run is None:
            run = self._run = self.trace.open_run(line, pointer)
            run.hide("user", "a harness-rs log holds no user text")
        if kind == "post_model":
            output = record["output"]
            usage = output.get("usage") or {}
            text = text_of(output.get("text"))
            run.model(line, pointer, text, None, usage.get("input_tokens"), usage.get("output_tokens"))
        elif kind == "pre_tool":
            action = record["action"]
            run.call(line, pointer, action["tool"], action.get("args"), action.get("call_id"))
        elif kind == "post_tool":
            result = record["result"]
            ok, content = result.get("ok"), result.get("content")
            expect(ok, bool, "ok")
            output = result.get("trace") if ok is False and not content else content
            run.result(line, pointer, record.get("call_id"), output, ok)
        elif kind == "post_compact":
            run.compaction(line, pointer)
        elif kind == "end":
            self._run = None
            run.close(ended=True)

    def finish(self) -> None:
        if self._run is not None:
            self._run.close(ended=False)
            self._run = None

    @staticmethod
    def ends_run(record: Any) -> bool:
        return bool(record["kind"] == "end")

    def is_between_runs(self) -> bool:
        return self._run is None
