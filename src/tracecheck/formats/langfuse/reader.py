"""Langfuse exports: whole traces, pages of the API, or one observation a record."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import decoded, other_keys
from tracecheck.formats.langfuse.observations import span_of
from tracecheck.formats.shared.each import read_each
from tracecheck.formats.spans.content import read_request
from tracecheck.formats.spans.envelopes import unquoted
from tracecheck.formats.spans.leftovers import Leftovers, tell_envelope
from tracecheck.formats.spans.span import Span
from tracecheck.formats.spans.tree import SpanReader
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect
from tracecheck.trace.origin import Origin

_NOT_META = frozenset({"trace", "observations", "input", "output"})
_COPIES = ("output", "metadata", "scores")


class LangfuseReader(SpanReader):
    remedy = "Record each observation's input and output, and include them in the export."

    def read(self, at: Origin, record: Any) -> None:
        if "observations" in record or "trace" in record:
            self._read_trace(at, record)
        elif type(record.get("data")) is list:
            tell_envelope(self.file, at, other_keys(record, ("data",)))
            read_each(self.file, at.each("/data", record["data"]), self.read)
        else:
            super().read(at, record)

    def spans(self, at: Origin, record: Any) -> Iterator[Span]:
        span = span_of(at, record, None, None)
        if span.kind == "tool":
            span.parent_id = span.parent_id or span.trace_id  # a tool's failure is not the end of its trace
        yield span

    def _read_trace(self, at: Origin, record: dict[str, Any]) -> None:
        header = record.get("trace") or record
        if record.get("observations") or header is record:
            listed, inner = record["observations"], at.inside("/observations")
        else:
            listed, inner = header.get("observations"), at.inside("/trace/observations")
        expect(listed, list, "observations")
        if not listed:
            self._skip_empty(at, record, header)
            return
        if type(listed[0]) is str:
            raise MalformedError("this trace lists only the ids of its observations; fetch the trace by its id")
        entries = list(inner.each("", listed))
        if listed is not (copies := header.get("observations")) and copies and listed != copies:
            entries += _further(at, listed, copies)
        spans = self._observations(entries, header.get("id"))
        if spans:
            _mark_rootless(spans)
            _add_header(spans, {**record, **header})
            _leave_header(spans[0], record, header)
            self.play_whole(spans)

    def _skip_empty(self, at: Origin, record: dict[str, Any], header: dict[str, Any]) -> None:
        span, leftovers = Span(at, "", "", None, 0, None), Leftovers()
        _leave_header(span, record, header)
        leftovers.take_from(span)
        if not leftovers.tell_without_run(self.file, header.get("name") or "trace"):
            self.file.warn(at.line, "a trace with no observations was skipped")

    def _observations(self, entries: list[tuple[Origin, Any]], trace_id: Any) -> list[Span]:
        """Generations are read first, since they tell which plain spans are tool calls."""
        spans = []
        requested: set[str] = set()
        for inner, item in sorted(entries, key=lambda entry: not _is_generation(entry[1])):
            try:
                span = span_of(inner, item, trace_id, requested)
                requested.update(request.tool for request in span.requests)
                spans.append(span)
            except SHAPE_ERRORS as error:
                self.file.reject(inner, item, error)
        # Times stop at milliseconds. Of two steps that start together, the one that ends first came first.
        return sorted(spans, key=lambda span: (span.start, span.end is None, span.end or 0))


def _further(at: Origin, listed: list[Any], copies: list[Any]) -> list[tuple[Origin, Any]]:
    """A download lists its observations twice, once perhaps without their content. These add to the first list."""
    known = {item.get("id"): item for item in listed if type(item) is dict}
    return [
        (inner, copy)
        for inner, copy in at.each("/trace/observations", copies)
        if type(copy) is dict and _adds_to(known.get(copy.get("id"), {}), copy)
    ]


def _adds_to(item: dict[str, Any], copy: dict[str, Any]) -> bool:
    return any(value and decoded(unquoted(value)) != decoded(unquoted(item.get(key))) for key, value in copy.items())


def _leave_header(span: Span, record: dict[str, Any], header: dict[str, Any]) -> None:
    span.leave("given", {"input": unquoted(header.get("input"))})
    span.leave("copy", {key: unquoted(header.get(key)) for key in _COPIES})
    span.leave("free", other_keys(header, _NOT_META.union(_COPIES)))
    if header is not record:
        span.leave("free", other_keys(record, ("trace", "observations")))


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
    keys = other_keys(header, _NOT_META)
    spans[0].meta = {**metadata, **keys, "metadata": metadata} if type(metadata) is dict else keys
    turns = [span for span in spans if span.kind == "model"]
    if turns and not any(turn.prompt for turn in turns):
        read_request(turns[0], unquoted(header.get("input")))
