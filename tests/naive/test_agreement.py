"""The streaming engine against a plain reading of each rule over a whole list."""

from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracecheck
from helpers import call
from naive import readings
from naive.rules import RULES, expected_of, rule_file
from naive.runs import TOOLS, runs
from naive.whole_run import ENDINGS, WholeRun
from tracecheck.rules.kinds import KINDS


def as_expected(found, expected):
    """The findings, each with the expected tuple of lines in place of its own line, where that is one of them."""
    for *what, line in found:
        choices = (lines for *wanted, lines in expected if wanted == what and type(lines) is tuple and line in lines)
        yield *what, next(choices, line)


def outcome_of(findings):
    verdicts = {verdict for verdict, _ in findings}
    return "fail" if "fail" in verdicts else "abstain" if verdicts else "pass"


@pytest.fixture
def rules(project):
    project.write("checks.py", Path(__file__).with_name("checks.py").read_bytes())
    return tracecheck.load_rules(project.write("rules.toml", rule_file()), allow_exec=True)


def test_every_kind_has_a_plain_reading():
    assert {kind for kind, _ in RULES.values()} >= KINDS.keys() - {"golden"}


def test_every_rule_agrees_and_reaches_every_verdict(rules):
    reached = Counter()

    @settings(max_examples=1000)
    @given(runs())
    def compare(events):
        run, report = WholeRun(events), tracecheck.check_messages(rules, events)
        by_rule = {name: expected_of(name, run) for name in RULES}
        expected = [(name, *finding) for name, findings in by_rule.items() for finding in findings]
        found = [(finding.id, finding.verdict, finding.line) for finding in report.findings]
        assert not report.errors
        assert Counter(as_expected(found, expected)) == Counter(expected)
        reached.update((name, outcome_of(findings)) for name, findings in by_rule.items())

    compare()
    wanted = [(name, outcome) for name in RULES for outcome in ("pass", "fail", "abstain")]
    assert [pair for pair in wanted if not reached[pair]] == []


def test_a_rule_abstains_just_where_the_end_of_a_launched_call_decides(rules):
    decided_by_a_launch = set()

    @settings(max_examples=300)
    @given(runs(most_launches=2))
    def compare(events):
        launches = sum("running" in event for event in events)
        ways = [WholeRun(events, endings) for endings in product(ENDINGS, repeat=launches)]
        report = tracecheck.check_messages(rules, events)
        assert not report.errors
        for name in RULES:
            outcomes = {outcome_of(expected_of(name, run)) for run in ways}
            if len(outcomes) > 1:
                decided_by_a_launch.add(RULES[name][0])
            found = outcome_of((finding.verdict, finding.line) for finding in report.findings if finding.id == name)
            assert (name, found) == (name, outcomes.pop() if len(outcomes) == 1 else "abstain")

    compare()
    assert {"requires", "order", "count", "followed_by", "never_after", "calls", "custom"} <= decided_by_a_launch


def test_golden_agrees_and_reaches_every_verdict(project):
    reached = set()

    @settings(max_examples=150)
    @given(runs(), st.lists(st.sampled_from(TOOLS), min_size=1, max_size=6), st.sampled_from([0, 0.5, 0.75]))
    def compare(events, tools, max_drift):
        project.write("golden.jsonl", [call(tool) for tool in tools])
        rules = "rules = [{ rule = 'meta', match = { reward = 1 } }]"
        report = project.check(rules, events, "--golden", "golden.jsonl", "--max-drift", max_drift)
        expected = readings.golden(WholeRun(events), tools, max_drift)
        assert report["errors"] == []
        assert [(f["verdict"], f["line"]) for f in report["findings"] if f["rule"] == "golden"] == expected
        reached.add(outcome_of(expected))

    compare()
    assert reached == {"pass", "fail", "abstain"}
