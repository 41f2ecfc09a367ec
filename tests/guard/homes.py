"""Installing the guard in a home folder of its own, and running the hooks that it wrote."""

import json
import os
import subprocess

NO_RM = '[[rules]]\nrule = "forbids"\nid = "no-rm"\ntool = "rm"\n'
PROJECT_FILES = {
    "claude": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
    "copilot": ".github/hooks/tracecheck.json",
}
_GROUP = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint --all"}]}
OTHERS = {
    "claude": {"z": "é", "hooks": {"Stop": [_GROUP], "Notification": []}, "permissions": {"allow": ["Bash(ls)"]}},
    "codex": {"hooks": {"PreToolUse": [_GROUP, _GROUP]}},
    "gemini": {"ui": {"theme": "Default"}, "hooks": {"SessionStart": [_GROUP], "BeforeTool": [_GROUP]}},
    "cursor": {"version": 1, "hooks": {"stop": [{"command": "notify"}]}},
    "copilot": {"hooks": {"preToolUse": [{"type": "command", "bash": "audit"}]}, "version": 1},
}


def isolate(tmp_path_factory, monkeypatch):
    """The new home folder. No resident process is started."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
    monkeypatch.setenv("TRACECHECK_GUARD_IDLE_S", "0")
    return home


def install(project, agent, *flags, rules="rules.toml"):
    done = project.cli("guard", "install", rules, "--agent", agent, *flags)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def commands(project, agent):
    """The last command of each event."""
    events = json.loads((project.folder / PROJECT_FILES[agent]).read_text())["hooks"]
    handlers = {event: entries[-1].get("hooks", entries)[-1] for event, entries in events.items()}
    return {event: handler.get("command") or handler["bash"] for event, handler in handlers.items()}


def hook(command, cwd, event, **fields):
    """As Claude Code would run it, but from another folder and with no PATH."""
    payload = {"session_id": "s", "transcript_path": "", "cwd": str(cwd), "hook_event_name": event, **fields}
    env = {**os.environ, "PATH": ""}
    return subprocess.run(
        ["/bin/sh", "-c", command], input=json.dumps(payload), text=True, capture_output=True, cwd="/", env=env
    )
