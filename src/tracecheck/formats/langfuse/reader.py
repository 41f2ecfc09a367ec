"""Langfuse exports: whole traces, pages of the API, or one observation a record."""

from collections.abc import Container, Iterator
from typing import Any

from tracecheck._util.values import decoded
from tracecheck.formats.langfuse.observations import span_of, unquoted
from tracecheck.formats.spans.content import read_request
from tracecheck.formats.spans.replay import replay
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.tree import SpanReader
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect
from tracecheck.trace.origin import Origin

_TYPES = frozenset(
    {"GENERATION", "TOOL", "SPAN", "EVENT", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"}
)
_NOT_META = frozenset({"trace", "observations", "input", "output"})


class LangfuseReader(SpanReader):
    def read(self, at: Origin, record: Any) -> None:
        if "observations" in record or "trace" in record:
            self._read_trace(at, record)
        elif type(record.get("data")) is list:
            for inner, item in at.each("/data", record["data"]):
                try:
                    self.read(inner, item)
                except SHAPE_ERRORS as error:
                    self.file.reject(inner, item, error)
        else:
            super().read(at, record)

    def spans(self, at: Origin, record: Any) -> Iterator[Span]:
        span = self._span(at, record, None, None)
        if span.kind == "tool":
            span.parent_id = span.parent_id or span.trace_id  # a tool's failure is not the end of its trace
        yield span

    def _span(self, at: Origin, item: Any, trace_id: Any, requested: Container[str] | None) -> Span:
        kind = item["type"]
        if kind not in _TYPES:
            self.file.skip(kind)
        return span_of(at, item, trace_id, requested)

    def _read_trace(self, at: Origin, record: dict[str, Any]) -> None:
        """The record holds the whole trace, so nothing needs to wait for later ones."""
        header = record.get("trace") or record
        if record.get("observations") or header is record:
            listed, inner = record["observations"], at.inside("/observations")
        else:
            listed, inner = header.get("observations"), at.inside("/trace/observations")
        expect(listed, list, "observations")
        if not listed:
            self.file.warn(at.line, "a trace with no observations was skipped")
            return
        if type(listed[0]) is str:
            raise MalformedError("this trace lists only the ids of its observations; fetch the trace by its id")
        spans = self._observations(inner, listed, header.get("id"))
        if spans:
            _mark_rootless(spans)
            _add_header(spans, {**record, **header})
            replay(self.file, spans[0].trace_id, {span.span_id: span for span in spans})

    def _observations(self, at: Origin, listed: list[Any], trace_id: Any) -> list[Span]:
        """Generations are read first, since they tell which plain spans are tool calls."""
        spans = []
        requested: set[str] = set()
        for inner, item in sorted(at.each("", listed), key=lambda entry: not _is_generation(entry[1])):
            try:
                span = self._span(inner, item, trace_id, requested)
                requested.update(request.tool for request in span.requests)
                spans.append(span)
            except SHAPE_ERRORS as error:
                self.file.reject(inner, item, error)
        # Times stop at milliseconds. Of two steps that start together, the one that ends first came first.
        return sorted(spans, key=lambda span: (span.start, span.end is None, span.end or 0))


def _is_generation(item: Any) -> bool:
    return type(item) is dict and item.get("type") == "GENERATION"


def _mark_rootless(spans: list[Span]) -> None:
    """Older SDKs hang calls on the trace itself. Such a call has no parent, yet says nothing of how the run ended."""
    parents = {span.parent_id for span in spans}
    for span in spans:
        is_call = span.kind == "model" or span.tool is not None
        if is_call and span.parent_id is None and span.span_id not in parents:
            span.parent_id = span.trace_id


def _add_header(spans: list[Span], header: dict[str, Any]) -> None:
    metadata = decoded(unquoted(header.get("metadata")))
    keys = {key: value for key, value in header.items() if key not in _NOT_META}
    spans[0].meta = {**metadata, **keys, "metadata": metadata} if type(metadata) is dict else keys
    turns = [span for span in spans if span.kind == "model"]
    if turns and not any(turn.prompt for turn in turns):
        read_request(turns[0], unquoted(header.get("input")))
