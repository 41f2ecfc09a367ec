"""Runs held whole: handed over in the order in which they open, and played again into a checker."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tracecheck.engine.checker import Checker
from tracecheck.formats.read import read_source
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Log
from tracecheck.trace.dispatch import Dispatch, Watch
from tracecheck.trace.events import Call
from tracecheck.trace.file import ReadOptions, Trace
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Event, Timeline


def replay_runs(
    sources: Sequence[Source], options: ReadOptions, log: Log, take: Callable[[Run, list[Event]], None]
) -> None:
    waiting: dict[int, tuple[Run, list[Event]]] = {}
    due = 1

    def closed(run: Run) -> None:
        nonlocal due
        waiting[run.position] = (run, (run.observers[0] or run.start(0)).events)
        while due in waiting:
            take(*waiting.pop(due))
            due += 1

    dispatch = Dispatch([Watch(Timeline)], closed)
    for source in sources:
        due = 1
        read_source(source, options, dispatch, log)
        for position in sorted(waiting):
            take(*waiting.pop(position))


def play_again(run: Run, events: list[Event], checker: Checker, *, whole: bool) -> None:
    """Push events of a finished run through a checker. If they are not `whole`, the run's totals do not apply."""
    # Outcomes were decided on the first reading, and are passed on as flags.
    trace = Trace(run.trace.file, replace(checker.read_options, failure_match=None), checker.dispatch, checker.log)
    trace.input_format, trace.shows_compactions = run.trace.input_format, run.trace.shows_compactions
    trace.find_line, trace.runs = run.trace.find_line, run.position - 1
    again = trace.open_run(run.line, run.pointer, run.name, run.meta)
    again.unknown = run.unknown
    calls: dict[Call, Call] = {}
    for kind, line, pointer, data in events:
        if kind == "system" or kind == "user":
            (again.user if kind == "user" else again.system)(line, pointer, data)
        elif kind == "model":
            again.model(line, pointer, data.text, data.model, data.input_tokens, data.output_tokens)
        elif kind == "tool_call":
            calls[data] = again.call(line, pointer, data.tool, data.args)
        elif kind == "tool_result" and data in calls:
            again.result(line, pointer, calls.pop(data), data.output, data.ok)
        elif kind == "todos":
            again.set_todos(line, pointer, data)
        elif kind == "compaction":
            again.compaction(line, pointer)
    again.state_totals(run.last_line, run.last_pointer, *(run.stated_tokens if whole else (None, None)))
    again.stops_on_tool = run.stops_on_tool
    again.close(run.ended if run.has_end_marker else None)
