import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.test_asking import OpenRun
from helpers import call, result, rule, start_call

CYCLES = rule("no_repeated_call", "times = 3\ncycle = 4")
BOTH = rule("no_repeated_call", "times = 2") + rule("no_repeated_failure", "times = 2")


def calls(tools):
    return [call(tool, output="same") for tool in tools]


@pytest.mark.parametrize(
    ("tools", "lines"),
    [
        ("ababa", []),
        ("ababab", [6]),
        ("ab" * 20, [6]),
        ("a" * 40, [3]),
        ("x" + "abcd" * 3, [13]),
        ("abcde" * 3, []),
        ("aab" * 3, [9]),
        ("abababxababab", [6, 13]),
    ],
)
def test_one_finding_a_streak(project, tools, lines):
    assert project.findings(CYCLES, calls(tools)) == [f"no_repeated_call@{line}" for line in lines]


def test_a_cycle_names_its_calls_and_where_it_began(project):
    (finding,) = project.check(CYCLES, calls("xababab"))["findings"]
    assert finding["message"] == "b ends a cycle of 2 calls, made 3 times with the same results"
    assert (finding["detail"], finding["related"][0]["line"]) == (["a", "b"], 2)


def test_a_cycle_whose_output_changes_is_progress(project):
    trace = [step for n in range(9) for step in (call("edit", output="done"), call("test", output=f"{n} left"))]
    assert project.findings(CYCLES, trace) == []


@pytest.mark.parametrize(
    ("tool", "args", "key", "repeats"),
    [
        ("Bash", {"command": "make"}, "description", True),
        ("Bash", {"command": "make"}, "timeout", True),
        ("exec_command", {"cmd": "make"}, "yield_time_ms", True),
        ("Task", {"prompt": "Look."}, "description", True),
        ("Bash", {"command": "make"}, "run_in_background", False),
        ("TaskCreate", {"subject": "Fix"}, "description", False),
        ("create_issue", {"title": "Fix"}, "description", False),
        ("set_limits", {}, "timeout", False),
    ],
)
def test_labels_and_waits_of_known_tools_are_ignored(project, tool, args, key, repeats):
    trace = [call(tool, args | extra, ok=False, output="no") for extra in ({}, {key: "1"})]
    assert sorted(project.findings(BOTH, trace)) == ["no_repeated_call@2", "no_repeated_failure@2"] * repeats


@pytest.mark.parametrize(("chars", "ok", "is_loop"), [("", True, False), ("", False, True), ("y\n", True, True)])
def test_waiting_for_a_silent_process_is_no_loop(project, chars, ok, is_loop):
    args = {"session_id": 7, "chars": chars}
    trace = [call("write_stdin", args, ok=ok, output="")] * 13
    assert project.findings(CYCLES, trace) == ["no_repeated_call@3"] * is_loop
    run = OpenRun(CYCLES)
    run.add(*trace)
    assert run.verdicts("write_stdin", args) == ["fail"] * is_loop


@settings(max_examples=60)
@given(st.lists(st.tuples(st.text("abc", min_size=1, max_size=4), st.integers(1, 3)), max_size=3))
def test_a_call_is_refused_just_where_it_would_end_a_cycle(rounds):
    run, made = OpenRun(CYCLES), ""
    for tool in "".join(tools * times for tools, times in rounds):
        for asked in "abc":
            ends_a_cycle = any((made + asked).endswith((made + asked)[-period:] * 3) for period in range(1, 5))
            assert run.verdicts(asked) == ["fail"] * ends_a_cycle
        made += tool
        run.add(*calls(tool))
    unasked = OpenRun(CYCLES)
    unasked.add(*calls(made))
    assert run.findings() == unasked.findings()


def test_an_open_call_may_complete_a_cycle():
    run = OpenRun(CYCLES)
    run.add(*calls("abab"), start_call("a", id="open"))
    assert run.verdicts("b") == ["fail"]
    run.add(result("open", output="new"))
    assert run.verdicts("b") == []


def test_a_call_that_stays_open_holds_back_no_later_cycle():
    run = OpenRun(CYCLES)
    run.add(*calls("ab"), start_call("a", id="open"), *calls("bx"))
    tracemalloc.start()
    run.add(*calls("cd" * 3000))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert run.check.monitor(0).failures == 1
    assert held < 200_000
