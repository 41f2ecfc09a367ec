"""OpenTelemetry spans in any container. Each span is read in the vocabulary that its attributes use."""

from collections.abc import Iterator
from typing import Any

from tracecheck.formats.otel import genai, openinference
from tracecheck.formats.otel.attributes import Attributes
from tracecheck.formats.otel.containers import error_of, events_of, find_spans
from tracecheck.formats.spans.history import Histories
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.tree import SpanReader
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import TraceFile

_OTHER_SIGNALS = frozenset({"resourceMetrics", "resource_metrics", "resourceLogs", "resource_logs"})
# LangGraph raises these to pause or to hand over.
_CONTROL_FLOW = ("GraphInterrupt", "NodeInterrupt", "ParentCommand")
_DROPPED = "the exporter dropped attributes of a model or tool span, so calls, text or tokens may be missing"


class OtelReader(SpanReader):
    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._has_name = False
        self._histories = Histories()

    def spans(self, at: Origin, record: Any) -> Iterator[Span]:
        if type(record) is dict and not _OTHER_SIGNALS.isdisjoint(record):
            signal = min(_OTHER_SIGNALS.intersection(record))
            if signal.lower().endswith("logs"):
                self.file.skip(signal)  # unlike metrics, logs may hold messages
            return
        for pointer, raw, open_span in find_spans("", record):
            inner = at.inside(pointer)
            span = None
            try:
                span, attributes = open_span(inner, raw)
                self._describe(span, raw, attributes)
            except SHAPE_ERRORS as error:
                self.file.reject(inner, raw, error)
            if span is not None:
                yield span

    def _describe(self, span: Span, raw: Any, attributes: Attributes) -> None:
        vocabulary = None
        if openinference.KIND in attributes or not attributes.keys().isdisjoint(openinference.MODEL_KEYS):
            vocabulary = "openinference"
            openinference.describe(span, raw, attributes)
        if (
            span.kind == "other"
            and not attributes.keys().isdisjoint(genai.KEYS)
            and not openinference.is_wrapper(attributes)
        ):
            vocabulary = "otel-genai"
            genai.describe(span, raw, attributes, self._histories)
        if span.kind != "other":
            if raw.get("droppedAttributesCount") or raw.get("dropped_attributes_count"):
                self.file.warn(span.at.line, _DROPPED)
        elif span.parent_id and span.output_tokens is None:
            return
        if vocabulary and not self._has_name:
            self.file.input_format = vocabulary
            self._has_name = span.kind != "other"
        if (message := error_of(raw, attributes)) is not None:
            _mark_failed(span, message, dict(events_of(raw)).get("exception", {}))


def _mark_failed(span: Span, message: str, exception: Attributes) -> None:
    if message.startswith(_CONTROL_FLOW) or str(exception.get("exception.type")).endswith(_CONTROL_FLOW):
        return
    span.ok = False
    if span.kind == "tool" and span.output is None:
        span.output = message or exception.get("exception.message")
