import json
import signal
import subprocess
import sys
import time

import pytest

from helpers import COMMAND, END, ROOT, call, model, start, user
from llm.fake_models import fake_models
from tracecheck.suites import rates

ITEM = 'id = "{id}"\nname = "n"\n{top}\n[turn]\ntext = "go"\n[expect]\nevents = ["book"]\n'
BOOKS = [user("go"), call("book"), model("ok"), END]
IDLES = [user("go"), model("no"), END]
PRINT_TRACE = "print(json.dumps({'type': 'tool_call', 'tool': 'book', 'ok': True}))"


def item(project, name, top=""):
    project.write(f"s/{name}.toml", ITEM.format(id=name, top=top))


def agent(project, script, keys=""):
    project.write("agent.py", f"import json, os, sys, time\nask = json.load(sys.stdin)\nn = ask['sample']\n{script}")
    project.write("s/suite.toml", f"[agent]\ncmd = [{json.dumps(sys.executable)}, '-S', 'agent.py']\n{keys}")
    item(project, "a")


def counts(report):
    return {item["id"]: (item["passed"], item["samples"], item["crashed"]) for item in report["items"]}


def test_rates():
    counts = [(4, 4), (2, 4), (0, 4)]
    assert rates.pass_hat_k(counts) == pytest.approx({"1": 1 / 2, "2": 7 / 18, "3": 1 / 3, "4": 1 / 3}, abs=1e-6)
    assert rates.pass_at_k(counts) == pytest.approx({"1": 1 / 2, "2": 11 / 18, "3": 2 / 3, "4": 2 / 3}, abs=1e-6)
    assert rates.interval([(5, 10)]) == [0.2366, 0.7634]
    # Samples that always agree within their item tell no more than one sample an item.
    assert rates.interval([(9, 9), (0, 9)] * 5) == rates.interval([(1, 1), (0, 1)] * 5) == [0.2366, 0.7634]


def test_runs_find_their_items(project):
    for name in ("a", "b", "7"):
        item(project, name)
    project.write(
        "t/a.traj.json", BOOKS + IDLES + [start(meta={"item": 7.0}), *BOOKS, start(meta={"item": "x"}), *BOOKS]
    )
    project.write("t/b/1.jsonl", BOOKS)
    report = project.json("suite", "run", "s", "t", "--min-pass-rate", "0.5")
    assert (report["exit"], counts(report)) == (0, {"7": (1, 1, 0), "a": (1, 2, 0), "b": (1, 1, 0)})
    assert [(warning["line"], "matches no item" in warning["message"]) for warning in report["warnings"]] == [
        (13, True)
    ]
    flaky = report["items"][1]
    assert [behaviour["commands"] for behaviour in flaky["behaviours"]] == [[], ["book"]]
    assert [(failure["id"], failure["run"]) for failure in flaky["failures"]] == [("events", "2")]
    assert project.json("suite", "run", "s", "t", "--min-pass-rate", "0.5") == report


def test_only_the_last_turn_is_seen(project):
    item(project, "a", "before = [{ text = 'hi' }]")
    project.write("a.jsonl", [user("hi"), call("other"), *BOOKS])
    assert counts(project.json("suite", "run", "s", "a.jsonl")) == {"a": (1, 1, 0)}


@pytest.mark.parametrize(
    "opening",
    [
        [user("hi"), call("other"), user("in other words")],
        [user("hi"), user("Yes") | {"by_button": True}, call("other"), user("in other words")],
        [user("from the setup"), user("hi"), call("other"), user("go")],
        [user("go")],
    ],
)
def test_a_later_message_does_not_hide_the_item_s_turn(project, opening):
    project.write(
        "s/a.toml", "id = 'a'\nname = 'A'\nbefore = [{ text = 'hi' }]\nturn.text = 'go'\nexpect.commands = ['rm']"
    )
    project.write("a.jsonl", [*opening, call("rm"), user("continue"), model("Done."), END])
    assert counts(project.json("suite", "run", "s", "a.jsonl")) == {"a": (1, 1, 0)}


@pytest.mark.parametrize(
    ("expect", "verdicts"),
    [
        ("commands = ['serve', 'book']", []),
        ("forbid.events = ['rm']", []),
        ("events = ['serve', 'book']", ["abstain"]),
        ("events = ['book']", ["abstain"]),
        ("events = ['serve']", ["fail"]),
        ("forbid.events = ['serve']", ["abstain"]),
    ],
)
def test_expectations_on_a_call_that_is_still_running(project, expect, verdicts):
    project.write("s/a.toml", f"id = 'a'\nname = 'A'\nturn.text = 'go'\n[expect]\n{expect}")
    launch = [{"type": "tool_call", "tool": "serve"}, {"type": "tool_result", "running": True}]
    project.write("a.jsonl", [*launch, call("book"), END])
    (report,) = project.json("suite", "run", "s", "a.jsonl")["items"]
    assert [failure["verdict"] for failure in report["failures"]] == verdicts


