"""From the evidence to rules. No comment or note holds text from a trace."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from tracecheck._util.text import counted
from tracecheck._util.values import well_formed
from tracecheck.learning.evidence import LOOP_LENGTHS, Evidence
from tracecheck.predicates.names import Names

# Below this, what all runs share says more about their task than about the agent.
MIN_RUNS = 3
# Two unrelated tools come in one order five times running with a chance of 1 in 32.
MIN_ORDER_SUPPORT = 5
MIN_HEADROOM = 0.25
MIN_SPARE_STEPS = 3

Value = str | int | list[str]

_BUDGETS = {"model_calls": "model call", "tool_calls": "tool call", "tokens": "token"}
_LOOPS = {
    "no_repeated_failure": "No call fails {} times with the same arguments.",
    "no_repeated_call": "No call is made {} times in a row with the same arguments and output.",
}


class Proposal(NamedTuple):
    """`support` counts the runs that bear the rule out, and `undecided` those on which it abstains."""

    id: str
    kind: str
    keys: dict[str, Value]
    comment: str
    support: int
    undecided: int = 0


class Omission(NamedTuple):
    """A rule that a user would look for, and why it is not there."""

    what: str
    why: str


Outcomes = Iterator[Proposal | Omission]


def propose(evidence: Evidence) -> tuple[list[Proposal], list[Omission]]:
    outcomes = [outcome for step in (_allowed, _habits, _budgets, _loops, _ending) for outcome in step(evidence)]
    return [o for o in outcomes if isinstance(o, Proposal)], [o for o in outcomes if isinstance(o, Omission)]


def _allowed(evidence: Evidence) -> Outcomes:
    tools, hidden = sorted(evidence.tools), evidence.runs_hiding_calls
    if not tools and hidden:
        yield Omission("allowed tools", "no run shows a call, and calls may be hidden")
    elif not tools:
        yield Proposal("allowed-tools", "forbids", {"tool": "*"}, "No tool is called.", evidence.runs)
    elif not all(map(_can_be_listed, tools)):
        yield Omission("allowed tools", "a tool's name is blank, only stars, or otherwise cannot be listed")
    else:
        comment = "Only tools that these runs called. Add any that they happened not to need."
        if not all(map(_is_exact, tools)):
            comment += " Take care: a * in a name below matches any text, so it allows more than was seen."
        yield Proposal("allowed-tools", "allows", {"tools": tools}, comment, evidence.runs - hidden, hidden)


def _habits(evidence: Evidence) -> Outcomes:
    if not evidence.tools:
        return
    if evidence.runs < MIN_RUNS:
        yield Omission("required tools and orders", f"they take at least {MIN_RUNS} runs to learn")
        return
    tools = {tool: use for tool, use in sorted(evidence.tools.items()) if _is_exact(tool)}
    for tool, use in tools.items():
        if use.successful_runs == evidence.runs:
            yield Proposal(f"calls-{tool}", "requires", {"tool": tool}, "This tool is called, and succeeds.", use.runs)
    enough = min(MIN_ORDER_SUPPORT, evidence.runs)
    ordered = {tool: use for tool, use in tools.items() if use.complete_runs >= enough}
    for after, use in ordered.items():
        earlier = use.prerequisites & tools.keys()
        implied = {tool for between in earlier & ordered.keys() for tool in ordered[between].prerequisites}
        for before in sorted(earlier - implied):
            yield Proposal(
                f"{before}-before-{after}",
                "order",
                {"before": before, "after": after},
                "Wherever the second tool is called, the first has been called with success.",
                use.complete_runs,
                evidence.runs_hiding_calls,
            )


def _budgets(evidence: Evidence) -> Outcomes:
    for key, noun in _BUDGETS.items():
        largest = evidence.largest[key]
        if unknown := evidence.unknown_totals[key]:
            yield Omission(f"{noun} budget", f"the total is unknown in {unknown:,} of {counted(evidence.runs, 'run')}")
        elif largest:
            comment = f"The largest run used {counted(largest, noun)}; the rest is headroom."
            limit = _with_headroom(largest, evidence.runs)
            yield Proposal(f"{noun}-budget", "max_steps", {key: limit}, comment, evidence.runs)


def _with_headroom(largest: int, runs: int) -> int:
    """Double for one run, and less as more runs make the largest a better guide. Rounded up to two digits."""
    limit = largest + max(MIN_SPARE_STEPS, math.ceil(largest * max(MIN_HEADROOM, 1 / math.sqrt(runs))))
    step: int = 10 ** max(0, len(str(limit)) - 2)
    return limit + -limit % step


def _loops(evidence: Evidence) -> Outcomes:
    for kind, comment in _LOOPS.items():
        times = next((times for times in LOOP_LENGTHS if not evidence.loops[kind, times].broken), None)
        if times is None:
            yield Omission(kind, f"a run repeats a call {LOOP_LENGTHS[-1]} times or more")
        else:
            record = evidence.loops[kind, times]
            yield Proposal(kind, kind, {"times": times}, comment.format(times), record.held, record.undecided)


def _ending(evidence: Evidence) -> Outcomes:
    record, closers = evidence.ending, evidence.closing_tools
    if record.broken:
        yield Omission("ends", f"it fails on {record.broken:,} of {counted(evidence.runs, 'run')}")
    elif not record.held:
        yield Omission("ends", "no run shows its last model turn")
    elif not all(map(_is_exact, closers)):
        yield Omission("ends", "a run closes on a tool that a rule cannot name exactly")
    else:
        keys: dict[str, Value] = {"or_tool": sorted(closers)} if closers else {}
        on_tool = f", or on a tool listed here, as {counted(closers.total(), 'run')} did" if closers else ""
        yield Proposal("ends", "ends", keys, f"The run ends with an answer{on_tool}.", record.held, record.undecided)


def _is_exact(tool: str) -> bool:
    """Rule files have no way to write a literal `*`."""
    return "*" not in tool and _can_be_listed(tool)


def _can_be_listed(tool: str) -> bool:
    try:
        Names([tool])
    except ValueError:
        return False
    return tool.strip("*") != "" and well_formed(tool) == tool
