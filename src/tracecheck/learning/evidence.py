"""What held in the runs read so far. Memory grows with the number of distinct tools, and not with the runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from tracecheck.engine.dispatch import Dispatch
from tracecheck.engine.run_check import RunCheck
from tracecheck.formats.options import ReadOptions
from tracecheck.formats.read import Progress, read_source
from tracecheck.inputs.sources import Source
from tracecheck.predicates.conditions.world import World
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.rules.base import Rule
from tracecheck.rules.context import Context, Services
from tracecheck.rules.kinds.ends import Ends
from tracecheck.rules.kinds.no_repeated_call import NoRepeatedCall
from tracecheck.rules.kinds.no_repeated_failure import NoRepeatedFailure
from tracecheck.rules.monitor import Monitor
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.events import Call, Result
from tracecheck.trace.run import RunState

# One retry is ordinary, so a loop starts at three.
LOOP_LENGTHS = (3, 5, 10)
# Only the first tools to succeed in a run can be prerequisites, or a run with many tools would take quadratic time.
MAX_PREREQUISITES = 100


@dataclass(slots=True)
class Standing:
    """How one candidate rule fared, in runs."""

    held: int = 0
    undecided: int = 0
    broken: int = 0

    def count(self, monitor: Monitor[Any]) -> None:
        if monitor.failures:
            self.broken += 1
        elif monitor.abstains or not monitor.rule.traits().pass_needs.isdisjoint(monitor.run.gaps):
            self.undecided += 1
        else:
            self.held += 1


@dataclass(slots=True)
class ToolUse:
    """`prerequisites` are the tools that had succeeded before its first call, in every run that calls it."""

    prerequisites: set[str]
    runs: int = 0
    complete_runs: int = 0
    successful_runs: int = 0


class _FirstCalls(Monitor["_NoteFirstCalls"]):
    def __init__(self, rule: "_NoteFirstCalls", context: Context) -> None:
        super().__init__(rule, context)
        self.started: dict[str, int] = {}
        self.succeeded: dict[str, int] = {}
        self.last_tool = ""

    def on_call(self, call: Call) -> None:
        self.started.setdefault(call.tool, call.index)
        self.last_tool = call.tool

    def on_result(self, result: Result) -> None:
        call = result.call
        if result.ok is True and call.index < self.succeeded.setdefault(call.tool, call.index):
            self.succeeded[call.tool] = call.index


class _NoteFirstCalls(Rule):
    """It finds nothing. As a rule, it is shown the run along with the candidates."""

    def monitor(self) -> type[_FirstCalls]:
        return _FirstCalls


@dataclass(slots=True)
class Evidence:
    runs: int = 0
    active_runs: int = 0
    runs_hiding_calls: int = 0
    tools: dict[str, ToolUse] = field(default_factory=dict)
    # By key of max_steps: the largest total, and how many runs do not show theirs.
    largest: Counter[str] = field(default_factory=Counter)
    unknown_totals: Counter[str] = field(default_factory=Counter)
    # By kind of rule and `times`.
    loops: dict[tuple[str, int], Standing] = field(default_factory=dict)
    ending: Standing = field(default_factory=Standing)
    closing_tools: Counter[str] = field(default_factory=Counter)

    def add_calls(self, run: RunState, calls: _FirstCalls) -> None:
        complete = "tool_calls" not in run.gaps
        self.runs += 1
        self.active_runs += run.is_active
        self.runs_hiding_calls += not complete
        successes = list(islice(calls.succeeded.items(), MAX_PREREQUISITES))
        for tool, start in calls.started.items():
            earlier = {other for other, index in successes if index < start}
            use = self.tools.setdefault(tool, ToolUse(earlier))
            use.prerequisites &= earlier
            use.runs += 1
            use.complete_runs += complete
            use.successful_runs += tool in calls.succeeded

    def add_totals(self, run: RunState) -> None:
        read, written = run.tokens
        totals = {
            "model_calls": run.model_calls if run.shows_model_calls else None,
            "tool_calls": None if "tool_calls" in run.gaps else run.tool_calls,
            "tokens": None if read is None or written is None else max(read + written, run.tokens_so_far),
        }
        for key, total in totals.items():
            if total is None:
                self.unknown_totals[key] += 1
            else:
                self.largest[key] = max(self.largest[key], total)

    def add_ending(self, on_text: Monitor[Any], on_any_tool: Monitor[Any], last_tool: str) -> None:
        if on_text.failures and on_any_tool.hits is None:
            self.closing_tools[last_tool] += 1
            self.ending.held += 1
        else:
            self.ending.count(on_text)


def gather(
    sources: Sequence[Source], options: ReadOptions, diagnostics: Diagnostics, progress: Progress | None = None
) -> Evidence:
    """Loops and endings are judged by the rules' own monitors, so what is learnt is what a check will find."""
    evidence = Evidence()
    candidates: list[Rule] = [
        Ends(rule="ends"),
        Ends.model_validate({"rule": "ends", "or_tool": "*"}),
        *(NoRepeatedFailure(rule="no_repeated_failure", times=times) for times in LOOP_LENGTHS),
        *(NoRepeatedCall(rule="no_repeated_call", times=times) for times in LOOP_LENGTHS),
    ]

    def closed(check: RunCheck) -> None:
        run = check.run
        calls, *monitors = map(check.monitor, range(len(dispatch.rules)))
        assert isinstance(calls, _FirstCalls)
        on_text, on_any_tool, *loops = monitors
        evidence.add_calls(run, calls)
        evidence.add_totals(run)
        evidence.add_ending(on_text, on_any_tool, calls.last_tool)
        for monitor in loops:
            evidence.loops.setdefault((monitor.rule.rule, monitor.rule.times), Standing()).count(monitor)

    dispatch = Dispatch(RuleSet((_NoteFirstCalls(rule=""), *candidates)))
    services = Services(options.quote, World({}))
    for source in sources:
        read_source(
            source, options, lambda run: RunCheck(Context(run, services), dispatch, closed, None), diagnostics, progress
        )
    return evidence
