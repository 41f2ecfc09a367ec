"""MLflow's traces: one a record, in a page of a search, or as the rows or columns of its table."""

import re
from collections import Counter
from functools import partial
from typing import Any

from tracecheck._util.values import decoded, dig, first, other_keys
from tracecheck.formats.otel.reader import OtelReader
from tracecheck.formats.shared.each import read_each
from tracecheck.formats.spans.leftovers import tell_envelope
from tracecheck.formats.spans.span import Span
from tracecheck.trace.malformed import MalformedError, expect
from tracecheck.trace.origin import Origin

_COPIES = ("request", "response", "request_preview", "response_preview", "inputs", "outputs")
_METADATA = ("trace_metadata", "request_metadata", "tags")
_NOT_META = frozenset({"info", "data", "spans", "trace", *_COPIES})
_NUMBERED = re.compile(r"(.+)_([1-9]\d*)").fullmatch
_NO_SPANS = "this trace has no spans; fetch it with mlflow.get_trace, or search without include_spans=False"


class MlflowReader(OtelReader):
    def read(self, at: Origin, record: Any) -> None:
        if type(record.get("traces")) is list:
            tell_envelope(self.file, at, other_keys(record, ("traces",)))
            traces = list(at.each("/traces", record["traces"]))
        elif type(column := record.get("spans")) is dict:
            rows = ({key: cells.get(index) for key, cells in record.items()} for index in column)
            traces = [(at.inside(f"/spans/{index}"), row) for index, row in zip(column, rows, strict=True)]
        else:
            traces = [(at, record)]
        read_each(self.file, traces, partial(self._read_trace, is_cell=type(record.get("spans")) is dict))

    def _read_trace(self, at: Origin, record: dict[str, Any], *, is_cell: bool) -> None:
        pointer = "" if is_cell else "/spans" if "spans" in record else "/data/spans" if "data" in record else "/trace"
        if "spans" not in record and type(whole := decoded(record.get("trace"))) is dict:
            record = {**record, **whole}
        data, header = record.get("data") or record, {**record, **(record.get("info") or {})}
        listed = data.get("spans")
        expect(listed, list, "spans")
        if not listed:
            raise MalformedError(_NO_SPANS)
        _restore_names(listed)
        spans = list(self.spans(at.inside(pointer), listed))
        if not spans:
            return
        name = first(header, "trace_id", "request_id")
        for span in spans:
            span.trace_id = name if type(name) is str else span.trace_id
        _add_header(spans[0], header)
        if data is not record:
            spans[0].leave("keys", other_keys(data, ("spans", *_COPIES)))
        self.play_whole(spans)


def _add_header(span: Span, header: dict[str, Any]) -> None:
    """Assessments are judgements of the run, and hold the calls that it should have made."""
    meta = other_keys(header, _NOT_META)
    span.leave("free", other_keys(meta, ("assessments", *_METADATA)))
    for key in _METADATA:
        if type(values := meta.get(key)) is dict:
            meta[key] = other_keys(values, ("mlflow.traceInputs", "mlflow.traceOutputs"))
            span.leave("copy", {key: meta[key]})
            meta = meta[key] | meta
    span.meta = meta


def _restore_names(spans: list[Any]) -> None:
    """Older versions number the spans that share a name: `search_1`, `search_2`."""
    numbered = [(span, match) for span in spans if (match := _NUMBERED(str(dig(span, "name"))))]
    counts = Counter(match[1] for _, match in numbered)
    names = {span["name"] for span, _ in numbered}
    stems = {
        stem
        for stem, count in counts.items()
        if count > 1
        and all(f"{stem}_{number}" in names for number in range(1, count + 1))
        and not _is_mentioned(f'"{stem}_1"', spans)
    }
    for span, match in numbered:
        if match[1] in stems:
            span["name"] = match[1]


def _is_mentioned(name: str, spans: list[Any]) -> bool:
    """As a function's own name is, or that of a tool which a model was offered."""
    return any(name in str(value) for span in spans for value in (dig(span, "attributes") or {}).values())
