import json
import os
import signal
import subprocess
import sys
import time

import pytest

from helpers import COMMAND, END, brief, call, model, rule, start, user

ANSWER = [user("q"), model("a"), END]


def command_gate(project, script, keys=""):
    project.write("gate.py", "import json, os, sys, time\nask = json.load(sys.stdin)\n" + script)
    return f"[[gate]]\nid = 'g'\ncmd = [{json.dumps(sys.executable)}, '-S', 'gate.py']\n{keys}\n"


def test_the_request_reaches_the_command_and_a_pass_reaches_the_report(project):
    gate = command_gate(
        project, 'json.dump(ask, open(\'seen\', \'w\')); print(\'{"verdict":"pass","score":1,"reason":"fine"}\')'
    )
    trace = [{"type": "system", "text": "s"}, user("q"), model(), call("t", output={"n": 1}), model("é", model="m")]
    (result,) = project.check(gate, trace, "--allow-exec")["gates"]
    assert (result["verdict"], result["score"], result["reason"], result["line"]) == ("pass", 1, "fine", 5)
    assert json.loads((project.folder / "seen").read_text()) == {
        "gate_id": "g",
        "candidate": "é",
        "request": {
            "model": "m",
            "system": "s",
            "messages": [
                {"role": "user", "content": "q"},
                {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "t", "input": {}}]},
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "1", "content": '{"n":1}', "is_error": False}],
                },
            ],
        },
    }


@pytest.mark.parametrize(
    ("script", "reason", "evidence"),
    [
        ("sys.exit('boom')", "gate_crash", "exit 1: boom"),
        ('print(\'{"verdict":"pass","reason":"fail"}\'); sys.exit(1)', "gate_crash", "exit 1"),
        ("os.kill(os.getpid(), 9)", "gate_crash", "ended by signal 9"),
        ('print(\'{"verdict":"PASS"}\')', "gate_crash", 'unknown verdict "PASS"'),
        ('print(\'{"verdict":"pass","score":"1"}\')', "gate_crash", "wrong type"),
        ("print('x' * 2**21)", "gate_crash", "over 1 MiB"),
        ('print(\'{"verdict":"abstain","reason":"shy","evidence":"e"}\')', "shy", "e"),
    ],
)
def test_an_abstain_has_its_reason_and_is_counted(project, script, reason, evidence):
    gate = command_gate(project, script)
    report = project.check(gate, ANSWER, "--allow-exec")
    assert (report["exit"], brief(report), report["gates"][0]["reason"]) == (0, ["gate?@2"], reason)
    assert evidence in report["gates"][0]["evidence"]
    assert "1 abstain let through" in project.table(gate, ANSWER, "--allow-exec")


@pytest.mark.parametrize(
    "script",
    [
        "print(json.dumps(said)); sys.exit(1)",
        "print(json.dumps(said, indent=2), flush=True); os.kill(os.getpid(), 9)",
        "print('checking'); print(json.dumps(said)); sys.exit(2)",
        "print(json.dumps(said | {'score': 'low', 'evidence': {}}))",
    ],
)
def test_a_printed_fail_stands_whatever_else_goes_wrong(project, script):
    gate = command_gate(project, "said = {'verdict': 'fail', 'reason': 'rude'}\n" + script)
    report = project.check(gate, ANSWER, "--allow-exec")
    assert (report["exit"], brief(report), report["gates"][0]["reason"]) == (1, ["gate@2"], "rude")


@pytest.mark.parametrize(
    ("of_gate", "of_rule", "exit_code"),
    [("", "", 0), ("on_abstain = 'fail_closed'", "", 1), ("", "on_abstain = 'fail_closed'", 1)],
)
def test_a_rule_takes_its_gates_on_abstain(project, of_gate, of_rule, exit_code):
    rules = command_gate(project, "sys.exit(3)", of_gate) + rule("gate", f"gate = 'g'\n{of_rule}")
    report = project.check(rules, ANSWER, "--allow-exec")
    assert (report["exit"], len(report["findings"])) == (exit_code, 1)


def test_a_program_that_cannot_start_is_exit_2(project):
    report = project.check("[[gate]]\nid = 'g'\ncmd = ['./absent']", ANSWER, "--allow-exec")
    assert (report["exit"], report["errors"][0]["message"]) == (
        2,
        'gate "g" cannot start: ./absent: No such file or directory',
    )


