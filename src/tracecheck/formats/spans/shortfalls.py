"""What the spans of a trace fail to record, and what would make them record it."""

from tracecheck.formats.messages.spawning import spawns
from tracecheck.formats.spans.nesting import Nesting
from tracecheck.formats.spans.requests import Pairs, is_handoff, ran_otherwise
from tracecheck.formats.spans.span import Span
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.recorder import Recorder

_NO_MODEL_SPANS = "it has no model spans"
_TRACE_THE_MODEL = "Instrument the model's client too, and export its spans."
_WHOLE_TRACES = "Export every span of the trace."
_LIMITS = "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT."
_LENGTH_LIMIT = "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT, or whatever else cuts long values."
_LOST_WITH_ATTRIBUTES: dict[str, tuple[Aspect, ...]] = {
    "model": ("tool_calls", "model_text", "user"),
    "tool": ("tool_calls", "tool_outputs"),
    "other": ("tool_calls", "model_calls"),
}


def note_truncated(run: Recorder, span: Span) -> None:
    for aspect in _LOST_WITH_ATTRIBUTES[span.kind]:
        run.lacks(aspect, "the exporter dropped attributes or events of a span", _LIMITS, span.at)


def note_no_model_spans(run: Recorder, summary: Span | None) -> None:
    run.lacks("model_calls", _NO_MODEL_SPANS, _TRACE_THE_MODEL)
    if summary is None:
        run.lacks("model_text", _NO_MODEL_SPANS, _TRACE_THE_MODEL)
        run.lacks("user", "its prompts were not recorded", _TRACE_THE_MODEL)


def note_missing_content(run: Recorder, turns: list[Span], remedy: str, *, has_user: bool, has_tools: bool) -> None:
    if not has_user:
        run.lacks("user", "its prompts were not recorded", remedy)
    elif not turns[-1].prompt:
        # The last prompt repeats the others, and is the first to pass a length limit.
        run.lacks("user", "its last prompt was not recorded", _LENGTH_LIMIT, turns[-1].at)
    if silent := next((turn for turn in turns if turn.text is None and not turn.requests), None):
        run.lacks("model_text", "the model's replies were not recorded", remedy, silent.at)
        if not has_tools:
            reason = "it has no tool spans, and the model's replies were not recorded"
            run.lacks("tool_calls", reason, remedy, silent.at)


def note_missing_calls(run: Recorder, steps: list[Span], pairs: Pairs) -> None:
    """A stop reason or a result may tell of a call that neither a reply nor a tool span shows."""
    asked_for = {asked.span.span_id for asked in pairs.asked if asked.span is not None}
    unasked = 0
    waiting: list[Span] = []
    for step in steps:
        if step.kind == "tool" and step.span_id not in asked_for:
            unasked += 1
            del waiting[-1:]
        elif step.stopped_for_calls and not step.requests:
            waiting.append(step)
    for asked in pairs.asked:
        if asked.span is not None and ran_otherwise(asked.span, asked.request):
            reason = "a tool span's input is not what the model asked for"
            run.lacks("tool_calls", reason, "Record the tool's arguments as a JSON object.", asked.span.at)
    if waiting:
        run.stopped_for_no_call(waiting[0].at)
    strays = [step for step, answer in pairs.strays if not is_handoff(answer.tool)]
    if len(strays) > unasked:
        run.lacks("tool_calls", "a prompt holds the result of a call that no span shows", _WHOLE_TRACES, strays[-1].at)


def note_missing_subagents(run: Recorder, steps: list[Span], pairs: Pairs, nesting: Nesting) -> None:
    asked_args = {asked.span.span_id: asked.request.args for asked in pairs.asked if asked.span is not None}
    starters = {
        step.span_id
        for step in steps
        if step.ok is not False and spawns(step.tool, asked_args.get(step.span_id) or step.args)
    }
    if (starters and starters - {outer.span_id for step in steps if (outer := nesting.outer_tool(step))}) or any(
        asked.span is None and spawns(asked.request.tool, asked.request.args) for asked in pairs.asked
    ):
        run.lacks_subagent()
