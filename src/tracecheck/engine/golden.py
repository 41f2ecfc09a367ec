"""Turns a known good run into the `golden` rule."""

from msgspec.structs import replace

from tracecheck.engine.timelines import read_timelines
from tracecheck.formats.finding.folders import find_traces
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.rules.golden import Golden
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.events import Call
from tracecheck.trace.timeline import Timeline


def with_golden(rule_set: RuleSet, path: str, max_drift: float, diagnostics: Diagnostics) -> RuleSet:
    """The rule set with one more rule. If the golden trace is unfit, that goes to `diagnostics` instead."""
    runs: list[list[str]] = []

    def take(timeline: Timeline) -> None:
        run = timeline.run
        runs.append([event.tool for event in timeline.events if isinstance(event, Call)])
        if hidden := run.why_hidden("tool_calls"):
            diagnostics.error(run.file, run.place.line, f"a golden run must show all its calls, but {hidden}")

    sources = find_traces([path], rule_set.read_options, diagnostics)
    read_timelines(
        [one for one in sources if not one.is_subagents] or sources, rule_set.read_options, diagnostics, take
    )
    if len(runs) != 1 and not diagnostics.all_errors():
        diagnostics.error(path, None, f"a golden trace must hold one run, but this holds {len(runs):,}")
    if diagnostics.all_errors():
        return rule_set
    name = "golden" if all(rule.id != "golden" for rule in rule_set.rules) else "--golden"
    return replace(
        rule_set, rules=(*rule_set.rules, Golden(rule="golden", id=name, tools=runs[0], max_drift=max_drift))
    )
