"""Turns a known good run into the `golden` rule."""

from dataclasses import replace

from tracecheck.formats.read import read_source
from tracecheck.inputs.sources import find_sources
from tracecheck.report.diagnostics import Log
from tracecheck.rules.golden import Golden
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.dispatch import Dispatch, Observer, Watch
from tracecheck.trace.events import Call
from tracecheck.trace.run import Run


class _ToolList(Observer):
    def __init__(self, config: None, run: Run) -> None:
        self.tools: list[str] = []

    def on_call(self, call: Call) -> None:
        self.tools.append(call.tool)


def with_golden(rule_set: RuleSet, path: str, max_drift: float, log: Log) -> RuleSet:
    """The rule set with one more rule. If the golden trace is unfit, that goes to `log` instead."""
    runs: list[list[str]] = []

    def closed(run: Run) -> None:
        runs.append((run.observers[0] or run.start(0)).tools)
        if "tool_calls" in run.unknown:
            run.trace.error(run.line, f"a golden run must show all its calls, but {run.unknown['tool_calls']}")

    dispatch = Dispatch([Watch(_ToolList)], closed)
    for source in find_sources([path], log):
        read_source(source, rule_set.read_options, dispatch, log)
    if len(runs) != 1 and not log.all_errors():
        log.error(path, None, f"a golden trace must hold one run, but this holds {len(runs):,}")
    if log.all_errors():
        return rule_set
    name = "golden" if all(rule.id != "golden" for rule in rule_set.rules) else "--golden"
    return replace(
        rule_set, rules=(*rule_set.rules, Golden(rule="golden", id=name, tools=runs[0], max_drift=max_drift))
    )
