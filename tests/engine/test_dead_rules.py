"""The warnings for rules that cannot fire, and the rules that must get none."""

import pickle

import pytest

from helpers import call, jsonl, rule, start
from tracecheck.config.load import LoadOptions, load_text
from tracecheck.engine.engine import Engine
from tracecheck.engine.options import CheckOptions
from tracecheck.inputs.sources import Source

REFUND = call("refund", {"amount": 5, "file_path": "a", "sum": {"eur": 1}, "pay": [{"id": "x"}], "line1": "a"})


def checked(rules, *traces):
    engine = Engine(load_text(rules, LoadOptions()), CheckOptions())
    for trace in traces:
        engine.check_source(Source("trace.jsonl", data=jsonl(trace).encode()))
    return engine


def said(engine):
    """The doubts, and the other warnings."""
    messages = [warning.message for warning in engine.report().warnings]
    doubts = engine.diagnostics.doubts
    return [one for one in messages if one in doubts], [one for one in messages if one not in doubts]


def refunds(where):
    return rule("forbids", f"tool = 'refund'\nwhere = {where}")


@pytest.mark.parametrize(
    ("rules", "advice"),
    [
        (rule("forbids", "tool = 'Edit|Write'"), 'did you mean ["Edit", "Write"]?'),
        (rule("forbids", "tool = '^(Edit|Write)$'"), 'did you mean ["Edit", "Write"]?'),
        (rule("allows", "tools = ['refund', 'mcp__gh__.*']"), 'did you mean ["mcp__gh__*"]?'),
        (rule("forbids", "tool = 'ref.*'"), 'did you mean "refund"?'),
        (rule("forbids", "tool = 'Bash(git push:*)'"), 'did you mean "Bash", with command'),
        (rule("order", "before = '[Rr]ead'\nafter = 'x'"), "write a list of names"),
        (rule("forbids", 'command = "rm\\b"'), "regex of command"),
        (rule("text", 'in = ["model"]\nforbid = "\\bx"'), "did you mean '\\b', in single quotes?"),
        (rule("claim", 'text_match = "x"\nby = { path.not.matches = "\\b" }'), "regex of matches"),
        (rule("meta", 'match = { a = { matches = "\\f" } }'), "did you mean '\\x0c'"),
        (refunds("{ '/pay/*/id' = 'x' }"), "* is no wildcard"),
        (refunds("{ amuont = 1 }"), '"amuont", which no refund call has; did you mean "amount"?'),
        (refunds("[{ amount = 1 }, { amuont = 2 }]"), 'did you mean "amount"?'),
        (refunds("{ path = 'a' }"), 'did you mean "file_path"?'),
        (refunds("{ 'sum.eur' = 1 }"), 'did you mean "/sum/eur"?'),
        (refunds("{ '/pay/id' = 1 }"), 'did you mean "/pay/0/id"?'),
        (rule("forbids", "where = { filePath = 'a' }"), 'did you mean "file_path"?'),
        (rule("grounded", "tool = 'refund'\nfield = 'Amount'"), 'no selected refund call has; did you mean "amount"?'),
        (rule("order", "before = 'refund'\nafter = 'x'\nsame = ['amont']"), 'did you mean "amount"?'),
        (rule("forbids", "tool = 'drop_tabel'"), 'did you mean "drop_table"?'),
    ],
)
def test_a_doubt_says_what_was_meant(rules, advice):
    (doubt,), others = said(checked(rules, [start(tools=["drop_table"]), REFUND]))
    assert advice in doubt
    assert others == []