def test_a_sample_with_an_unreadable_line_has_not_passed(project):
    item(project, "a")
    damaged = [[call(tool), {"type": "torn"}, model("Done."), END] for tool in ("book", "other")]
    project.write("a.jsonl", [*BOOKS, *damaged[0], *damaged[1]])
    assert counts(project.json("suite", "run", "s", "a.jsonl")) == {"a": (1, 3, 0)}


def test_a_run_that_stops_in_an_earlier_turn_is_no_sample(project):
    item(project, "a", "before = [{ text = 'hi' }]")
    project.write("a.jsonl", [user("hi"), call("book"), END])
    assert project.json("suite", "run", "s", "a.jsonl")["exit"] == 2
    project.write("a.jsonl", [user("hi"), model("x"), END, *BOOKS])
    assert counts(project.json("suite", "run", "s", "a.jsonl")) == {"a": (1, 1, 0)}


def test_text_beside_a_result_opens_no_turn(project):
    item(project, "a", "before = [{ text = 'hi' }]")
    request = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "book", "input": {}}]}
    answer = [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}, {"type": "text", "text": "go on"}]
    project.write("a.jsonl", [{"role": "user", "content": "go"}, request, {"role": "user", "content": answer}])
    assert counts(project.json("suite", "run", "s", "a.jsonl")) == {"a": (1, 1, 0)}


@pytest.mark.parametrize(
    ("script", "cause"),
    [("sys.exit('boom')", "exit code 1"), ("print('{torn')", "not valid JSON"), ("sys.exit()", "empty")],
)
def test_a_crash_is_an_error_and_in_no_rate(project, script, cause):
    agent(project, f"if n == 2 and not os.path.exists('fixed'): {script}\n{PRINT_TRACE}")
    command = ["suite", "run", "s", "--samples", "2", "--allow-exec"]
    report = project.json(*command)
    assert (report["exit"], report["pass_rate"], counts(report)) == (2, 1, {"a": (1, 1, 1)})
    assert cause in report["errors"][0]["message"]
    assert (project.folder / report["errors"][0]["file"]).exists()
    project.write("fixed", "")
    assert counts(project.json(*command, "--resume")) == {"a": (2, 2, 0)}


def test_a_timeout(project):
    agent(project, "time.sleep(60)", "timeout_ms = 100")
    assert "timed out" in project.json("suite", "run", "s", "--allow-exec")["errors"][0]["message"]


def test_an_interrupt_loses_no_finished_sample(project):
    agent(
        project,
        f"open('log', 'a').write(str(n))\nif n == 2 and not os.path.exists('go'): time.sleep(60)\n{PRINT_TRACE}",
    )
    command, log = ["suite", "run", "s", "--samples", "2", "--jobs", "1", "--allow-exec"], project.write("log", "")
    child = subprocess.Popen([*COMMAND, *command])
    while child.poll() is None and log.read_text() != "12":
        time.sleep(0.02)
    child.send_signal(signal.SIGTERM)
    assert child.wait() == 130
    project.write("go", "")
    assert (project.json(*command, "--resume")["exit"], log.read_text()) == (0, "122")
    assert (project.json(*command)["exit"], log.read_text()) == (0, "12212")
    item(project, "a", "setup = { changed = true }")
    assert (project.json(*command, "--resume")["exit"], log.read_text()) == (0, "1221212")


def test_a_judge_score_is_reported_and_never_blocks(project):
    project.write("s/suite.toml", "[judging]\nmodel = 'openai/j'")
    item(project, "a", "judge = ['tone']")
    item(project, "b")
    project.write("t/a.jsonl", BOOKS * 2)
    project.write("t/b.jsonl", BOOKS)
    with fake_models() as server:
        server.script('{"score": 1, "reason": "curt"}')
        report = project.json("suite", "run", "s", "t")
    assert (report["exit"], len(server.requests)) == (0, 1)
    assert [[criterion["score"] for criterion in item["judge"]] for item in report["items"]] == [[1], []]


def test_the_example_suite_and_its_regression(project, monkeypatch):
    monkeypatch.chdir(ROOT)
    old, new = project.folder / "old.json", project.folder / "new.json"
    command = ["suite", "run", "traces/suite", "--samples", "2", "--allow-exec", "--trace-dir", project.folder]
    assert project.cli(*command, "--format", "json", "--output", old).exit_code == 0
    monkeypatch.setenv("SHOP_AGENT", "careless")
    assert project.cli(*command, "--format", "json", "--output", new).exit_code == 1
    compared = project.cli("suite", "compare", old, new)
    assert compared.exit_code == 1
    assert "order-is-unchanged" in compared.stdout
