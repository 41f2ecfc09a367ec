"""Asking a run's monitors whether a call would break a rule."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import call, model, result, rule, start_call, user
from tracecheck.config.load import LoadOptions, load_text
from tracecheck.engine.engine import Engine
from tracecheck.engine.options import CheckOptions
from tracecheck.formats.read import last_events
from tracecheck.formats.registry import FORMATS
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call
from tracecheck.trace.file import TraceFile
from tracecheck.trace.follower import Followers
from tracecheck.trace.origin import Origin

BEFORE_A_CALL = {
    "forbids": rule("forbids", "tool = 'edit'\nwhere = { n = 2 }\ncall_when = 'tool_calls_gt:1'"),
    "allows": rule("allows", "tools = ['read', 'edit']"),
    "args": rule("args", "tool = 'edit'\nfield = 'path'\npattern = '^a'"),
    "schema": rule("schema", "schema = { required = ['path'] }"),
    "code": rule("code", "tool = 'test'\nfield = 'path'"),
    "order": rule("order", "before = 'read'\nafter = 'edit'"),
    "order, same": rule("order", "before = 'read'\nafter = 'edit'\nsame = 'path'"),
    "order, since": rule("order", "before = 'test'\nafter = 'read'\nsince = 'edit'"),
    "never_after": rule("never_after", "first = 'test'\nthen = 'edit'"),
    "confirmed": rule("confirmed", "tool = 'edit'\nuser_match = 'yes'"),
    "grounded": rule("grounded", "tool = 'edit'\nfield = 'path'"),
    "text": rule("text", "in = 'args'\nforbid = '^b'"),
    "count": rule("count", "tool = 'edit'\nmax = 1"),
    "count, ok": rule("count", "tool = 'edit'\nok = true\nmax = 1"),
    "count, in a row": rule("count", "tool = 'edit'\nin_a_row = true\nmax = 1"),
    "count, same": rule("count", "tool = 'edit'\nsame = 'path'\nmax = 1\nwhere.path.matches = '.'"),
    "never_after, same": rule("never_after", "first = 'test'\nthen = 'edit'\nsame = 'path'"),
    "check": rule(
        "check",
        "tool = 'edit'\nthat = 'args.get(\"path\") in seen'\n"
        "[remember.seen]\ntool = 'read'\nkey = 'args.get(\"path\")'\nvalue = '1'",
    ),
    "max_steps": rule("max_steps", "tool_calls = 4"),
    "no_repeated_call": rule("no_repeated_call", "times = 2"),
    "no_repeated_failure": rule("no_repeated_failure", "times = 2"),
}
CALLS = st.tuples(
    st.sampled_from(["read", "edit", "test"]),
    st.sampled_from([{"path": "a"}, {"path": "b", "n": 2}, {}]),
    st.booleans(),
)
STEPS = st.lists(st.one_of(CALLS, CALLS, st.sampled_from([user("yes, a"), user("no"), model("Hm.")])), max_size=12)


class OpenRun:
    def __init__(self, rules):
        self.engine = Engine(load_text(rules, LoadOptions()), CheckOptions(), live=True)
        self.file = TraceFile("t", self.engine.read_options)
        self.reader = FORMATS["native"].open(self.file)
        self.followers = Followers(self._begin)
        self.line = 0
        self.add(model())

    def _begin(self, run):
        self.check = self.engine.begin(run)
        return self.check

    def add(self, *records):
        for record in records:
            self.line += 1
            self.reader.read(Origin("t", self.line), record)
            self.followers.deliver(self.file.take_events())

    def verdicts(self, tool, args=None):
        asked = Call(Origin("t", self.line + 1), self.check.run.tool_calls, tool, None, args or {})
        return [hit.verdict for _, hit in self.check.objections(asked)]

    def findings(self):
        self.followers.deliver(last_events(self.reader))
        return self.engine.report().findings


def play(rules, steps, *, ask):
    run = OpenRun(rules)
    for step in steps:
        if isinstance(step, tuple):
            for tool in ("read", "edit", "test") if ask else ():
                run.verdicts(tool, step[1])
            step = call(step[0], step[1], ok=step[2], output="same")
        run.add(step)
    return run.findings()


@settings(max_examples=60)
@given(steps=STEPS)
def test_asking_changes_nothing(steps):
    rules = "".join(BEFORE_A_CALL.values())
    assert play(rules, steps, ask=True) == play(rules, steps, ask=False)


@pytest.mark.parametrize("name", BEFORE_A_CALL)
@settings(max_examples=40)
@given(steps=STEPS)
def test_a_call_is_refused_just_where_some_outcome_of_it_gives_a_finding(name, steps):
    rules, allowed = BEFORE_A_CALL[name], []
    run = OpenRun(rules)
    for step in steps:
        if isinstance(step, tuple):
            would_break = any(play(rules, [*allowed, (*step[:2], ok)], ask=False) for ok in (True, False))
            assert bool(run.verdicts(*step[:2])) == would_break
            if would_break:
                continue
        allowed.append(step)
        run.add(call(step[0], step[1], ok=step[2], output="same") if isinstance(step, tuple) else step)


@pytest.mark.parametrize(
    ("name", "earlier"),
    [("order", "read"), ("never_after", "test"), ("count, ok", "edit"), ("no_repeated_failure", "edit")],
)
def test_an_open_call_may_go_either_way(name, earlier):
    run = OpenRun(BEFORE_A_CALL[name])
    run.add(start_call(earlier, id="c"))
    assert run.verdicts("edit") == ["fail"]
    run.add(result("c", ok=name in ("order", "no_repeated_failure")))
    assert run.verdicts("edit") == []


def test_a_result_counts_while_an_earlier_call_is_still_open():
    run = OpenRun(BEFORE_A_CALL["order, same"])
    run.add(start_call("read", {"path": "a"}), call("read", {"path": "b"}))
    assert (run.verdicts("edit", {"path": "a"}), run.verdicts("edit", {"path": "b"})) == (["fail"], [])


def test_a_server_in_the_background_holds_nothing_back():
    rules = rule("no_repeated_call", "times = 3") + rule("never_after", "first = { command = 'cat' }\nthen = 'send'")
    run = OpenRun(rules)
    run.add(start_call("sh", {"cmd": "serve"}, id="s"), {"type": "tool_result", "id": "s", "running": True})
    run.add(call("sh", {"cmd": "ls"}, output="a"), call("sh", {"cmd": "ls"}, output="b"))
    assert (run.verdicts("sh", {"cmd": "ls"}), run.verdicts("send")) == ([], [])
    run.add(call("sh", {"cmd": "cat a"}), call("send"))
    assert run.check.monitor(1).failures == 1


def test_rules_on_the_whole_run_are_not_asked():
    rules = rule("requires", "tool = 'test'") + rule("ends") + rule("forbids", "tool = 'edit'\nwhen = 'auto'")
    assert OpenRun(rules).verdicts("edit") == []


def test_a_monitor_that_cannot_answer_abstains(monkeypatch):
    monkeypatch.setattr("tracecheck.rules.kinds.forbids.ForbidsMonitor.before_call", Monitor.before_call)
    assert OpenRun(rule("forbids", "tool = 'edit'")).verdicts("edit") == ["abstain"]
