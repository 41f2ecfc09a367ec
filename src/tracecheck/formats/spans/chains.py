"""Joins model calls that were traced with no span around them, so that each has a trace of its own."""

from dataclasses import dataclass, field
from typing import Any

from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer
from tracecheck.formats.spans.leftovers import Leftovers
from tracecheck.formats.spans.span import Span, opening_of

MOST_WAITING = 2_000


@dataclass(slots=True)
class SpanTrace:
    trace_id: str
    spans: dict[str, Span] = field(default_factory=dict)
    leftovers: Leftovers = field(default_factory=Leftovers)


@dataclass(slots=True, eq=False)
class _Link:
    """A call is known by its id and its conversation's first user message, since some providers only count calls."""

    trace: SpanTrace
    start: int
    asks: set[tuple[Any, Said | None]]
    answers: tuple[Any, Said | None] | None


class Chains:
    """A request that brings the result of a call goes on from the one that asked for it, in any order."""

    def __init__(self) -> None:
        self._waiting: list[_Link] = []

    def add(self, trace: SpanTrace) -> list[SpanTrace]:
        """The traces that are now ready to be played."""
        link = _link_of(trace)
        if link is None:
            return [trace]
        self._waiting.append(link)
        return self.release(keep=MOST_WAITING // 2) if len(self._waiting) > MOST_WAITING else []

    def release(self, keep: int = 0) -> list[SpanTrace]:
        """All but the last `keep` links, which their neighbours may still follow."""
        arrival = {link: index for index, link in enumerate(self._waiting)}
        chains: list[list[_Link]] = []
        asked_in: dict[Any, list[_Link]] = {}
        for link in sorted(self._waiting, key=lambda link: link.start):
            chain = asked_in.pop(link.answers, None)
            if chain is None or link.answers not in chain[-1].asks:
                chains.append(chain := [])
            chain.append(link)
            asked_in.update(dict.fromkeys(link.asks, chain))
        ready, kept = [], set[_Link]()
        for chain in sorted(chains, key=lambda chain: arrival[chain[0]]):
            if max(map(arrival.__getitem__, chain)) >= len(arrival) - keep and len(kept) + len(chain) <= 1.5 * keep:
                kept.update(chain)
            else:
                ready.append(_joined(chain))
        self._waiting = [link for link in self._waiting if link in kept]
        return ready


def _link_of(trace: SpanTrace) -> _Link | None:
    spans = trace.spans.values()
    if any(span.kind != "model" for span in spans):
        return None
    parents = {span.parent_id for span in spans}
    if len(spans) - len(parents & trace.spans.keys()) != 1:
        return None
    prompt = next((span.prompt for span in spans if span.prompt), [])
    opening = opening_of(prompt)
    answered = next((item.id for item in reversed(prompt) if type(item) is Answer), None)
    asks = {(request.id, opening) for span in spans for request in span.requests if type(request.id) is str}
    answers = (answered, opening) if type(answered) is str else None
    return _Link(trace, min(span.start for span in spans), asks, answers) if asks or answers else None


def _joined(chain: list[_Link]) -> SpanTrace:
    whole = chain[0].trace
    for link in chain[1:]:
        prefix = f"{link.trace.trace_id} "  # a span's id need only be unique in its trace
        for span in link.trace.spans.values():
            span.span_id, span.parent_id = prefix + span.span_id, span.parent_id and prefix + span.parent_id
            whole.spans[span.span_id] = span
        whole.leftovers.take_over(link.trace.leftovers)
    return whole
