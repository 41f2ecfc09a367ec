"""What held in the runs read so far. Memory grows with the number of distinct tools, and not with the runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from tracecheck.formats.read import Progress, read_source
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Log
from tracecheck.rules.base import Monitor, Rule
from tracecheck.rules.ends import Ends
from tracecheck.rules.no_repeated_call import NoRepeatedCall
from tracecheck.rules.no_repeated_failure import NoRepeatedFailure
from tracecheck.trace.dispatch import Dispatch, Observer, Watch
from tracecheck.trace.events import Call
from tracecheck.trace.file import ReadOptions
from tracecheck.trace.run import Run

# One retry is ordinary, so a loop starts at three.
LOOP_LENGTHS = (3, 5, 10)
# Only the first tools to succeed in a run can be prerequisites, or a run with many tools would take quadratic time.
MAX_PREREQUISITES = 100


@dataclass(slots=True)
class Record:
    """How one candidate rule fared, in runs."""

    held: int = 0
    undecided: int = 0
    broken: int = 0

    def count(self, monitor: Monitor[Any]) -> None:
        if monitor.failures:
            self.broken += 1
        elif monitor.abstains or not monitor.rule.pass_needs().isdisjoint(monitor.run.unknown):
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


class _FirstCalls(Observer):
    def __init__(self, config: None, run: Run) -> None:
        self.started: dict[str, int] = {}
        self.succeeded: dict[str, int] = {}
        self.last_tool = ""

    def on_call(self, call: Call) -> None:
        self.started.setdefault(call.tool, call.index)
        self.last_tool = call.tool

    def on_result(self, call: Call) -> None:
        if call.ok and call.index < self.succeeded.setdefault(call.tool, call.index):
            self.succeeded[call.tool] = call.index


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
    loops: dict[tuple[str, int], Record] = field(default_factory=dict)
    ending: Record = field(default_factory=Record)
    closing_tools: Counter[str] = field(default_factory=Counter)

    def add_calls(self, run: Run, calls: _FirstCalls) -> None:
        complete = "tool_calls" not in run.unknown
        self.runs += 1
        self.active_runs += bool(run.model_calls or run.tool_calls)
        self.runs_hiding_calls += not complete
        successes = list(islice(calls.succeeded.items(), MAX_PREREQUISITES))
        for tool, start in calls.started.items():
            earlier = {other for other, index in successes if index < start}
            use = self.tools.setdefault(tool, ToolUse(earlier))
            use.prerequisites &= earlier
            use.runs += 1
            use.complete_runs += complete
            use.successful_runs += tool in calls.succeeded

    def add_totals(self, run: Run) -> None:
        read, written = run.tokens
        totals = {
            "model_calls": run.model_calls if run.shows_model_calls else None,
            "tool_calls": None if "tool_calls" in run.unknown else run.tool_calls,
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


def gather(sources: Sequence[Source], options: ReadOptions, log: Log, progress: Progress | None = None) -> Evidence:
    """Loops and endings are judged by the rules' own monitors, so what is learnt is what a check will find."""
    evidence = Evidence()
    candidates: list[Rule] = [
        Ends(rule="ends"),
        Ends.model_validate({"rule": "ends", "or_tool": "*"}),
        *(NoRepeatedFailure(rule="no_repeated_failure", times=times) for times in LOOP_LENGTHS),
        *(NoRepeatedCall(rule="no_repeated_call", times=times) for times in LOOP_LENGTHS),
    ]

    def closed(run: Run) -> None:
        calls, *monitors = (observer or run.start(slot) for slot, observer in enumerate(run.observers))
        for monitor in monitors:
            monitor.on_end()
        on_text, on_any_tool, *loops = monitors
        evidence.add_calls(run, calls)
        evidence.add_totals(run)
        evidence.add_ending(on_text, on_any_tool, calls.last_tool)
        for monitor in loops:
            evidence.loops.setdefault((monitor.rule.rule, monitor.rule.times), Record()).count(monitor)

    dispatch = Dispatch([Watch(_FirstCalls), *(Watch(rule.monitor(), rule, rule.wants) for rule in candidates)], closed)
    for source in sources:
        read_source(source, options, dispatch, log, progress)
    return evidence
