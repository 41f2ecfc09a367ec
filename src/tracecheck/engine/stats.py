"""The totals of each run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tracecheck.formats.read import Progress, read_source
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Log
from tracecheck.trace.dispatch import Dispatch, Observer, Watch
from tracecheck.trace.events import Call
from tracecheck.trace.file import ReadOptions
from tracecheck.trace.run import Run


@dataclass(frozen=True, slots=True)
class RunStats:
    """None is unknown. `tools` counts the calls that the run shows."""

    run: str
    file: str
    input_format: str
    model_calls: int | None
    tool_calls: int | None
    failed_tool_calls: int | None
    input_tokens: int | None
    output_tokens: int | None
    ended: bool
    tools: dict[str, int]


class _ToolCounter(Observer):
    def __init__(self, config: None, run: Run) -> None:
        self.tools: Counter[str] = Counter()

    def on_call(self, call: Call) -> None:
        self.tools[call.tool] += 1


def collect_stats(
    sources: Sequence[Source], options: ReadOptions, log: Log, progress: Progress | None = None
) -> list[RunStats]:
    stats: list[RunStats] = []
    by_position: dict[int, RunStats] = {}

    def closed(run: Run) -> None:
        by_position[run.position] = _stats_of(run, (run.observers[0] or run.start(0)).tools)

    dispatch = Dispatch([Watch(_ToolCounter)], closed)
    for source in sources:
        read_source(source, options, dispatch, log, progress)
        stats += (by_position.pop(position) for position in sorted(by_position))
    return stats


def _stats_of(run: Run, tools: Counter[str]) -> RunStats:
    shows_calls = "tool_calls" not in run.unknown
    input_tokens, output_tokens = run.tokens
    return RunStats(
        run=run.label,
        file=run.trace.file,
        input_format=run.trace.input_format,
        model_calls=run.model_calls if run.shows_model_calls else None,
        tool_calls=run.tool_calls if shows_calls else None,
        failed_tool_calls=run.failed_calls if shows_calls else None,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        ended=run.ended,
        tools={run.trace.quote.redact(tool): count for tool, count in sorted(tools.items())},
    )
