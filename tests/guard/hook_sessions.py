"""Plays each agent's part in one session, with payloads written after its documentation."""

import json

from tracecheck.guard.hooks.answering import answer
from tracecheck.guard.sessions import Sessions

PACK = 'include = ["tracecheck:coding-agent"]\n'
NO_DEPLOY = '[[rules]]\nid = "no-deploy"\nrule = "forbids"\ncommand = "make deploy"\n'
ASK_FIRST = NO_DEPLOY + 'live = "ask"\n'
WARN_ONLY = NO_DEPLOY + 'live = "warn"\n'
MUST_SAVE = '[guard]\nmax_stop_refusals = 2\n[[rules]]\nid = "must-save"\nrule = "requires"\ntool = "save"\n'
TESTS_FIRST = '[[rules]]\nrule = "order"\nbefore.action = "test"\nafter.command = "git commit"\n'
ROOT = "/home/dev/app"


class HookSession:
    """`send` returns the reply, which is {} if nothing was printed."""

    def __init__(self, folder, rules):
        self.folder, self.transcript, self.sent = folder, folder / self.transcript_name, 0
        (folder / "rules.toml").write_text(rules)
        self._sessions = Sessions(str(folder / "rules.toml"))

    transcript_name = "transcript.jsonl"

    def send(self, event, **keys):
        self.sent += 1
        printed = answer(self._sessions, b"%d\0/\0%b" % (self.sent, json.dumps(self.payload(event, **keys)).encode()))
        return json.loads(printed) if printed else {}

    def record(self, *records):
        with self.transcript.open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)

    def events(self, *types):
        lines = (self.folder / ".tracecheck/sessions/s1.rules.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["type"] in types]

    def texts(self, *types):
        return [(event["type"], event["text"]) for event in self.events(*types)]

    def calls(self):
        return [(event["tool"], event["args"]) for event in self.events("tool_call")]

    def outcomes(self):
        results = self.events("tool_result")
        return [
            "denied" if one.get("denied") else "unknown" if one.get("unknown") else one.get("ok") for one in results
        ]

    def common(self, event):
        return {"session_id": "s1", "cwd": ROOT, "transcript_path": str(self.transcript), "hook_event_name": event}


class Claude(HookSession):
    prompt, stop = "UserPromptSubmit", "Stop"

    def payload(self, event, **keys):
        return self.common(event) | {"permission_mode": "default", "prompt_id": "p1"} | keys

    def before(self, command, call_id="c1", **keys):
        return self.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, tool_use_id=call_id, **keys)

    def after(self, command, response="", call_id="c1", **keys):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": call_id}
        return self.send("PostToolUse", tool_response=response, **call, **keys)


class Codex(Claude):
    transcript_name = "rollout-1.jsonl"

    def payload(self, event, **keys):
        return self.common(event) | {"permission_mode": "default", "turn_id": "t1", "model": "gpt-x"} | keys


class Gemini(HookSession):
    prompt, stop = "BeforeAgent", "AfterAgent"

    def payload(self, event, **keys):
        return self.common(event) | {"timestamp": "2026-01-01T08:00:00.000Z"} | keys

    def before(self, command):
        return self.send("BeforeTool", tool_name="run_shell_command", tool_input={"command": command})

    def after(self, command, response=""):
        result = {"llmContent": f"<untrusted_context>\n{response}\n</untrusted_context>", "returnDisplay": ""}
        return self.send(
            "AfterTool", tool_name="run_shell_command", tool_input={"command": command}, tool_response=result
        )


class Cursor(HookSession):
    prompt, stop = "beforeSubmitPrompt", "stop"

    def payload(self, event, **keys):
        ids = {"conversation_id": "s1", "generation_id": "g1", "cursor_version": "3.0.0", "model": "composer"}
        return ids | {"hook_event_name": event, "workspace_roots": [ROOT], "transcript_path": None} | keys

    def before(self, command, call_id="c1", **keys):
        return self.send("preToolUse", tool_name="Shell", tool_input={"command": command}, tool_use_id=call_id, **keys)

    def after(self, command, response="{}", call_id="c1"):
        call = {"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": call_id}
        return self.send("postToolUse", tool_output=response, **call)


class Copilot(HookSession):
    """An event's name in PascalCase gives the payload that Claude Code's hooks get."""

    prompt, stop = "userPromptSubmitted", "agentStop"

    def payload(self, event, **keys):
        if event[0].isupper():
            return self.common(event) | {"timestamp": "2026-01-01T08:00:00.000Z"} | keys
        stop = {"stopReason": "end_turn", "transcriptPath": str(self.transcript)} if event.endswith("Stop") else {}
        return {"sessionId": "s1", "timestamp": 1767254400000, "cwd": ROOT} | stop | keys

    def before(self, command):
        return self.send("preToolUse", toolName="bash", toolArgs=json.dumps({"command": command}))

    def after(self, command, response=""):
        result = {"resultType": "success", "textResultForLlm": response}
        return self.send("postToolUse", toolName="bash", toolArgs=json.dumps({"command": command}), toolResult=result)
