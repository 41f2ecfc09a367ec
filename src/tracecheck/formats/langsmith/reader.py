"""LangSmith runs: flat, nested through `child_runs`, or as the SDK sends them, a post and then a patch."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracecheck._util.values import decoded, dig, other_keys
from tracecheck.formats.messages.usage import cached_in, cost_in, tokens_of
from tracecheck.formats.spans.agents import agent_in_metadata
from tracecheck.formats.spans.content import read_reply, read_request
from tracecheck.formats.spans.costs import cached_count, dollars
from tracecheck.formats.spans.declared import tool_names
from tracecheck.formats.spans.envelopes import arguments_in_input, set_error, set_result
from tracecheck.formats.spans.leftovers import is_harmless, tell_envelope
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.times import nanoseconds
from tracecheck.formats.spans.tree import QUIET_SPANS, SpanReader
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import KnownKeys

_ENDED_RUNS_KEPT = 10_000
_LISTS = ("post", "patch", "runs")
_RUN_TYPES = frozenset({"llm", "tool", "chain", "prompt", "parser", "retriever", "embedding"})
_NOT_META = frozenset({"inputs", "outputs", "child_runs", "events", "serialized", "extra", "operation"})
_KNOWN_KEYS = KnownKeys(
    "id run_id name run_type trace_id parent_run_id dotted_order start_time end_time inputs outputs error status"
    " child_runs operation events serialized extra custom_metadata tags session_id session_name app_path"
    " parent_run_ids child_run_ids direct_child_run_ids reference_example_id reference_dataset_id manifest_id"
    " first_token_time feedback_stats attachments inputs_s3_urls outputs_s3_urls s3_urls inputs_preview outputs_preview"
    " token_usage prompt_tokens completion_tokens total_tokens prompt_token_details completion_token_details costs"
    " prompt_cost completion_cost total_cost prompt_cost_details completion_cost_details replicas"
).names
_PLAIN_EVENT = frozenset({"name", "time"})
_STAMP = len("20260214T235902184025Z")


class _Posted(NamedTuple):
    """What a patch may leave out."""

    trace_id: str
    parent_id: str | None
    run_type: str
    name: Any


class LangSmithReader(SpanReader):
    remedy = "Record the runs' inputs and outputs: unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS."

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._running: dict[str, _Posted] = {}
        self._ended: OrderedDict[str, _Posted] = OrderedDict()
        self._strays: list[Span] = []
        self._early_patches: dict[str, tuple[int, dict[str, Any]]] = {}

    def spans(self, at: Origin, record: Any) -> Iterator[Span]:
        todo: list[tuple[Origin, Any, str | None]] = [(at, record, None)]
        if "run_type" not in record and not record.keys().isdisjoint(_LISTS):
            todo = [item for key in reversed(_LISTS) for item in _listed(record, key, at, None)]
            tell_envelope(self.file, at, other_keys(record, _LISTS))
        while todo:
            at, run, holder = todo.pop()
            try:
                run_id = run.get("id") or run["run_id"]
                if run.get("child_runs"):
                    todo += _listed(run, "child_runs", at, run_id)
                span = self._span(at, run_id, run, holder)
            except SHAPE_ERRORS as error:
                self.file.reject(at, run, error)
            else:
                if span is not None:
                    yield from self._with_strays(span, run)

    def finish(self) -> None:
        for line, _ in self._early_patches.values():
            self.file.error(line, 'this run has no "run_type", and no other record of it has one')
        for stray in self._strays:
            self.hold(stray)
        super().finish()

    def _with_strays(self, span: Span, run: dict[str, Any]) -> list[Span]:
        """`collect_runs()` gives each step of a graph as a trace of its own, and then the graph."""
        if span.parent_id or span.end is None or "run_type" not in run or run.get("child_runs"):
            return [span]
        if span.kind != "other" and "langgraph_node" in _metadata(run) and len(self._strays) < QUIET_SPANS:
            self._strays.append(span)
            return []
        inside = [stray for stray in self._strays if span.kind == "other" and span.start <= stray.start <= span.end]
        for stray in inside:
            stray.trace_id, stray.parent_id, stray.meta = span.trace_id, span.span_id, None
        self._strays = [stray for stray in self._strays if not stray.parent_id]
        return [span, *inside]

    def _span(self, at: Origin, run_id: str, run: dict[str, Any], holder: str | None) -> Span | None:
        expect(run_id, str, "id")
        posted = self._posted(run_id)
        if posted is None:
            if run.get("run_type") is None:
                self._early_patches[run_id] = at.line, {**self._early_patch(run_id), **_recorded(run)}
                return None
            if run_id in self._early_patches:
                run = {**run, **self._early_patch(run_id)}
            posted = self._identify(run_id, run, holder)
        span = Span(at, posted.trace_id, run_id, posted.parent_id, _start(run), _time(run.get("end_time")))
        span.name = posted.name
        self._remember(span, posted)
        _leave_the_rest(span, run)
        if posted.run_type == "llm":
            _read_model(span, run)
        elif posted.run_type == "tool":
            _read_tool(span, run, posted.name)
        elif posted.run_type in _RUN_TYPES:
            span.leave("given", {"inputs": run.get("inputs")})
            span.leave("copy", {"outputs": run.get("outputs")})
        else:
            whole = {"type": posted.run_type, "name": posted.name, "input": run.get("inputs")}
            span.leave("type", {posted.run_type: {**whole, "outputs": run.get("outputs")}})
        if span.kind != "other":
            span.agent = agent_in_metadata(_metadata(run))
        if run.get("error") or run.get("status") == "error":
            set_error(span, run.get("error"))
        if posted.parent_id is None and "run_type" in run:
            span.meta = {**_metadata(run), **other_keys(run, _NOT_META)}
        return span

    def _posted(self, run_id: str) -> _Posted | None:
        return self._running.get(run_id) or self._ended.get(run_id)

    def _early_patch(self, run_id: str) -> dict[str, Any]:
        return self._early_patches.pop(run_id, (0, {}))[1]

    def _remember(self, span: Span, posted: _Posted) -> None:
        if span.end is None:
            self._running[span.span_id] = posted
        else:
            self._running.pop(span.span_id, None)
            self._ended[span.span_id] = posted
            if len(self._ended) > _ENDED_RUNS_KEPT:
                self._ended.popitem(last=False)

    def _identify(self, run_id: str, run: dict[str, Any], holder: str | None) -> _Posted:
        run_type = run["run_type"].lower()
        ancestry = (run.get("dotted_order") or "").split(".")
        parent_id = run.get("parent_run_id") or holder or (ancestry[-2][_STAMP:] if len(ancestry) > 1 else None)
        trace_id = (
            run.get("trace_id") or ancestry[0][_STAMP:] or (self._trace_under(parent_id) if parent_id else run_id)
        )
        expect(parent_id, str, "parent_run_id")
        expect(trace_id, str, "trace_id")
        return _Posted(trace_id, parent_id, run_type, run.get("name"))

    def _trace_under(self, parent_id: str) -> str:
        parent = self._posted(parent_id)
        if parent is None:
            raise MalformedError('this run has no "trace_id", and its parent does not come before it')
        return parent.trace_id


def _listed(record: dict[str, Any], key: str, at: Origin, holder: str | None) -> list[tuple[Origin, Any, str | None]]:
    """The runs under a key, last first."""
    runs = record.get(key) or []
    expect(runs, list, key)
    return [(inner, run, holder) for inner, run in at.each(f"/{key}", runs)][::-1]


def _recorded(run: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in run.items() if value is not None}


def _start(run: dict[str, Any]) -> int:
    """JavaScript times stop at milliseconds; `dotted_order` breaks their ties."""
    stamp = (run.get("dotted_order") or "").rpartition(".")[2][:_STAMP]
    if len(stamp) == _STAMP and stamp[8] == "T" and stamp[-1] == "Z":
        return nanoseconds(f"{stamp[:15]}.{stamp[15:]}") or 0
    return _time(run.get("start_time")) or 0


def _time(value: Any) -> int | None:
    """A number is in milliseconds."""
    return int(value * 1_000_000) if type(value) in (int, float) else nanoseconds(value)


def _metadata(run: dict[str, Any]) -> dict[str, Any]:
    return (decoded(run.get("extra")) or {}).get("metadata") or run.get("custom_metadata") or {}


def _leave_the_rest(span: Span, run: dict[str, Any]) -> None:
    if not _KNOWN_KEYS.issuperset(run):
        span.leave("keys", other_keys(run, _KNOWN_KEYS))
    events = run.get("events")
    if type(events) is list:  # a streamed reply's pieces are whole in its outputs
        events = [one for one in events if not _PLAIN_EVENT.issuperset(one) and one.get("name") != "new_token"]
    if type(serialized := run.get("serialized")) is dict and "lc" in serialized:  # a class and its settings: no call
        serialized = serialized.get("kwargs")
    free = {"events": events, "serialized": serialized, "custom_metadata": run.get("custom_metadata")}
    extra = decoded(run.get("extra")) or {}
    for key, value in (free | other_keys(extra, ("tool_call_id",))).items():
        if value and not is_harmless({key: value}):
            span.leave("copy", {key: value})


def _read_model(span: Span, run: dict[str, Any]) -> None:
    span.kind = "model"
    outputs = decoded(run.get("outputs")) or None
    read_request(span, run.get("inputs"))
    read_reply(span, outputs)
    span.offered += tool_names(dig(decoded(run.get("extra")), "invocation_params", "tools"))
    span.model = _metadata(run).get("ls_model_name") or (outputs.get("model") if type(outputs) is dict else None)
    _read_usage(span, run, outputs)


def _read_tool(span: Span, run: dict[str, Any], name: Any) -> None:
    if type(name) is not str or not name:
        raise MalformedError('a tool run needs a "name"')
    span.kind, span.tool = "tool", name
    span.call_id = (decoded(run.get("extra")) or {}).get("tool_call_id")
    # Hidden inputs are sent as {}. The model's request tells whether there really were none.
    span.args = arguments_in_input(run.get("inputs") or None)
    outputs = decoded(run.get("outputs")) or None
    if type(outputs) is dict and outputs.keys() == {"output"}:
        outputs = "" if outputs["output"] is None else outputs["output"]  # the tool returned nothing
    set_result(span, outputs)


def _read_usage(span: Span, run: dict[str, Any], outputs: Any) -> None:
    """The first copy that counts anything: stored runs have zeros where nothing was reported."""
    copies = [usage for usage in _usage_copies(run, outputs) if type(usage) is dict]
    span.input_tokens, span.output_tokens = next(filter(any, map(tokens_of, copies)), (None, None))
    cached = dig(run, "prompt_token_details", "cache_read") or next(filter(None, map(cached_in, copies)), None)
    cost = next(filter(None, map(cost_in, copies)), None) or dig(run, "costs", "total_cost")
    span.cached_tokens, span.cost = cached_count(cached), dollars(cost)


def _usage_copies(run: dict[str, Any], outputs: Any) -> Iterator[Any]:
    yield run
    yield run.get("token_usage")
    yield dig(outputs, "usage_metadata")
    message = dig(outputs, "generations", 0, 0, "message") or dig(outputs, "generations", 0, "message")
    yield dig(message, "kwargs", "usage_metadata") or dig(message, "usage_metadata")
    yield dig(run, "extra", "metadata", "usage_metadata") or dig(run, "custom_metadata", "usage_metadata")
    yield dig(outputs, "llm_output", "token_usage") or dig(outputs, "llmOutput", "tokenUsage")
    yield dig(outputs, "usage") or dig(outputs, "llm_output", "usage") or dig(outputs, "output", "usage")