@pytest.mark.parametrize(
    ("rules", "trace"),
    [
        (rule("forbids", "tool = 'refunds'"), [start(tools=["refunds"]), REFUND]),
        (rule("forbids", "tool = 'github.*'"), [REFUND]),
        (rule("allows", "tools = ['get_*']"), [call("mcp__gh__get_issue")]),
        (rule("forbids", "tool = 'a|b'"), [call("a|b")]),
        (rule("forbids", "tool = 'close'"), [call("mcp__gh__close", alias="close")]),
        (rule("forbids", "tool = ['mcp__gh__close', 'mcp__gl__close']"), [call("mcp__gh__close", alias="close")]),
        (rule("forbids", 'args_match = "a\\tb\\n\\u001b"'), [REFUND]),
        (refunds("{ '*' = 1 }"), [call("refund", {"*": 2})]),
        (refunds("{ amounts = 1 }"), [REFUND, call("refund", {"amounts": 2})]),
        (refunds("{ amuont = 1 }"), [call("other", {"amount": 1}), call("refund") | {"args": None}]),
        (refunds("{ force = true }"), [REFUND]),
        (refunds("[{ file_path = 'b' }, { filePath = 'b' }, { path = 'b' }, { cents = 1 }]"), [REFUND]),
        (rule("forbids", "where = { path = 'a' }"), [REFUND]),
        (rule("args", "where = { amount = 9 }\nfield = 'amounts'\npattern = 'x'"), [REFUND]),
        ('include = ["tracecheck:coding-agent"]', [start(tools=["exit", "mcp__x__edit", "Shell", "writer"]), REFUND]),
    ],
)
def test_a_sound_rule_gets_no_warning(rules, trace):
    assert said(checked(rules, trace)) == ([], [])


@pytest.mark.parametrize("field", ["reason", "line2", "/pay/1/id"])
def test_a_field_that_may_be_optional_casts_no_doubt(field):
    doubts, (warning,) = said(checked(refunds(f"{{ '{field}' = 'x' }}"), [REFUND]))
    assert doubts == []
    assert f'"{field}", which no refund call has; the nearest are ' in warning


def test_a_secret_key_is_not_suggested():
    rules = refunds("{ token = 1 }") + rule("text", "in = ['args']\nforbid = 'k/3y'\nsecret = true")
    (doubt,), _ = said(checked(rules, [call("refund", {"token_k/3y": 1})]))
    assert doubt.endswith('did you mean "[redacted]"?')


def test_shares_of_the_input_give_the_same_warnings():
    rules = refunds("{ amounts = 1, sun = 1, filepath = 1 }") + rule("forbids", "tool = ['refunds', 'drop_tabel']")
    many = [call("refund", {f"a_longer_key{number}": 1}) for number in range(1500)]
    traces = [REFUND, *many], [start(tools=["refunds", "drop_table"]), call("refund", {"amounts": 2})]
    merged = checked(rules)
    for trace in reversed(traces):
        merged.merge(pickle.loads(pickle.dumps(checked(rules, trace).as_part())))
    doubts, others = said(merged)
    assert (len(doubts), len(others)) == (2, 1)
    assert (doubts, others) == said(checked(rules, *traces))


def test_a_field_that_was_seen_is_looked_for_no_more():
    engine = checked(refunds("{ amount = 1, reason = 1 }"), [REFUND, REFUND])
    assert [use.field.name for use in engine.dispatch.routes["refund"].unseen] == ["reason"]


def test_validate_shows_what_needs_no_trace(project):
    project.write("rules.toml", rule("forbids", "tool = 'a|b'") + '[input]\nfailure_match = "\\bno"')
    done = project.cli("validate", "rules.toml")
    text = " ".join(done.stdout.split())
    assert done.exit_code == 0
    assert 'did you mean ["a", "b"]?' in text
    assert "[input] has a control character in the regex of failure_match" in text


def test_a_suite_gets_the_warnings(project):
    rules = refunds("{ amuont = 1 }").replace("[[rules]]", "[[expect.rules]]")
    project.write("suite/a.toml", f'id = "a"\nname = "A"\nturn.text = "go"\n{rules}')
    project.write("a.jsonl", [REFUND])
    (warning,) = project.json("suite", "run", "suite", "a.jsonl")["warnings"]
    assert warning["message"].endswith('did you mean "amount"?')


@pytest.mark.parametrize(
    ("agent", "callers", "doubts_and_others"),
    [
        ("explore", ["Explore"], [1, 0]),
        ("main", ["coder", "tester"], [1, 0]),
        ("triage", [None, "billing"], [0, 1]),
        ("Explore", [None], [0, 0]),
        ("Main", [None], [1, 0]),
        ("Ex*", [None, "Explore"], [0, 0]),
    ],
)
def test_an_agent_that_made_no_call(agent, callers, doubts_and_others):
    trace = [call("ls") | ({"agent": caller} if caller else {}) for caller in callers]
    assert list(map(len, said(checked(rule("forbids", f"agent = '{agent}'"), trace)))) == doubts_and_others
