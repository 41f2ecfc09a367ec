"""Finds the real model calls and tool calls among spans that wrap and repeat one another."""

from operator import attrgetter

from tracecheck._util.values import decoded, same_json
from tracecheck.formats.spans.content import leave_calls
from tracecheck.formats.spans.span import Span

_FILLED = (
    *("text", "model", "input_tokens", "output_tokens", "cached_tokens", "cost"),
    *("agent", "call_id", "args", "output"),
)


class Nesting:
    def __init__(self, spans: dict[str, Span]) -> None:
        self._spans = spans
        self._outer: dict[str, Span | None] = {}
        self._in_tool: dict[str, bool] = {}

    def steps(self) -> list[Span]:
        """The innermost model and tool spans, by start time.

        A span of kind "other" that has a `tool` name counts as a tool span if some model asked for that tool.
        So does an agent that another one's code runs.
        """
        spans = self._spans.values()
        requested = {request.tool for span in spans for request in span.requests}
        for span in spans:
            if span.alias is not None and span.alias in requested and span.tool not in requested:
                span.tool, span.alias = span.alias, span.tool
            if span.kind == "other" and span.tool and (span.tool in requested or self._is_run_by_a_step(span)):
                span.kind = "tool"
        steps = sorted((span for span in spans if span.kind != "other"), key=attrgetter("start"))
        wrapped: dict[str, list[Span]] = {}
        for span in steps:
            outer = self.outer(span)
            if outer is not None and _wraps(outer, span):
                wrapped.setdefault(outer.span_id, []).append(span)
        for span_id, several in list(wrapped.items()):  # a tool that calls several others is a call of its own
            if len(several) > 1 and all(one.tool != self._spans[span_id].tool for one in several):
                del wrapped[span_id]
        for span in steps:
            inner = wrapped.get(span.span_id, ())
            if len(inner) == 1:
                _fill(inner[0], span)
            if inner:
                leave_calls(span)
        return [span for span in steps if span.span_id not in wrapped]

    def _is_run_by_a_step(self, span: Span) -> bool:
        step = self._spans.get(span.parent_id or "") if span.runs_in_steps else None
        agent = step and self._spans.get(step.parent_id or "")
        return agent is not None and agent.runs_in_steps

    def outer(self, span: Span) -> Span | None:
        """The nearest model or tool span above this one."""
        passed = []
        found = None
        while span.span_id not in self._outer:
            self._outer[span.span_id] = None  # also ends the walk if parents form a cycle
            passed.append(span.span_id)
            parent = self._spans.get(span.parent_id or "")
            if parent is None or parent.kind != "other":
                found = parent if parent is not span else None
                break
            span = parent
        else:
            found = self._outer[span.span_id]
        if found is not None:
            self._outer.update(dict.fromkeys(passed, found))
        return found

    def outer_tool(self, span: Span) -> Span | None:
        outer = self.outer(span)
        return outer if outer is not None and outer.kind == "tool" else None

    def in_tool(self, span: Span) -> bool:
        """Whether the span is a subagent's, which runs inside a tool call."""
        passed = []
        outer: Span | None = span
        while outer is not None and outer.span_id not in self._in_tool and (outer is span or outer.kind != "tool"):
            self._in_tool[outer.span_id] = False
            passed.append(outer.span_id)
            outer = self.outer(outer)
        found = outer is not None and ((outer is not span and outer.kind == "tool") or self._in_tool[outer.span_id])
        if found:
            self._in_tool.update(dict.fromkeys(passed, found))
        return found


def _wraps(outer: Span, inner: Span) -> bool:
    if outer.kind != inner.kind or (outer.parent_id == inner.span_id):
        return False
    other_call = outer.call_id and inner.call_id and outer.call_id != inner.call_id
    return inner.kind == "model" or (not other_call and (outer.tool == inner.tool or _passes_on(outer, inner)))


def _passes_on(outer: Span, inner: Span) -> bool:
    """A framework calls an MCP tool under a name of its own, which often has the server's in front."""
    prefix = str(outer.tool).removesuffix(str(inner.tool))
    is_prefixed = prefix != outer.tool and prefix.endswith(("_", "-", ".", "/", ":"))
    if outer.args is None or inner.args is None:
        return is_prefixed and inner.is_mcp
    return (is_prefixed or inner.is_mcp) and same_json(decoded(outer.args), decoded(inner.args))


def _fill(inner: Span, wrapper: Span) -> None:
    for name in _FILLED:
        if getattr(inner, name) is None:
            setattr(inner, name, getattr(wrapper, name))
    inner.prompt = inner.prompt or wrapper.prompt
    if not inner.requests:
        inner.requests, inner.answers, inner.closes_on_text = wrapper.requests, wrapper.answers, wrapper.closes_on_text
    inner.cut_short |= wrapper.cut_short
    inner.stopped_for_calls |= wrapper.stopped_for_calls
    if wrapper.tool != inner.tool:
        inner.tool, inner.alias = wrapper.tool, inner.tool
    if wrapper.kind == "tool" and wrapper.ok is False:
        inner.ok = False