def test_only_named_variables_are_passed_on(project, monkeypatch):
    monkeypatch.setenv("WANTED", "1")
    monkeypatch.setenv("PRIVATE", "1")
    script = "sys.exit('WANTED' not in os.environ or 'PRIVATE' in os.environ)"
    assert (
        project.findings(
            command_gate(project, script, "verdict_from = 'exit_code'\nenv = ['WANTED']"), ANSWER, "--allow-exec"
        )
        == []
    )


def test_gates_run_side_by_side_and_report_in_order(project):
    # The first can finish only after the second has run.
    script = "open(ask['candidate'], 'w')\nwhile not os.path.exists('second'): time.sleep(0.01)\nsys.exit(1)"
    gate = command_gate(project, script, "verdict_from = 'exit_code'")
    assert project.findings(gate, [model("first"), END, model("second"), END], "--allow-exec") == ["gate@1", "gate@3"]


def test_a_gate_that_keeps_crashing_is_stopped_and_still_blocks(project):
    rules = "[[gate]]\nid = 'g'\ncmd = ['false']\non_abstain = 'fail_closed'"
    report = project.check(rules, ANSWER * 60, "--allow-exec", "--gate-jobs", "1")
    assert [result["reason"] for result in report["gates"]] == ["gate_crash"] * 50 + ["gate_disabled"] * 10
    assert report["summary"]["failed_runs"] == 60


def test_a_skipped_rule_runs_nothing(project):
    rules = command_gate(project, "open('ran', 'w')") + rule("gate", "gate = 'g'\ntool = 't'\nwhen = 'auto'")
    assert project.check(rules, [call("t")], "--allow-exec")["rules"][0]["skipped"] == 1
    assert not (project.folder / "ran").exists()


def test_a_gate_cannot_echo_a_secret(project):
    script = "print(json.dumps({'verdict': 'fail', 'reason': ask['candidate'][4:]}))"
    rules = command_gate(project, script) + rule("text", "forbid = 'KEY-\\d+'\nsecret = true")
    assert "987654" not in json.dumps(project.check(rules, [model("KEY-987654")], "--allow-exec"))


@pytest.mark.parametrize(
    ("keys", "trace", "expected"),
    [
        ("gate = 'non-empty'", [model("hi"), call("t")], ["gate@1"]),
        ("gate = 'non-empty'", [start(unknown=["model_text"]), model()], ["gate?@2"]),
        ("gate = 'json-valid'", [model(" [1] ")], []),
        ("gate = 'json-valid'", [model("NaN")], ["gate@1"]),
        (
            "gate = 'json-valid'\ntool = 't'\nfield = 'x'",
            [call("t", {"x": {"a": 1}}), call("t"), call("u")],
            ["gate@2"],
        ),
        ("gate = 'json-valid'\ntool = 't'\nfield = 'x'", [start(unknown=["tool_calls"]), model()], ["gate?@1"]),
    ],
)
def test_built_in_gates(project, keys, trace, expected):
    assert project.findings(rule("gate", keys), trace) == expected


@pytest.mark.parametrize(
    ("gates", "cause"),
    [
        ("id = ' '\nschema = {}", "must not be empty"),
        ("id = 'g'\nschema = {}\n[[gate]]\nid = 'g'\nschema = {}", 'duplicate gate id "g"'),
        ("id = 'g'\nschema = {}\ntimeout_ms = 0", "greater than 0"),
        ("id = 'g'\nschema = {}\nenv = ['A']", "only to a gate with cmd"),
    ],
)
def test_mistakes(project, gates, cause):
    (mistake,) = project.mistakes(f"[[gate]]\n{gates}")
    assert cause in mistake


def test_no_gate_outlives_an_interrupt(project):
    project.write(
        "rules.toml",
        command_gate(
            project, "open('pid.tmp', 'w').write(str(os.getpid())); os.rename('pid.tmp', 'pid'); time.sleep(60)"
        ),
    )
    project.write("t.jsonl", ANSWER)
    child = subprocess.Popen([*COMMAND, "run", "rules.toml", "t.jsonl", "--allow-exec"])
    while child.poll() is None and not (project.folder / "pid").exists():
        time.sleep(0.02)
    child.send_signal(signal.SIGTERM)
    assert child.wait() == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((project.folder / "pid").read_text()), 0)
