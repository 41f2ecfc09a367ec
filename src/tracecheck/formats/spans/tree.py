"""Gathers spans into traces, and holds each only until it is complete."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from tracecheck.formats.base import Reader
from tracecheck.formats.messages.heard import Said
from tracecheck.formats.spans.chains import Chains, SpanTrace
from tracecheck.formats.spans.content import leave_calls
from tracecheck.formats.spans.leftovers import Leftovers
from tracecheck.formats.spans.replay import replay
from tracecheck.formats.spans.span import Span
from tracecheck.inputs.encoding import UnreadableError
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError
from tracecheck.trace.origin import Origin

# Exporters promise no order, so a trace whose root has ended is held while this many other spans go by.
QUIET_SPANS = 5_000
_MAX_HELD_SPANS = 1_000_000
_RELEASED_IDS_KEPT = 100_000
_RECORDED = [item.name for item in fields(Span) if item.name not in ("at", "start", "kind")]


@dataclass(slots=True)
class _Held(SpanTrace):
    messages: dict[Said, Said] = field(default_factory=dict)
    root_ended: bool = False


class SpanReader(Reader):
    """One trace id is one run. A subclass turns each record into spans."""

    accounts_for_all = True
    # How to have prompts, replies and outputs recorded.
    remedy = ""

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._held: dict[str, _Held] = {}
        self._last_seen: OrderedDict[str, int] = OrderedDict()  # of the traces whose root has ended
        self._released: OrderedDict[str, None] = OrderedDict()
        self._chains = Chains()
        self.quiet_spans = QUIET_SPANS
        self._seen = 0
        self._held_spans = 0

    @abstractmethod
    def spans(self, at: Origin, record: Any) -> Iterable[Span]: ...

    def read(self, at: Origin, record: Any) -> None:
        came_late = False
        for span in self.spans(at, record):
            if span.trace_id not in self._released:
                self.hold(span)
            elif span.kind != "other":
                came_late = True
            elif span.leftovers:
                (late := Leftovers()).take_from(span)
                late.tell_without_run(self.file, span.name or "span")
        while self._last_seen and next(iter(self._last_seen.values())) < self._seen - self.quiet_spans:
            self._release(self._last_seen.popitem(last=False)[0])
        if self._held_spans > _MAX_HELD_SPANS:
            raise UnreadableError(f"over {_MAX_HELD_SPANS:,} spans wait for their root spans; split the file", at.line)
        if came_late:
            raise MalformedError(
                f"a span comes over {self.quiet_spans:,} spans after the rest of its trace; sort by trace"
            )

    def finish(self) -> None:
        for trace_id in list(self._held):
            self._release(trace_id)
        self._play(self._chains.release())

    def play_whole(self, spans: list[Span]) -> None:
        """For a record that holds a whole trace, so that nothing needs to wait for later ones."""
        held = _Held(spans[0].trace_id)
        for span in spans:
            _add(held, span)
        self._play(self._chains.add(held))

    def hold(self, span: Span) -> None:
        self._seen += 1
        held = self._held.get(span.trace_id)
        if held is None:
            held = self._held[span.trace_id] = _Held(span.trace_id)
        span.at = span.at.without_line_text()
        if span.prompt:  # each prompt repeats the history, so keep one copy of a message
            span.prompt = [
                held.messages.setdefault(item, item) if isinstance(item, Said) else item for item in span.prompt
            ]
        known = _add(held, span)
        self._held_spans += known is span
        if held.root_ended or (not known.parent_id and known.end is not None):
            held.root_ended = True
            self._last_seen[span.trace_id] = self._seen
            self._last_seen.move_to_end(span.trace_id)

    def _release(self, trace_id: str) -> None:
        held = self._held.pop(trace_id)
        self._held_spans -= len(held.spans)
        self._released[trace_id] = None
        if len(self._released) > _RELEASED_IDS_KEPT:
            self._released.popitem(last=False)
        self._play(self._chains.add(held))

    def _play(self, traces: list[SpanTrace]) -> None:
        for trace in traces:
            try:
                replay(self.file, trace.trace_id, trace.spans, trace.leftovers, self.remedy)
            except SHAPE_ERRORS as error:
                self.file.reject(next(iter(trace.spans.values())).at, {}, error)


def _add(held: _Held, span: Span) -> Span:
    """The span that now stands for it."""
    if span.leftovers:
        held.leftovers.take_from(span)
    known = held.spans.setdefault(span.span_id, span)
    if known is span:
        return span
    if _is_another_step(known, span):
        span.span_id = f"{span.span_id} {len(held.spans)}"
        return _add(held, span)
    _merge(known, span)
    return known


def _is_another_step(known: Span, span: Span) -> bool:
    """Under the same id. To merge the two would lose one."""
    if "other" in (known.kind, span.kind) or known.end is None or span.end is None:
        return False
    pairs = ((known.tool, span.tool), (known.args, span.args), (known.requests, span.requests), (known.text, span.text))
    return known.kind != span.kind or any(one and other and one != other for one, other in pairs)


def _merge(known: Span, update: Span) -> None:
    """A span may be written twice, or in two halves. What the later one records wins."""
    if (update.args is not None and known.args) or (update.requests and known.requests):
        leave_calls(known)
    for name in _RECORDED:
        value = getattr(update, name)
        if value is not None and value not in ([], ()) and (value is not False or name == "ok"):
            setattr(known, name, value)
    known.start = known.start or update.start
    if known.kind == "other" and update.kind != "other":
        known.kind, known.at = update.kind, update.at
