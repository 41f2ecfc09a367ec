"""The `stats` table."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from tracecheck._util.text import counted
from tracecheck.engine.stats import RunStats
from tracecheck.output.common.page import Layout, Page, Span
from tracecheck.report.diagnostics import Diagnostics

RUNS_SHOWN = 30
TOOLS_SHOWN = 20
_HEADER = ("run", "turns", "calls", "failed", "tokens in", "tokens out", "ended")
_FIGURES = attrgetter("model_calls", "tool_calls", "failed_tool_calls", "input_tokens", "output_tokens")


def render(runs: Sequence[RunStats], diagnostics: Diagnostics, layout: Layout) -> str:
    page = Page(layout)
    shown = runs if layout.show_all else runs[:RUNS_SHOWN]
    for (file, input_format), group in groupby(shown, attrgetter("file", "input_format")):
        page.gap()
        page.line((file, "cyan"), (f"  {input_format}", "dim"))
        page.table(_HEADER, ([run.run, *map(_figure, _FIGURES(run)), "yes" if run.ended else "no"] for run in group))
    if len(shown) < len(runs):
        page.line((f"… and {counted(len(runs) - len(shown), 'more run')}; --all shows them", "dim"))
    if len(runs) > 1:
        page.gap()
        totals = map(_total, zip(*map(_FIGURES, runs), strict=True))
        page.table(
            ("total", *_HEADER[1:]), [[counted(len(runs), "run"), *totals, f"{sum(run.ended for run in runs):,}"]]
        )
    _add_tools(page, runs)
    if any(None in _FIGURES(run) for run in runs):
        page.gap()
        page.line(("? not recorded in full; a total with + leaves such runs out", "dim"))
    page.problems(diagnostics.all_warnings(), "warning")
    page.problems(diagnostics.all_errors(), "error")
    return page.text()


def _add_tools(page: Page, runs: Sequence[RunStats]) -> None:
    calls: Counter[str] = Counter()
    in_runs: Counter[str] = Counter()
    for run in runs:
        calls.update(run.tools)
        in_runs.update(run.tools.keys())
    if calls:
        shown = calls.most_common(None if page.layout.show_all else TOOLS_SHOWN)
        page.gap()
        page.table(("tool", "calls", "runs"), ([tool, f"{count:,}", f"{in_runs[tool]:,}"] for tool, count in shown))
        if len(shown) < len(calls):
            page.line((f"… and {counted(len(calls) - len(shown), 'more tool')}; --all shows them", "dim"))


def _figure(count: int | None) -> Span:
    return ("?", "dim") if count is None else f"{count:,}"


def _total(column: Sequence[int | None]) -> Span:
    known = [count for count in column if count is not None]
    return f"{sum(known):,}{'+' if len(known) < len(column) else ''}" if known else _figure(None)
