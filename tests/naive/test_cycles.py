"""Cycles are rare in the runs that all rules share, so these runs have little else."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

import tracecheck
from helpers import END, result, rule, start
from naive import readings
from naive.whole_run import WholeRun

CALLS = st.sampled_from([("a", {}), ("a", {"n": 1}), ("b", {}), ("c", {})])
FATES = st.sampled_from(["answered"] * 14 + ["late"] * 4 + ["lost", "other output", "failed", "no arguments"])


@st.composite
def runs(draw):
    rounds = draw(
        st.lists(st.tuples(st.lists(CALLS, min_size=1, max_size=4), st.integers(1, 4)), min_size=1, max_size=3)
    )
    events, late = [start(meta={}, unknown=[])], []
    for number, (tool, args) in enumerate(call for calls, times in rounds for call in calls * times):
        fate = draw(FATES)
        events.append(
            {"type": "tool_call", "tool": tool, "args": None if fate == "no arguments" else args, "id": number}
        )
        if fate != "lost":
            answer = result(number, fate != "failed", "y" if fate == "other output" else "x")
            (late if fate == "late" else events).append(answer)
    return [*events, *reversed(late), END]


def test_cycles_agree_and_reach_every_verdict():
    rules = {times: tracecheck.parse_rules(rule("no_repeated_call", f"times = {times}\ncycle = 4")) for times in (2, 3)}
    reached = set()

    @settings(max_examples=500)
    @given(runs(), st.sampled_from([2, 3]))
    def compare(events, times):
        run, report = WholeRun(events), tracecheck.check_messages(rules[times], events)
        assert not report.errors
        expected = readings.no_repeated_call(run, times, cycle=4)
        assert Counter((finding.verdict, finding.line) for finding in report.findings) == Counter(expected)
        reached.update(verdict for verdict, _ in set(expected) - set(readings.no_repeated_call(run, times)))

    compare()
    assert reached == {"fail", "abstain"}
