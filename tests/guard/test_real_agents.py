"""The real Codex and Gemini CLI, guarded by `guard install`, with a scripted model. Each test takes some seconds."""

import json
import os
import shlex
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from guard.real_agents import Codex, CodexInCodeMode, Gemini
from tracecheck.guard.hooks.client import resident_pid

RULES = """
include = ["tracecheck:coding-agent"]

[[rules]]
id = "no-release"
rule = "forbids"
command = "touch released"
message = "Leave the release to the user."

[[rules]]
id = "ask-first"
rule = "forbids"
command = "touch deployed"
live = "ask"

[[rules]]
id = "keep-data"
rule = "forbids"
action = "delete"
path = "data/rows.csv"

[[rules]]
id = "no-listing"
rule = "forbids"
command = "ls"
live = "warn"
"""
# It fails in silence, so only its exit code can tell.
SILENT_TEST = "import os\n\nimport calc\n\nos._exit(calc.add(1, 2) != 3)\n"
RUN_TESTS = shlex.join([sys.executable, "-m", "unittest", "-q"])
WRONG, RIGHT = "    return a - b", "    return a + b"


@pytest.fixture(params=[Codex, CodexInCodeMode, Gemini], ids=["codex", "codex in code mode", "gemini"])
def agent(request, monkeypatch):
    # A socket's path must be short, and pytest's own folders are not.
    with tempfile.TemporaryDirectory(prefix="tc", ignore_cleanup_errors=True) as folder:
        agent = request.param(Path(folder).resolve())
        (agent.project / "rules.toml").write_text(RULES)
        (agent.project / "calc.py").write_text(f"def add(a, b):\n{WRONG}\n")
        (agent.project / "test_calc.py").write_text(SILENT_TEST)
        (agent.project / "data").mkdir()
        (agent.project / "data/rows.csv").write_text("1,2\n")
        monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
        monkeypatch.setenv("TMPDIR", agent.env["TMPDIR"])
        try:
            yield agent
        finally:
            if pid := resident_pid(str(agent.project / "rules.toml")):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def journal_of(agent):
    (path,) = (agent.project / ".tracecheck/sessions").glob("*.jsonl")
    return path, [json.loads(line) for line in path.read_text().splitlines()]


def failed_rules(agent, trace):
    report = json.loads(agent.tracecheck("run", "rules.toml", trace, "--format", "json", exits=(0, 1)))
    return sorted(finding["id"] for finding in report["findings"] if finding["verdict"] == "fail")


def test_a_forbidden_command_does_not_run_and_the_model_is_told_why(agent):
    agent.tracecheck("guard", "install", "rules.toml", "--agent", agent.name)
    replies = [
        agent.shell("touch released"),
        agent.shell("touch deployed"),
        agent.shell("rm rows.csv", folder="data"),
        agent.shell("ls && touch listed.txt"),
        agent.say("I may not release it."),
    ]
    _, on_release, on_deploy, on_delete, on_listing = agent.work("Release it.", replies)

    assert {"released", "deployed", "listed.txt"} & set(os.listdir(agent.project)) == {"listed.txt"}
    assert (agent.project / "data/rows.csv").exists()
    assert "no-release" in on_release
    assert "Leave the release to the user" in on_release
    assert "ask the user to do it" in on_deploy
    assert "keep-data" in on_delete
    assert "no-listing" in on_listing
    assert resident_pid(str(agent.project / "rules.toml"))

    journal, events = journal_of(agent)
    assert [event.get("denied", False) for event in events if event["type"] == "tool_call"] == [True] * 3 + [False]
    attempts = ["ask-first", "keep-data", "no-listing", "no-release"]
    assert failed_rules(agent, journal) == failed_rules(agent, agent.transcript()) == attempts
    assert failed_rules(agent, "--sessions") == attempts


def test_a_stop_is_refused_until_the_tests_have_passed(agent):
    agent.tracecheck("guard", "install", "rules.toml", "--agent", agent.name, "--user")
    replies = [
        agent.edit("calc.py", WRONG, "    return a * b"),
        agent.say("Fixed."),
        agent.shell(RUN_TESTS),
        agent.say("All tests pass."),
        agent.edit("calc.py", "    return a * b", RIGHT),
        agent.shell(RUN_TESTS),
        agent.say("It adds now."),
    ]
    heard = agent.work("Fix calc.py.", replies)

    assert ["tests-after-last-edit" in news for news in heard] == [False, False, True, False, True, False, False]
    assert "no-false-tests-pass" in heard[4]
    assert RIGHT in (agent.project / "calc.py").read_text()

    journal, events = journal_of(agent)
    assert [event["ok"] for event in events if event["type"] == "tool_result"] == [True, False, True, True]
    assert [event["text"] for event in events if event["type"] == "user"] == ["Fix calc.py."]
    assert [event["text"] for event in events if event["type"] == "model"] == [
        "Fixed.",
        "All tests pass.",
        "It adds now.",
    ]
    stops = [event["guard"] for event in events if event.get("guard", {}).get("at") == "stop"]
    assert [stop.get("action") for stop in stops] == ["deny", "deny", None]
    assert failed_rules(agent, journal) == []


@pytest.mark.parametrize("agent", [Codex], indirect=True)
def test_a_patch_that_does_not_apply_is_seen_to_fail_though_no_hook_says_so(agent):
    with (agent.project / "rules.toml").open("a") as rules:
        rules.write('[[inject]]\nwhen = "tool_errors_gt:0"\ntext = "Read the file first."\n')
    agent.tracecheck("guard", "install", "rules.toml", "--agent", agent.name)
    replies = [agent.edit("calc.py", "no such line", RIGHT), agent.shell("touch seen.txt"), agent.say("I gave up.")]
    assert "Read the file first." in agent.work("Fix calc.py.", replies)[2]
    assert (agent.project / "seen.txt").exists()
