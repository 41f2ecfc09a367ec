"""Real coding agents in a new project, with a new home folder, dummy keys, and no network but their own loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import COMMAND
from outside.programs import needs_program

MODEL_SERVER = Path(__file__).with_name("scripted_models.py")
ADDRESS = "http://127.0.0.1:8471"
CODEX_SETTINGS = f"""
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[model_providers.scripted]
name = "scripted"
base_url = "{ADDRESS}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"

[features]
apps = false
plugins = false
remote_plugin = false
tool_suggest = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
unbounded_connection_retries = false
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "tools": {"useRipgrep": False},
}


class RealAgent:
    """`shell`, `edit` and `say` make the replies of its model."""

    def __init__(self, folder):
        self.program = needs_program(self.name)
        self.folder, self.home, self.project = folder, folder / "home", folder / "project"
        for made in (self.home, self.project, folder / "tmp"):
            made.mkdir()
        node = shutil.which("node") or "/usr/bin/node"
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.path.dirname(node), "/usr/bin", "/bin"]),
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "TRACECHECK_GUARD_IDLE_S": "30",
        }
        self.set_up()
        self.run("git", "init", "-q")

    def run(self, *command, exits=(0,)):
        done = subprocess.run(
            command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode in exits, done.stdout + done.stderr
        return done

    def tracecheck(self, *arguments, exits=(0,)):
        return self.run(*COMMAND, *arguments, exits=exits).stdout

    def work(self, prompt, replies):
        """For each reply, what its request holds that the one before it did not. The whole script must be used."""
        script, heard = self.folder / "script.json", self.folder / "requests.json"
        script.write_text(json.dumps(replies))
        done = self.run("unshare", "-rn", sys.executable, MODEL_SERVER, script, heard, *self.command(prompt))
        histories = [request[self.history_key] for request in json.loads(heard.read_text())]
        assert len(histories) == len(replies), done.stdout + done.stderr
        return [json.dumps(now[len(before) :]) for before, now in zip([[], *histories], histories, strict=False)]


class Codex(RealAgent):
    name, model, history_key = "codex", "gpt-5.5", "input"

    def set_up(self):
        (self.home / ".codex").mkdir()
        trust = f'[projects."{self.project}"]\ntrust_level = "trusted"\n'
        (self.home / ".codex/config.toml").write_text(f'model = "{self.model}"\n{CODEX_SETTINGS}\n{trust}')
        self.env |= {"CODEX_HOME": str(self.home / ".codex"), "SCRIPTED_KEY": "dummy"}

    def command(self, prompt):
        return [self.program, "exec", "--dangerously-bypass-hook-trust", "-s", "workspace-write", prompt]

    def transcript(self):
        return next(self.home.glob(".codex/sessions/**/rollout-*.jsonl"))

    def shell(self, command, folder=None):
        return self.call("exec_command", {"cmd": command} | ({"workdir": folder} if folder else {}))

    def edit(self, path, old, new):
        return self.call(
            "apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        )

    def say(self, text):
        return [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]

    def call(self, tool, args):
        if type(args) is str:
            return [{"type": "custom_tool_call", "name": tool, "input": args}]
        return [{"type": "function_call", "name": tool, "arguments": json.dumps(args)}]


class CodexInCodeMode(Codex):
    model = "gpt-6.2-sol"

    def call(self, tool, args):
        return super().call("exec", f"text(await tools.{tool}({json.dumps(args)}))")


class Gemini(RealAgent):
    name, history_key = "gemini", "contents"

    def set_up(self):
        (self.home / ".gemini").mkdir()
        (self.home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS))
        switches = ("GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_FORCE_FILE_STORAGE", "GEMINI_CLI_NO_RELAUNCH")
        self.env |= dict.fromkeys(switches, "true")
        self.env |= {"GEMINI_CLI_HOME": str(self.home), "GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": ADDRESS}

    def command(self, prompt):
        return [self.program, "-m", "gemini-2.5-pro", "--approval-mode", "yolo", "-p", prompt]

    def transcript(self):
        return next(self.home.glob(".gemini/tmp/*/chats/session-*.jsonl"))

    def shell(self, command, folder=None):
        return self.call("run_shell_command", {"command": command} | ({"dir_path": folder} if folder else {}))

    def edit(self, path, old, new):
        return self.call("replace", {"file_path": path, "old_string": old, "new_string": new, "instruction": "Fix it."})

    def say(self, text):
        """In pieces, as a real model streams it."""
        return [{"text": text[start : start + 4]} for start in range(0, len(text), 4)]

    def call(self, tool, args):
        return [{"functionCall": {"name": tool, "args": args}}]
