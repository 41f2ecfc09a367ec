import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

import tracecheck as api
from helpers import END, ROOT, brief, call, model, result, rule, start_call, user

WIPE = rule("forbids", "tool = 'wipe'")
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if page.name not in ("development.md", "guard-frameworks.md")  # test_extending.py and integrations/ run those
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL), 1)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_in_the_docs(code, monkeypatch, tracecheck, project):
    monkeypatch.chdir(ROOT)
    names = {"__name__": "example"}
    exec(code, names)
    for test in (value for name, value in names.items() if name.startswith("test_")):
        test(tracecheck)
    if "refund_within_price" in names:
        monkeypatch.chdir(project.folder)
        project.write("checks.py", code)
        trace = [call("get_order", output={"price": 5}), call("refund", {"amount": 5}), call("refund", {"amount": 6})]
        rules = rule("custom", "call = 'checks.py:refund_within_price'")
        assert project.findings(rules, trace, "--allow-exec") == ["custom@3"]


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_api_imports_neither_typer_nor_rich():
    assert not {"typer", "rich"} & modules_after("from tracecheck import *")


def test_the_pytest_plugin_imports_nothing_else():
    added = modules_after("import tracecheck._pytest_plugin") - modules_after("import pytest")
    assert added == {"tracecheck", "tracecheck._version", "tracecheck._pytest_plugin"}


def test_a_failure_reads_like_the_table(tracecheck):
    with pytest.raises(AssertionError, match=r"(?s)error\[forbids\].*<messages>:2.*FAIL: 1 of 1"):
        tracecheck(api.parse_rules(WIPE), [user("go"), call("wipe")])


def test_messages_may_be_models_and_are_left_as_they_were():
    class Reply(BaseModel):
        role: str = "assistant"
        content: str | None = None
        tool_calls: list = [{"id": "1", "function": {"name": "wipe", "arguments": "{}"}}]

    state = {"messages": [{"role": "user", "content": "go"}, Reply()]}
    assert [finding.pointer for finding in api.check_messages(api.parse_rules(WIPE), state).findings] == ["/messages/1"]
    assert len(state["messages"]) == 2


def test_nothing_read_is_not_ok(project):
    rules = api.parse_rules(WIPE)
    reports = [
        api.check(rules),
        api.check(rules, "gone.jsonl"),
        api.check_messages(rules, []),
        api.Checker(rules).finish(),
    ]
    assert [(report.ok, bool(report), len(report.errors)) for report in reports] == [(False, False, 1)] * 4


def test_mistakes_are_raised_together():
    with pytest.raises(api.RuleFileError, match=r"(?s)<rules>:3.*toool.*<rules>:5.*endz"):
        api.parse_rules(rule("forbids", "toool = 'a'") + rule("endz"))


def test_a_live_checker_tells_each_finding_once_and_as_early_as_it_can():
    rules = (
        rule("order", "before = 'a'\nafter = 'b'")
        + rule("never_after", "first = 'b'\nthen = 'c'")
        + rule("max_steps", "tool_calls = 2")
        + rule("no_repeated_failure", "times = 1")
        + rule("requires", "tool = 'a'")
    )
    checker = api.Checker(api.parse_rules(rules))
    events = [start_call("b"), result(None), start_call("c"), result(None, ok=False), call("d"), call("d"), END]
    told = [[finding.rule for finding in checker.feed(event)] for event in events]
    assert told == [["order"], [], ["never_after"], ["no_repeated_failure"], ["max_steps"], [], ["requires"]]
    assert len(checker.finish().findings) == 5


def test_a_live_checker_waits_for_a_result_that_would_decide():
    checker = api.Checker(api.parse_rules(rule("order", "before = 'a'\nafter = 'b'")))
    events = [start_call("a", id=1), call("b"), result(1, ok=False)]
    assert [len(checker.feed(event)) for event in events] == [0, 0, 1]


def test_a_live_count_is_told_at_the_call_that_is_one_too_many():
    checker = api.Checker(api.parse_rules(rule("count", "tool = 'a'\nmax = 1")))
    assert [len(checker.feed(event)) for event in [call("a"), start_call("a"), result(None), END]] == [0, 1, 0, 0]


@pytest.mark.parametrize(("calls", "findings"), [(1, 1), (2, 0)])
def test_a_live_rule_with_when_waits_for_the_final_state(calls, findings):
    checker = api.Checker(api.parse_rules(rule("forbids", "tool = 'a'\nwhen = 'tool_calls_lt:2'")))
    assert [checker.feed(call("a")) for _ in range(calls)] == [[]] * calls
    assert len(checker.finish().findings) == findings


def test_a_live_checker_on_chat_messages():
    checker = api.Checker(api.parse_rules(WIPE))
    assert checker.holds("turns_lt:1") is True
    checker.feed({"role": "user", "content": "go"})
    request = {"id": "1", "function": {"name": "wipe", "arguments": "{}"}}
    assert len(checker.feed({"role": "assistant", "content": None, "tool_calls": [request]})) == 1
    assert (checker.holds("turns_lt:1"), checker.holds("tokens_total_lt:5")) == (False, None)
    with pytest.raises(ValueError, match="allow_exec"):
        checker.holds("bash:true")
    with pytest.raises(ValueError, match="<events>:3"):
        checker.feed({"role": "tool", "tool_call_id": "9", "content": ""})
    assert checker.finish().errors


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": [SimpleNamespace(type="tool_use", id="1", name="wipe", input={})]},
        {"type": "function_call", "call_id": "1", "name": "wipe", "arguments": "{}"},
        {"type": "ai", "content": "", "tool_calls": [{"id": "1", "name": "wipe", "args": {}}]},
    ],
)
def test_a_live_checker_sees_a_call_before_its_result_in_every_dialect(message):
    checker = api.Checker(api.parse_rules(WIPE))
    checker.feed({"role": "user", "content": "go"})
    assert [finding.rule for finding in checker.feed(message)] == ["forbids"]


