"""`guard status`, on what `guard install` and real hooks have left."""

import json
import os
import signal
import sys

import pytest

from guard.homes import NO_RM, commands, hook, install, isolate
from tracecheck import Guard
from tracecheck.guard.hooks.client import resident_pid

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the hooks are run by sh")
JOURNAL = ".tracecheck/sessions/s.rules.jsonl"


@pytest.fixture(autouse=True)
def home(project, tmp_path_factory, monkeypatch):
    project.write("rules.toml", NO_RM)
    return isolate(tmp_path_factory, monkeypatch)


def status(project, *flags, code=0):
    done = project.cli("guard", "status", *flags)
    assert done.exit_code == code, done.stdout
    return " ".join(done.stdout.split())


def test_with_nothing_installed_it_says_how_to_start(project):
    assert "not installed:" in status(project, code=1)


def test_it_lists_the_projects_and_the_users_from_a_folder_below(project, monkeypatch):
    project.write("rules.toml", f'{NO_RM}[[rules]]\nrule = "forbids"\nid = "quiet"\ntool = "ls"\nlive = "off"\n')
    install(project, "gemini")
    install(project, "cursor", "--user", rules="tracecheck:secrets")
    monkeypatch.chdir(project.write("src/a.py", "").parent)
    said = status(project)
    assert "installed: Gemini CLI, for this project" in said
    assert "installed: Cursor, for all your projects" in said
    assert "mode: enforce 1 rule live: no-rm" in said
    assert 'quiet off it has live = "off"' in said
    assert "No session has been recorded" in said


def test_in_the_home_folder_each_is_listed_once(project, home, monkeypatch):
    monkeypatch.chdir(home)
    install(project, "claude", rules="tracecheck:secrets")
    assert (
        status(project).count("installed: Claude Code, for all your projects") == status(project).count("Claude") == 1
    )


def test_it_shows_the_resident_process_and_what_a_hook_refused(project, monkeypatch):
    install(project, "claude")
    assert "resident process: none" in status(project)
    monkeypatch.setenv("TRACECHECK_GUARD_IDLE_S", "20")
    for tool in ("ls", "rm"):
        command = commands(project, "claude")["PreToolUse"]
        hook(command, project.folder, "PreToolUse", tool_name=tool, tool_input={}, tool_use_id=tool)
    pid = resident_pid("rules.toml")
    try:
        said = status(project)
    finally:
        os.kill(pid, signal.SIGTERM)
    assert f"resident process: pid {pid}" in said
    assert "1 session, 2 calls and 1 objection" in said
    assert "refused rm no-rm:" in said
    assert f"{JOURNAL}:3" in said


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda project: (project.folder / "rules.toml").unlink(), "rules.toml: cannot read this file"),
        (lambda project: project.write("rules.toml", NO_RM + "tol = 1"), 'unknown key "tol"'),
        (lambda project: project.write("rules.toml", '[[gate]]\nid = "g"\ncmd = ["true"]'), "--allow-exec"),
        (lambda project: (project.folder / "tracecheck").unlink(), "is gone or cannot be run"),
        (lambda project: project.write("tracecheck", "#!/gone/python\n"), "needs /gone/python, which is gone"),
        (lambda project: project.write(".claude/settings.json", '{"disableAllHooks": true}'), "no hook runs while"),
    ],
)
def test_a_hook_that_cannot_work_is_said_loudly(project, monkeypatch, damage, says):
    (program := project.write("tracecheck", "#!/bin/sh\ntouch ran\n")).chmod(0o755)
    monkeypatch.setattr("tracecheck.cli.guard_install.this_program", lambda: (str(program),))
    install(project, "claude")
    assert "BROKEN" not in status(project)
    damage(project)
    said = status(project, code=1)
    assert "BROKEN: Claude Code" in said
    assert says in said
    assert not (project.folder / "ran").exists()


def test_a_missing_event_and_unreadable_settings_are_errors(project):
    install(project, "codex")
    path = project.folder / ".codex/hooks.json"
    path.write_text(path.read_text().replace('"Stop"', '"Stopp"'))
    project.write(".cursor/hooks.json", "{")
    said = status(project, code=1)
    assert "there is no hook for Stop;" in said
    assert ".cursor/hooks.json:1: not valid JSON" in said


def test_the_rule_files_own_code_is_not_run(project):
    project.write("rules.toml", '[[rules]]\nrule = "custom"\ncall = "mine.py:check"\n')
    project.write("mine.py", "def check(run):\n    return []\n")
    install(project, "claude", "--allow-exec")
    project.write("mine.py", "open('ran', 'w').close()\ndef check(run):\n    return []\n")
    assert "(with --allow-exec)" in status(project)
    assert not (project.folder / "ran").exists()


def test_it_follows_codexs_trust_in_the_hooks(project, home):
    install(project, "codex")
    assert "no hook of this file is trusted yet" in status(project)
    state = f'[hooks.state."{project.folder}/.codex/hooks.json:pre_tool_use:0:0"]\ntrusted_hash = "sha256:0"\n'
    project.write(home / ".codex/config.toml", state)
    assert "trusted" not in status(project)
    project.write(home / ".codex/config.toml", state + "enabled = false\n")
    assert "PreToolUse hook is switched off" in status(project, code=1)


def test_log_mode_counts_what_would_have_been_refused(project):
    asks = '[[rules]]\nrule = "forbids"\nid = "no-mv"\ntool = "mv"\nlive = "ask"\n'
    project.write("rules.toml", f'{NO_RM}{asks}[guard]\nmode = "log"\n')
    install(project, "claude")
    guard = Guard("rules.toml", journal=JOURNAL)
    for tool in ("mv", *["rm"] * 11, "ls"):
        guard.before(tool)
    said = status(project)
    assert "mode: log" in said
    assert "no-rm would refuse 11 no-mv would ask 1" in said
    assert "2 earlier" in said
    assert ("would ask mv" in said, "would ask mv" in status(project, "--all")) == (False, True)
    project.write("rules.toml", NO_RM)
    assert "if the hook cannot start, the call runs" in status(project)


def test_a_journal_is_untrusted_and_its_secrets_stay_hidden(project):
    token, password = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6", "w9-Zq27xTb4"
    project.write(
        "rules.toml", NO_RM + '[[rules]]\nrule = "text"\nin = "user"\nforbid = "pw=(?P<secret>\\\\S+)"\nsecret = true\n'
    )
    install(project, "claude")

    def refused(tool, why):
        note = {"action": "deny", "reason": f"Refused.\nno-rm: {why}", "rules": ["no-rm"]}
        return json.dumps({"type": "tool_call", "tool": tool, "time": "soon", "guard": note}) + "\n"

    lines = [refused("[red]\x1b[2J", f'ran "use {token}"'), refused("t", f"ran {password}"), "junk\n", "[1]\n"]
    lines += [json.dumps({"type": "user", "text": f"pw={password}"}) + "\n", '{"guard": {"action": [], "rules": 1}}\n']
    project.write(JOURNAL, "".join(lines) + '{"type": "tool_c')
    said = status(project)
    assert "[red]\\x1b[2J no-rm: ran" in said
    assert token not in said
    assert password not in said
    assert said.count("the guard did not write this line") == 2


def test_journals_that_cannot_be_written_are_a_fault(project):
    project.write(".tracecheck", "")
    assert "not a folder that can be written" in " ".join(install(project, "codex").split())
    assert "BROKEN" in status(project, code=1)
