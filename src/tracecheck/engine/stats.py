"""The totals of each run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from tracecheck._util.secrets import Concealer
from tracecheck._util.text import Quoter
from tracecheck.formats.options import ReadOptions
from tracecheck.formats.read import Progress, read_source
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.trace.content import content_of
from tracecheck.trace.events import Call, Event
from tracecheck.trace.follower import Follower
from tracecheck.trace.run import RunState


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


class _ToolCounter(Follower):
    def __init__(self, by_position: dict[int, RunStats], quote: Quoter, secrets: set[str], run: RunState) -> None:
        super().__init__(run)
        self._tools: Counter[str] = Counter()
        self._by_position = by_position
        self._quote = quote
        self._secrets = secrets

    def follow(self, events: Sequence[Event]) -> None:
        if self._quote.seeks_secrets:
            self._secrets |= self._quote.secrets_in(list(map(content_of, events)))
        self._tools.update(event.tool for event in self.run.follow(events, (Call,)) if isinstance(event, Call))

    def close(self) -> None:
        self._by_position[self.run.start.position] = _stats_of(self.run, self._tools, self._quote)


def collect_stats(
    sources: Sequence[Source], options: ReadOptions, diagnostics: Diagnostics, progress: Progress | None = None
) -> list[RunStats]:
    stats: list[RunStats] = []
    by_position: dict[int, RunStats] = {}
    begin = partial(_ToolCounter, by_position, options.quote, diagnostics.secrets)
    for source in sources:
        read_source(source, options, begin, diagnostics, progress)
        stats += (by_position.pop(position) for position in sorted(by_position))
    if diagnostics.secrets:
        concealer = Concealer(diagnostics.secrets)
        return [_concealed(run, concealer) for run in stats]
    return stats


def _concealed(run: RunStats, concealer: Concealer) -> RunStats:
    tools: Counter[str] = Counter()
    for tool, count in run.tools.items():
        tools[concealer.hide(tool)] += count
    return replace(run, run=concealer.hide(run.run), tools=dict(tools))


def _stats_of(run: RunState, tools: Counter[str], quote: Quoter) -> RunStats:
    shows_calls = "tool_calls" not in run.gaps or run.gaps["tool_calls"].aspect == "subagents"
    input_tokens, output_tokens = run.tokens
    return RunStats(
        run=run.label,
        file=run.file,
        input_format=run.start.input_format,
        model_calls=run.model_calls if run.shows_model_calls else None,
        tool_calls=run.tool_calls if shows_calls else None,
        failed_tool_calls=run.failed_calls if shows_calls else None,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        ended=run.ended,
        tools={quote.redact(tool): count for tool, count in sorted(tools.items())},
    )