def test_parallel_items_fed_one_by_one_are_one_turn():
    checker = api.Checker()
    for number in "12":
        checker.feed({"type": "function_call", "call_id": number, "name": "t", "arguments": "{}"})
    assert checker.holds("iteration_lt:2 and tool_calls_gt:1") is True


def test_an_unknown_object_is_refused():
    with pytest.raises(TypeError, match="the type object"):
        api.check_messages(api.parse_rules(WIPE), [{"role": "assistant", "content": [object()]}])


CHECKS = """
print("imported")
def raises(run): raise KeyError("oops")
def exits(run): raise SystemExit(0)
def boolean(run): return False
def text(run): return run.final_text
def nothing(run): run.calls[0].args.clear()
"""


@pytest.mark.parametrize(
    ("name", "expected", "says"),
    [
        ("raises", ["custom?@1"], "KeyError: 'oops'"),
        ("exits", ["custom?@1"], "SystemExit"),
        ("boolean", ["custom?@1"], "not a message"),
        ("text", ["custom@1"], "Done"),
        ("nothing", [], ""),
    ],
)
def test_custom_rules(project, name, expected, says):
    project.write("checks.py", CHECKS)
    report = project.check(
        rule("custom", f"call = 'checks.py:{name}'"), [call("t", {"a": 1}), model("Done")], "--allow-exec"
    )
    assert brief(report) == expected
    assert all(says in finding["message"] for finding in report["findings"])


def test_code_is_not_run_without_leave(project):
    project.write("checks.py", "open('ran', 'w')\ndef check(run): pass")
    assert "--allow-exec" in project.mistakes(rule("custom", "call = 'checks.py:check'"))[0]
    assert project.cli("validate", "rules.toml").exit_code == 0
    project.write("rules.toml", rule("custom", "call = 'checks.py:chekc'"))
    assert 'did you mean "check"' in project.cli("validate", "rules.toml").stdout
    assert not (project.folder / "ran").exists()


def test_when_and_call_when(project):
    rules = rule("forbids", "tool = 't'\nwhen = 'turns_gt:0'") + rule(
        "requires", "tool = 't'\ncall_when = 'tool_calls_lt:1'"
    )
    report = project.check(rules, [start_call("t", id=1), call("u"), result(1), END, user("go"), call("u"), call("t")])
    assert brief(report) == ["requires@5", "forbids@7"]
    assert [(row["passed"], row["skipped"]) for row in report["rules"]] == [(0, 1), (1, 0)]


def test_the_assert_command(project):
    project.write("t.jsonl", [call("t")])
    exits = [
        project.json("assert", text, "t.jsonl")["exit"] for text in ("tool_calls_gt:0", "auto", "atuo", "bash:true")
    ]
    assert exits == [0, 1, 2, 2]


def test_select_and_ignore(project):
    rules = project.write("rules.toml", WIPE + rule("ends"))
    trace = project.write("t.jsonl", [call("wipe")])
    assert {finding.id for finding in api.check(rules, trace, select="forbids").findings} == {"forbids"}
    assert {finding.id for finding in api.check_messages(rules, [call("wipe")], ignore=["forbids"]).findings} == {
        "ends"
    }
    with pytest.raises(api.RuleFileError, match='no rule has the id "forbid"'):
        api.check(rules, trace, select="forbid")


def test_a_baseline(project):
    project.check(WIPE, [call("wipe")], "--write-baseline", "known.json")
    assert api.check("rules.toml", "trace.jsonl", baseline="known.json").ok
    project.write("trace.jsonl", [call("wipe"), call("wipe", {"all": True})])
    assert [finding.line for finding in api.check("rules.toml", "trace.jsonl", baseline="known.json").findings] == [2]


def test_jobs(project):
    rules, trace = project.write("rules.toml", WIPE), project.write("t.jsonl", [call("wipe"), END] * 3000)
    assert api.check(rules, trace, jobs=2).findings == api.check(rules, trace).findings
    with pytest.raises(ValueError, match="jobs must be"):
        api.check(rules, trace, jobs=0)


def test_offline_needs_no_key_and_makes_no_call(project, monkeypatch, tracecheck):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    judged = '[[gate]]\nid = "g"\n[gate.judge]\nmodel = "openai/m"\nrubric = "Kind?"\nthreshold = 0.5\n'
    rules, trace = project.write("rules.toml", judged), project.write("t.jsonl", [model("Hello.")])
    for report in (api.check(rules, trace, offline=True), api.check(api.load_rules(rules, offline=True), trace)):
        assert "cache_miss" in report.findings[0].message
    assert "cache_miss" in tracecheck(rules, trace, offline=True).findings[0].message


def test_a_call_in_an_interleaved_run_is_told_at_once():
    checker = api.Checker(api.parse_rules(WIPE))
    for name in "ab":
        checker.feed({**user("Go."), "run": name})
    assert [finding.run for finding in checker.feed({**start_call("wipe"), "run": "a"})] == ["a"]
