"""How abstains are reported, and what `--strict` makes of them."""

import pytest

import tracecheck
from helpers import END, call, jsonl, model, rule, start
from tracecheck.actions.arguments import NOT_PARSED, NOT_RECORDED
from tracecheck.actions.paths import NO_CWD, NO_HOME
from tracecheck.actions.shell.doubts import NOT_SHELL
from tracecheck.engine.engine import Engine
from tracecheck.engine.options import CheckOptions
from tracecheck.engine.parallel import share
from tracecheck.output.check import render
from tracecheck.output.common.page import Layout
from tracecheck.rules.causes import cause_named_in
from tracecheck.trace.events import Call, End, Gap, Result, Start, Turn
from tracecheck.trace.origin import Origin
from tracecheck.trace.outcome import MAY_HAVE_RUN
from tracecheck.trace.recorder import STILL_RUNNING
from tracecheck.trace.run import RunState

TWO = rule("forbids", "id = 'one'\ncommand = 'rm'") + rule("forbids", "id = 'two'\nargs_match = 'x'")
UNRECORDED = {**call("Bash"), "args": None}
HIDES_CALLS = [start(unknown=["tool_calls"]), model("hi"), END]


def engine_of(rules, **options):
    return Engine(tracecheck.parse_rules(rules)._rule_set, CheckOptions(**options))


def report_on(rules, *events):
    engine = engine_of(rules)
    check = engine.begin(RunState(Start(Origin("t", 1), 1, None, "1", "native", {})))
    check.follow([*events, End(Origin("t", 9), True)])
    check.close()
    return engine.report()


@pytest.mark.parametrize("name", ["table", "markdown", "html"])
def test_one_cause_is_one_entry(project, name):
    trace = [*HIDES_CALLS * 30, *[UNRECORDED, UNRECORDED, END] * 4]
    text = project.table(TWO, trace, "--format", name, "--max-findings", "1").replace("`", "")
    assert text.count("60 abstains in 30 runs: one, two") == text.count("16 abstains in 4 runs: one, two") == 1
    assert text.count("Record every tool call") == text.count("Record the arguments of each call") == 1
    assert name == "html" or text.count("trace.jsonl:") == 3 + 1


def test_json_lists_each_abstain_with_its_cause(project):
    findings = project.check(TWO, [UNRECORDED, call("Bash", {"command": "rm"})])["findings"]
    assert [(one["cause"], bool(one["remedy"])) for one in findings] == [
        *[("arguments were not recorded", True)] * 2,
        (None, False),
    ]


def test_counts_are_exact_past_the_cap_and_in_several_processes(project, monkeypatch):
    monkeypatch.setattr(share, "SMALLEST_UNIT", 1)
    trace = [*[UNRECORDED] * 25, END] * 8
    table = project.table(TWO, trace, "--max-findings", "1", "--jobs", "2")
    assert "400 abstains in 8 runs" in table
    assert table == project.table(TWO, trace, "--max-findings", "1", "--jobs", "1")


def test_failures_are_counted_apart(project):
    table = project.table(TWO, [UNRECORDED, call("Bash", {"command": "rm"}), END, UNRECORDED])
    assert table.startswith("error[one] 1 finding in 1 run\n")


@pytest.mark.parametrize("why", [NO_CWD, NO_HOME, NOT_PARSED, NOT_RECORDED, MAY_HAVE_RUN, STILL_RUNNING, NOT_SHELL])
def test_common_reasons_have_a_remedy_wherever_they_stand(why):
    reason = getattr(why, "reason", why)
    (cause,) = {cause_named_in(f"{lead}{reason}") for lead in ("cannot check this a call: ", "b: path: ", "c; but ")}
    assert cause.remedy
    assert reason.endswith(cause.reason)


