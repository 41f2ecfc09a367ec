"""The `stats` table."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

from tracecheck._util.text import as_dollars, as_duration, counted
from tracecheck.engine.stats import RunStats
from tracecheck.output.common.page import Layout, Page, Span
from tracecheck.report.commits import SHORT_ID, CommitRange
from tracecheck.report.diagnostics import Diagnostics

RUNS_SHOWN = 30
TOOLS_SHOWN = 20
_MEASURES: dict[str, tuple[Callable[[RunStats], float | None], Callable[[float], str]]] = {
    "turns": (attrgetter("model_calls"), "{:,}".format),
    "calls": (attrgetter("tool_calls"), "{:,}".format),
    "failed": (attrgetter("failed_tool_calls"), "{:,}".format),
    "tokens in": (attrgetter("input_tokens"), "{:,}".format),
    "tokens out": (attrgetter("output_tokens"), "{:,}".format),
    "time": (attrgetter("seconds"), as_duration),
    "cost": (attrgetter("cost"), as_dollars),
}
_SHOWN_IF_KNOWN = ("time", "cost")


def render(
    runs: Sequence[RunStats], diagnostics: Diagnostics, layout: Layout, commits: CommitRange | None = None
) -> str:
    page = Page(layout)
    columns = [name for name in _MEASURES if name not in _SHOWN_IF_KNOWN or _known(name, runs)]
    shown = runs if layout.show_all else runs[:RUNS_SHOWN]
    for (file, input_format), group in groupby(shown, attrgetter("file", "input_format")):
        page.gap()
        page.line((file, "cyan"), (f"  {input_format}", "dim"))
        if commits is not None:
            page.paragraph("behind " + ", ".join(one[:SHORT_ID] for one in commits.commits_of(file)), style="dim")
        rows = ([run.run, *(_total(name, [run]) for name in columns), "yes" if run.ended else "no"] for run in group)
        page.table(("run", *columns, "ended"), rows)
    page.left_out(len(runs) - len(shown), "more run")
    if len(runs) > 1:
        page.gap()
        totals = (_total(name, runs) for name in columns)
        ended = f"{sum(run.ended for run in runs):,}"
        page.table(("total", *columns, "ended"), [[counted(len(runs), "run"), *totals, ended]])
    _add_calls(page, "tool", [run.tools for run in runs])
    _add_calls(page, "subagent", [run.subagents for run in runs])
    if any(len(_known(name, runs)) < len(runs) for name in columns):
        page.gap()
        page.line(("? not recorded in full; a total with + leaves such runs out", "dim"))
    page.problems(diagnostics.all_warnings(), "warning")
    page.problems(diagnostics.all_errors(), "error")
    return page.text()


def _add_calls(page: Page, noun: str, by_run: Sequence[dict[str, int]]) -> None:
    calls: Counter[str] = Counter()
    in_runs: Counter[str] = Counter()
    for counts in by_run:
        calls.update(counts)
        in_runs.update(counts.keys())
    if calls:
        shown = calls.most_common(None if page.layout.show_all else TOOLS_SHOWN)
        page.gap()
        page.table((noun, "calls", "runs"), ([name, f"{count:,}", f"{in_runs[name]:,}"] for name, count in shown))
        page.left_out(len(calls) - len(shown), f"more {noun}")


def _known(column: str, runs: Sequence[RunStats]) -> list[float]:
    return [figure for figure in map(_MEASURES[column][0], runs) if figure is not None]


def _total(column: str, runs: Sequence[RunStats]) -> Span:
    known = _known(column, runs)
    return _MEASURES[column][1](sum(known)) + "+" * (len(known) < len(runs)) if known else ("?", "dim")
