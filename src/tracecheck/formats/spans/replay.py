"""Plays one whole span tree into a run, in the order in which things happened."""

import heapq
from typing import Any

from tracecheck._util.values import compact, decoded
from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer, Request
from tracecheck.formats.spans.history import Additions
from tracecheck.formats.spans.nesting import Nesting
from tracecheck.formats.spans.requests import Asked, arguments, pair
from tracecheck.formats.spans.span import Span
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import token_count
from tracecheck.trace.outcome import CLOSING_TOOLS
from tracecheck.trace.recorder import Recorder, TraceFile

# pydantic-ai gets structured output as a request for this tool, which never runs: it is the answer, not a call.
_OUTPUT_TOOL = "final_result"
_PROVIDER_TOOLS = frozenset(
    {
        "code_execution",
        "code_interpreter",
        "file_search",
        "google_search",
        "image_generation",
        "web_fetch",
        "web_search",
    }
)


def replay(file: TraceFile, trace_id: str, spans: dict[str, Span]) -> None:
    nesting = Nesting(spans)
    steps = [step for step in nesting.steps() if not _got_no_response(step)]
    roots = [span for span in spans.values() if not span.parent_id]
    first = next(iter(spans.values()))
    summary = None if any(step.kind == "model" for step in steps) else _agent_summary(spans)
    if not steps and summary is None and not any(span.kind == "model" for span in spans.values()):
        file.warn(first.at.line, "a trace with no model span and no tool span was skipped")
        return
    meta = {key: value for span in spans.values() if span.meta for key, value in span.meta.items()}
    run = file.open_run(first.at, trace_id, meta)
    player = _Player(run, steps, nesting)
    if summary is not None:
        player.tell_prompt(summary)
    player.play()
    if summary is not None:
        run.lacks("model_calls", "it has no model spans")
        run.turn(summary.at, summary.text or "", summary.model)
        run.totals(summary.at, summary.input_tokens, summary.output_tokens)
    _note_gaps(run, steps, summary, has_user=player.has_user)
    # Complete runs lack a root when the caller's span was not exported, so only a root can say how the run ended.
    ended = all(root.end is not None and root.ok is not False for root in roots) if roots else None
    run.close(ended)


class _Player:
    def __init__(self, run: Recorder, steps: list[Span], nesting: Nesting) -> None:
        self.has_user = False
        self._run = run
        self._steps = steps
        self._nesting = nesting
        self._has_tool_spans = any(step.kind == "tool" for step in steps)
        self._additions = Additions(Said)
        self._running: list[tuple[int, int, Call, Span, Answer | None]] = []
        self._asked_for: dict[str, Asked] = {}
        self._spanless: dict[str, list[Asked]] = {}
        for asked in pair(steps):
            if asked.span is None and asked.request.tool == _OUTPUT_TOOL:
                answer = decoded(asked.request.args)
                asked.by.text = asked.by.text or (None if answer is None else compact(answer))
            elif asked.span is None:
                self._spanless.setdefault(asked.by.span_id, []).append(asked)
            else:
                self._asked_for[asked.span.span_id] = asked

    def play(self) -> None:
        for step in self._steps:
            while self._running and self._running[0][0] <= step.start:
                self._end_tool()
            if step.kind == "model":
                self._model(step)
            else:
                self._start_tool(step)
        while self._running:
            self._end_tool()

    def tell_prompt(self, span: Span) -> None:
        for message in self._additions.of(span.prompt):
            self.has_user |= message.role == "user"
            tell = self._run.user if message.role == "user" else self._run.system
            tell(span.at, message.text)

    def _model(self, span: Span) -> None:
        run = self._run
        if not self._nesting.in_tool(span):
            self.tell_prompt(span)
        if span.closes_on_text:  # the answer came after tools that the provider ran, and must stay the final text
            self._calls_without_spans(span)
        run.turn(span.at, span.text or "", span.model, span.input_tokens, span.output_tokens)
        if not span.closes_on_text:
            self._calls_without_spans(span)

    def _calls_without_spans(self, span: Span) -> None:
        run = self._run
        for asked in self._spanless.get(span.span_id, ()):
            request, answer = asked.request, asked.answer
            call = run.call(span.at, request.tool, request.args)
            output, ok = (None, None) if answer is None else (answer.output, answer.ok)
            if asked.is_hosted or _needs_no_span(request):
                self._result(span, call, output, ok)
            elif answer is not None:
                never_ran = self._has_tool_spans and request.tool not in CLOSING_TOOLS
                self._result(span, call, output, False if never_ran else ok)

    def _start_tool(self, span: Span) -> None:
        asked = self._asked_for.get(span.span_id)
        request, answer = (asked.request, asked.answer) if asked else (None, None)
        tool: Any = span.tool or (request and request.tool)
        call = self._run.call(span.at, tool, arguments(span, request))
        if span.end is not None or answer is not None or span.ok is False:
            heapq.heappush(self._running, (span.end or span.start, call.index, call, span, answer))

    def _end_tool(self) -> None:
        _, _, call, span, answer = heapq.heappop(self._running)
        output, ok = span.output, span.ok
        if answer is not None:
            output = answer.output if output is None else output
            ok = False if answer.ok is False else ok
        self._result(span, call, output, ok)

    def _result(self, span: Span, call: Call, output: Any, ok: bool | None) -> None:
        run = self._run
        if output is None and ok is not False:
            run.lacks("tool_outputs", "a tool's output was not recorded")
        run.result(span.at, call, output, ok)


def _got_no_response(span: Span) -> bool:
    said_nothing = not span.text and not span.requests and not span.output_tokens
    return span.kind == "model" and span.ok is False and said_nothing


def _needs_no_span(request: Request) -> bool:
    """Hand-offs, and tools that the provider runs."""
    provider_id = str(request.id).startswith(("srvtoolu_", "mcptoolu_", "ws_"))
    return provider_id or request.tool in _PROVIDER_TOOLS or str(request.tool).startswith(("transfer_to_", "handoff"))


def _agent_summary(spans: dict[str, Span]) -> Span | None:
    """Some SDKs write no model spans, and put the usage on the agent's. The largest covers the others."""
    metered = [span for span in spans.values() if span.kind == "other" and span.output_tokens]
    return max(metered, key=lambda span: token_count(span.input_tokens) or 0, default=None)


def _note_gaps(run: Recorder, steps: list[Span], summary: Span | None, *, has_user: bool) -> None:
    turns = [summary] if summary else [step for step in steps if step.kind == "model"]
    if not has_user:
        run.lacks("user", "its prompts were not recorded")
    elif not turns[-1].prompt:  # the last prompt repeats the others, and is the first to pass a length limit
        run.lacks("user", "its last prompt was not recorded")
    if unread := next((turn.unread for turn in turns if turn.unread), None):
        run.lacks("tool_calls", f"a reply holds {run.file.quote.value(unread)}, which was not understood")
    silent = [turn for turn in turns if turn.text is None and not turn.requests]
    if silent:
        run.lacks("model_text", "the model's replies were not recorded")
        if not any(step.kind == "tool" for step in steps):
            run.lacks("tool_calls", "it has no tool spans, and the model's replies were not recorded")
