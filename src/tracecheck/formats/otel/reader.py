"""OpenTelemetry spans in any container. Each span is read in the vocabulary that its attributes use."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import first, other_keys
from tracecheck.formats.otel import genai, langfuse, litellm, mlflow, openinference
from tracecheck.formats.otel.attributes import Attributes
from tracecheck.formats.otel.containers import SpanEvent, error_of, events_of, find_spans, name_of
from tracecheck.formats.otel.logs import LOG_KEYS, spans_of_logs
from tracecheck.formats.otel.rest import leave_the_rest, with_plain_attributes
from tracecheck.formats.spans.agents import agent_in_attributes
from tracecheck.formats.spans.content import STOP_ATTRIBUTES, read_stop
from tracecheck.formats.spans.history import Histories
from tracecheck.formats.spans.leftovers import tell_envelope
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.tree import SpanReader
from tracecheck.inputs.long_lists import AfterList, LaterItem
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin

_OTHER_SIGNALS = frozenset({"resourceMetrics", "resource_metrics", *LOG_KEYS})
# Jaeger lists the spans of a trace together, so there is little need to wait for more.
_QUIET_SPANS_IN_JAEGER = 500
# LangGraph raises these to pause or to hand over.
_CONTROL_FLOW = ("GraphInterrupt", "NodeInterrupt", "ParentCommand")
_DROPPED = "the exporter dropped attributes of a model or tool span, so calls, text or tokens may be missing"
_DROPPED_KEYS = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount", "dropped_events_count")
_REMEDIES = {
    "openinference": "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ "
    "variables.",
    "otel-genai": "Turn on the instrumentation's capture of content in spans; for many, set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT to SPAN_ONLY, or in older ones to true.",
    "mlflow": "Record each span's inputs and outputs, as @mlflow.trace and autologging do.",
}


class OtelReader(SpanReader):
    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self.remedy = _REMEDIES[file.input_format]
        self._has_name = file.input_format == "mlflow"
        self._histories = Histories()
        self._harmless: list[dict[str, Any]] = []

    def read(self, at: Origin, record: Any) -> None:
        if type(record) is LaterItem:
            self.quiet_spans, record = _QUIET_SPANS_IN_JAEGER, record.value
        super().read(at, record.members if type(record) is AfterList else record)

    def spans(self, at: Origin, record: Any) -> Iterator[Span]:
        if type(record) is dict and not _OTHER_SIGNALS.isdisjoint(record):
            yield from spans_of_logs(self.file, at, record)
            if not (record := other_keys(record, _OTHER_SIGNALS)):
                return
        for pointer, raw, open_span in find_spans("", record, lambda place, rest: self._test(at, place, rest)):
            inner = at.inside(pointer)
            span = None
            try:
                span, attributes = open_span(inner, raw)
                self._describe(span, raw, attributes)
            except SHAPE_ERRORS as error:
                self.file.reject(inner, raw, error)
            if span is not None:
                yield span

    def _test(self, at: Origin, pointer: str, rest: dict[str, Any]) -> None:
        """Each batch describes the same process and the same library."""
        if rest and rest not in self._harmless:
            errors = self.file.diagnostics.error_count
            tell_envelope(self.file, at.inside(pointer), with_plain_attributes(rest))
            if errors == self.file.diagnostics.error_count:
                self._harmless = [rest, *self._harmless[:7]]

    def _describe(self, span: Span, raw: Any, attributes: Attributes) -> None:
        span.name, events = name_of(raw), events_of(raw)
        vocabulary = self._read_step(span, raw, attributes, events)
        span.agent = span.agent or agent_in_attributes(attributes)
        if span.kind == "model":
            read_stop(span, first(attributes, *STOP_ATTRIBUTES))
        elif span.kind == "tool":
            span.is_mcp = "mcp.method.name" in attributes
        if any(map(raw.get, _DROPPED_KEYS)) or attributes.get("otel.dropped_attributes_count"):
            span.is_truncated = span.kind != "other" or vocabulary is None  # its kind may be among what was dropped
            if span.kind != "other":
                self.file.warn(span.at.line, _DROPPED)
        leave_the_rest(span, raw, attributes, events)
        if span.kind == "other" and span.parent_id and span.output_tokens is None and span.tool is None:
            return
        if vocabulary and not self._has_name:
            self.file.input_format, self.remedy = vocabulary, _REMEDIES[vocabulary]
            self._has_name = span.kind != "other"
        if (message := error_of(raw, attributes)) is not None:
            _mark_failed(span, message, dict(events).get("exception", {}))

    def _read_step(self, span: Span, raw: Any, attributes: Attributes, events: list[SpanEvent]) -> str | None:
        """The name of the vocabulary that the span uses, if any."""
        vocabulary = None
        if is_mlflow := not attributes.keys().isdisjoint(mlflow.KEYS):
            mlflow.unquote(attributes)
        if openinference.KIND in attributes or not attributes.keys().isdisjoint(openinference.MODEL_KEYS):
            vocabulary = "openinference"
            openinference.describe(span, raw, attributes)
        if (
            span.kind == "other"
            and not attributes.keys().isdisjoint(genai.KEYS)
            and not openinference.is_wrapper(attributes)
        ):
            vocabulary = "otel-genai"
            genai.describe(span, raw, attributes, events, self._histories)
        if langfuse.KIND in attributes:
            vocabulary = vocabulary or "otel-genai"
            langfuse.describe(span, attributes)
        if is_mlflow:
            vocabulary = vocabulary or "otel-genai"
            mlflow.describe(span, attributes, events)
        elif span.name == litellm.RAW_SPAN and span.kind == "other":
            litellm.describe(span, attributes)
        return vocabulary


def _mark_failed(span: Span, message: str, exception: Attributes) -> None:
    if message.startswith(_CONTROL_FLOW) or str(exception.get("exception.type")).endswith(_CONTROL_FLOW):
        return
    span.ok = False
    if span.kind == "tool" and span.output is None:
        span.output = message or exception.get("exception.message")