def test_an_abstain_points_at_a_gap_that_has_a_place():
    at = Origin("t", 5, "/odd")
    gaps = [Gap(at, aspect, "a key was not read", "Map it.", True) for aspect in ("tool_calls", "model_text")]
    made = Call(Origin("t", 2), 0, "a", None, {})
    rules = TWO + rule("max_steps", "tool_calls = 9") + rule("text", "in = 'model'\nforbid = 'x'")
    rules += rule("text", "id = 'says'\nin = 'model'\nrequire = 'x'")
    report = report_on(rules, Turn(made.at, "hi", None, 0, 0, 0), made, Result(made.at, made, True, "", True), *gaps)
    assert [(one.id, one.verdict, one.line, one.pointer) for one in report.findings] == [
        ("says", "abstain", 1, ""),
        *((name, "abstain", 5, "/odd") for name in ("one", "two", "max_steps", "text")),
    ]
    assert [(place.line, place.pointer) for place in report.findings[0].related] == [(5, "/odd")]
    table = render("table", report, Layout())
    assert table.startswith("abstain: the run does not show all its model text and tool calls (a key was not read)\n")
    assert (table.count("abstain:"), table.count("to close: Map it.")) == (1, 1)


@pytest.mark.parametrize(("is_located", "line"), [(False, 1), (True, 5)])
def test_an_absent_subagent(is_located, line):
    gap = Gap(Origin("t", 5), "subagents", "absent", is_located=is_located)
    (finding,) = report_on(rule("forbids", "tool = 'a'"), gap).findings
    assert (finding.line, finding.cause, "subagent" in finding.remedy) == (line, "absent", True)


@pytest.mark.parametrize("keys", ["on_abstain = 'fail_open'", "severity = 'warning'"])
def test_strict_makes_every_abstain_block(project, keys):
    rules = rule("forbids", f"command = 'rm'\n{keys}")
    assert project.check(rules, [UNRECORDED])["exit"] == 0
    assert project.check(rules, [UNRECORDED], "--strict")["exit"] == 1
    assert not tracecheck.check("rules.toml", "trace.jsonl", strict=True).ok
    assert not tracecheck.check_messages("rules.toml", [UNRECORDED], strict=True).ok
    assert tracecheck.Checker("rules.toml", strict=True).feed(UNRECORDED)[0].blocking


def test_a_run_with_an_unreadable_line_has_not_passed(project):
    rules = rule("forbids", "tool = 'a'") + rule("forbids", "tool = 'b'") + rule("ends", "when = 'auto'")
    trace = "".join(jsonl([call(tool)]) + bad + jsonl([END]) for tool, bad in (("a", "{\n"), ("c", "{\n"), ("c", "")))
    report = project.check(rules, trace)
    columns = [[one[key] for key in ("passed", "failed", "skipped", "unreadable")] for one in report["rules"]]
    assert columns == [[1, 1, 0, 1], [1, 0, 0, 2], [0, 0, 3, 0]]
    assert (report["summary"]["failed_runs"], report["summary"]["unreadable_runs"]) == (1, 1)
    for name in ("table", "markdown", "html"):
        assert "unreadable" in project.table(rules, trace, "--format", name).lower()


def test_strict_leaves_a_failure_of_a_warning_alone(project):
    assert project.check(rule("forbids", "tool = 'a'\nseverity = 'warning'"), [call("a")], "--strict")["exit"] == 0


@pytest.mark.parametrize(("strict", "errors", "warnings"), [(False, 0, 2), (True, 1, 1)])
def test_strict_makes_a_doubt_an_error(strict, errors, warnings):
    engine = engine_of(TWO, strict=strict)
    engine.tally.report.runs = engine.tally.active_runs = 1
    engine.diagnostics.warn("t", 1, "odd")
    engine.diagnostics.doubt("t", 2, "cut off")
    engine.diagnostics.doubt("t", 3, "cut off")
    report = engine.report()
    assert (len(report.errors), len(report.warnings), report.exit_code) == (errors, warnings, 2 * errors)
    assert str([*report.warnings, *report.errors][1]).startswith("t:2: cut off; 2 times")
