"""The OpenAI Agents SDK's trace export. Spans arrive as they end, so a reply comes before the tools it asks for."""

import re
from collections import defaultdict, deque
from typing import Any

from tracecheck._util.values import decoded
from tracecheck.formats.messages.dialects import understand
from tracecheck.formats.messages.message import Request, Tokens, output_of, suggests_call, tokens_of
from tracecheck.trace.events import Call
from tracecheck.trace.file import Trace
from tracecheck.trace.run import Run

_BOOKKEEPING = frozenset(
    {"agent", "guardrail", "custom", "mcp_tools", "task", "speech", "speech_group", "transcription"}
)


class ExportedRun:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._requested: defaultdict[str, deque[Call]] = defaultdict(deque)
        self._totals: dict[str, Tokens] = {}
        run.hide("user", "an Agents SDK trace does not tell the user's text from other input")

    def read(self, line: int, pointer: str, span: dict[str, Any]) -> None:
        run, data = self._run, span["span_data"]
        kind = data["type"]
        if kind == "generation":
            self._generation(line, pointer, data)
        elif kind == "function":
            self._tool(line, pointer, data["name"], data.get("input"), data.get("output"), span.get("error"))
        elif kind == "handoff":
            tool = "transfer_to_" + re.sub(r"[^a-z0-9]", "_", str(data.get("to_agent")).lower())
            self._tool(line, pointer, tool, None, None, span.get("error"))
        elif kind == "response":
            run.hide("model_calls", "a response span does not hold the model's reply")
            run.trace.warn(line, "response spans do not show hosted tools, such as web search")
            self._add_usage(line, pointer, kind, data)
        elif kind == "turn" or (kind == "custom" and data.get("name") == "turn"):
            self._add_usage(line, pointer, "turn", data.get("data") or data)
        elif kind not in _BOOKKEEPING and kind not in run.trace.options.ignore_types:
            run.trace.skip(kind)
            if suggests_call(kind):
                run.hide("tool_calls", "a span of an unknown type may be a tool call")

    def close(self) -> None:
        if not self._run.model_calls:
            self._run.hide("model_calls", "no span holds the model's reply")
        self._run.close()

    def _generation(self, line: int, pointer: str, data: dict[str, Any]) -> None:
        run = self._run
        if not data.get("output"):
            run.hide("model_calls", "a generation span does not hold the model's reply")
        self._add_usage(line, pointer, "response", data)
        # A streamed generation records a whole response in place of its messages.
        items = [item for reply in data.get("output") or () for item in reply.get("output", [reply])]
        parts = [part for item in items if (message := understand(item, run)) for part in message.parts]
        text = "\n".join(part for part in parts if isinstance(part, str))
        run.model(line, pointer, text, data.get("model"), *tokens_of(data.get("usage")))
        for part in parts:
            if isinstance(part, Request):
                self._requested[part.tool].append(run.call(line, pointer, *part))

    def _tool(self, line: int, pointer: str, tool: str, args: Any, output: Any, error: Any) -> None:
        call = self._take_request(tool, args) or self._run.call(line, pointer, tool, args)
        self._run.result(line, pointer, call, error if output is None else output_of(output), not error)

    def _take_request(self, tool: str, args: Any) -> Call | None:
        """Parallel calls of one tool may end in any order, so their arguments tell them apart."""
        waiting = self._requested[tool]
        if not waiting:
            return None
        wanted = decoded(args) if len(waiting) > 1 and type(args) is str else None
        call = next((call for call in waiting if wanted is None or call.args == wanted), waiting[0])
        waiting.remove(call)
        return call

    def _add_usage(self, line: int, pointer: str, level: str, data: dict[str, Any]) -> None:
        """A turn's usage repeats that of its response, so each level has its own sum."""
        read, written = (
            None if total is None or count is None else total + count
            for total, count in zip(self._totals.get(level, (0, 0)), tokens_of(data.get("usage")), strict=True)
        )
        self._totals[level] = read, written
        known = (totals for _, totals in sorted(self._totals.items()) if None not in totals)
        self._run.state_totals(line, pointer, *next(known, (None, None)))


class Export:
    """Nothing marks the last span of a trace, so its run stays open to the end of the file."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._runs: dict[str, ExportedRun] = {}

    @property
    def is_empty(self) -> bool:
        return not self._runs

    def read(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        is_span = record["object"] == "trace.span"
        name = record["trace_id" if is_span else "id"]
        if name not in self._runs:
            self._runs[name] = ExportedRun(self._trace.open_run(line, pointer, name, None if is_span else record))
        if is_span:
            self._runs[name].read(line, pointer, record)

    def close(self) -> None:
        for run in self._runs.values():
            run.close()
