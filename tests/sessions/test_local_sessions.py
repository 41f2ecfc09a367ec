"""`--sessions`, in a home folder and a repository that the tests make."""

import gzip
import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest

from guard.homes import isolate
from helpers import jsonl, rule

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
NO_RM = rule("forbids", "command = 'rm '")
MARCH = "2026-03-01T10:00:00Z"


class Machine:
    def __init__(self, project, home):
        self.project, self.home, self.root = project, home, project.folder.resolve()
        project.write("rules.toml", NO_RM)
        self.git("init", "-qb", "main")
        self.git("commit", "--allow-empty", "-m", "Begin")

    def git(self, *arguments, at="2026-01-01T00:00:00Z"):
        who = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        subprocess.run(
            ["git", *who, *arguments], check=True, capture_output=True, env=os.environ | {"GIT_COMMITTER_DATE": at}
        )

    def save(self, name, records):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(jsonl(records))
        return path

    def claude(self, name, cwd=None, at=MARCH, branches=("main",), inside=None, **keys):
        cwd = str(cwd or self.root)
        use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "rm a"}}
        answer = {"type": "tool_result", "tool_use_id": "t", "content": "", "is_error": False}
        lines = [
            {"type": "assistant", "gitBranch": branches[0], "message": {"id": "m", "content": [use]}},
            {"type": "user", "gitBranch": branches[-1], "message": {"role": "user", "content": [answer]}},
        ]
        common = {"sessionId": name, "cwd": cwd, "timestamp": at, **keys}
        path = f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', cwd)}/{inside or name}.jsonl"
        return self.save(path, [{"type": "summary", "summary": "Tidy"}, *(line | common for line in lines)])

    def codex(self, name, cwd=None, at=MARCH, until=None, folder="sessions/2026/03/01"):
        meta = {"id": name, "cwd": str(cwd or self.root), "cli_version": "1", "git": {"branch": "main"}}
        request = {"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": '{"cmd": "rm a"}'}
        records = [
            {"timestamp": at, "type": "session_meta", "payload": meta},
            {"timestamp": until or at, "type": "response_item", "payload": request},
        ]
        return self.save(f".codex/{folder}/rollout-{name}.jsonl", records)

    def gemini(self, name, cwd=None, at=MARCH, by_hash=False):
        cwd = str(cwd or self.root)
        digest = sha256(cwd.encode()).hexdigest()
        request = {"id": "c", "name": "run_shell_command", "args": {"command": "rm a"}, "status": "success"}
        records = [
            {"sessionId": name, "projectHash": digest, "startTime": at},
            {"id": "m", "type": "gemini", "timestamp": at, "content": "", "toolCalls": [request]},
        ]
        path = self.save(f".gemini/tmp/{digest if by_hash else name}/chats/session-{name}.jsonl", records)
        if not by_hash:
            (path.parent.parent / ".project_root").write_text(cwd)

    def found(self, *flags):
        report = self.project.json("stats", "--sessions", *flags)
        assert report["errors"] == []
        return sorted(run["run"] for run in report["runs"])

    def doubt(self):
        """The one warning, which every command gives, and which is an error under `--strict`."""
        self.project.write("rules.toml", rule("forbids", "command = 'curl '"))
        lenient, strict = (self.project.json("run", "rules.toml", "--sessions", *flag) for flag in ([], ["--strict"]))
        (warning,) = lenient["warnings"]
        assert (lenient["exit"], strict["exit"], strict["warnings"]) == (0, 2, [])
        assert strict["errors"] == [warning | {"message": f"{warning['message']} (an error under --strict)"}]
        assert self.project.json("stats", "--sessions")["warnings"] == [warning]
        assert warning["message"] in " ".join(self.project.cli("show", "--sessions").stderr.split())
        return f"{warning['file']}: {warning['message']}"

    def error(self, *flags):
        report = self.project.json("run", "rules.toml", "--sessions", *flags)
        assert report["exit"] == 2
        return report["errors"][0]["message"]


@pytest.fixture
def machine(project, tmp_path_factory, monkeypatch):
    return Machine(project, isolate(tmp_path_factory, monkeypatch))


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_only_this_repositorys_sessions_are_found(machine, monkeypatch, tmp_path_factory, agent):
    root, tree = machine.root, tmp_path_factory.mktemp("trees").resolve() / "é one"
    machine.git("worktree", "add", "--detach", str(tree))
    machine.project.write("vendor/lib/.git/HEAD", "")
    places = {"root": root, "below": root / "src", "tree": tree}
    for name, cwd in (places | {"twin": f"{root}-src", "above": root.parent, "inner": root / "vendor/lib"}).items():
        getattr(machine, agent)(name, cwd)
    for folder in (machine.project.write("src/a.py", "").parent, tree):
        monkeypatch.chdir(folder)
        assert machine.found() == sorted(places)


def test_each_agents_call_is_found_and_shown(machine):
    for agent in (machine.claude, machine.codex, machine.gemini):
        agent(agent.__name__)
    done = machine.project.cli("run", "rules.toml", "--sessions", "--format", "json")
    assert (done.exit_code, len(json.loads(done.stdout)["findings"])) == (1, 3)
    assert done.stderr == "Found 3 sessions (Claude Code 1, Codex 1, Gemini CLI 1).\n"
    assert machine.project.cli("show", "--sessions").stdout.count("rm a") == 3


def test_a_subagents_file_is_checked(machine):
    machine.claude("s")
    child = machine.claude("s", inside="s/subagents/agent-a1", isSidechain=True, agentId="a1")
    assert str(child) in [one["file"] for one in machine.project.json("run", "rules.toml", "--sessions")["findings"]]


def test_older_and_archived_files(machine):
    machine.gemini("hashed", by_hash=True)
    plain = machine.codex("archived", folder="archived_sessions")
    plain.with_suffix(".jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    assert machine.found() == ["archived", "hashed"]


def test_the_agents_own_variables_move_their_folders(machine, monkeypatch):
    for agent in (machine.claude, machine.codex, machine.gemini):
        agent(agent.__name__)
    monkeypatch.setenv("HOME", str(machine.home / "empty"))
    for name, folder in (("CLAUDE_CONFIG_DIR", ".claude"), ("CODEX_HOME", ".codex"), ("GEMINI_CLI_HOME", "")):
        monkeypatch.setenv(name, str(machine.home / folder))
    assert machine.found() == ["claude", "codex", "gemini"]


def test_since_goes_by_a_sessions_last_record(machine):
    recently = (datetime.now(UTC) - timedelta(hours=2)).isoformat()
    machine.claude("old", at="2020-01-01T00:00:00Z")
    machine.codex("resumed", at="2020-01-01T00:00:00Z", until=recently)
    assert [machine.found("--since", when) for when in ("3h", "2 days ago", "2021-01-01")] == [["resumed"]] * 3
    assert "2 sessions, but none that fits --since" in machine.error("--since", "30m")


def test_a_branch_is_known_from_the_log_or_from_git(machine):
    machine.git("checkout", "-b", "fix", at="2026-03-02T00:00:00Z")
    machine.git("checkout", "main", at="2026-03-03T00:00:00Z")
    machine.claude("stayed", at="2026-03-02T05:00:00Z")
    machine.claude("moved", branches=("main", "fix"))
    machine.codex("before")
    machine.codex("across", until="2026-03-02T01:00:00Z")
    machine.gemini("during", at="2026-03-02T05:00:00Z")
    machine.gemini("after", at="2026-03-04T00:00:00Z")
    assert machine.found("--branch", "refs/heads/fix") == ["across", "during", "moved"]
    assert machine.found("--branch", "main") == ["across", "after", "before", "moved", "stayed"]


def test_no_session_is_an_error_that_says_where_it_looked(machine):
    assert f"Codex in {machine.home}/.codex" in machine.error()
    assert [machine.project.cli(command, "--sessions").exit_code for command in ("stats", "show")] == [2, 2]


def test_a_damaged_session_is_an_error_and_notes_alone_are_none(machine):
    good = machine.claude("good")
    (good.parent / "notes.jsonl").write_text('{"type": "summary", "summary": "Tidy"}\n')
    assert machine.found() == ["good"]
    (good.parent / "torn.jsonl").write_text('{"type": "us')
    assert "JSON" in machine.error()


def test_a_session_of_no_known_folder_is_told_of(machine):
    machine.save(".codex/sessions/rollout-odd.jsonl", [{"id": "odd"}])
    for command in (["run", "rules.toml"], ["stats"]):
        assert "left out" in machine.project.cli(*command, "--sessions").output
    machine.codex("good")
    assert "rollout-odd.jsonl: left out" in machine.doubt()


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ([], "name a TRACE"),
        (["a.jsonl", "--since", "1d"], "need --sessions"),
        (["--sessions", "--since", "soon"], "2026-03-01"),
        (["--sessions", "--branch", ""], "empty"),
    ],
)
def test_wrong_flags(machine, flags, says):
    done = machine.project.cli("run", "rules.toml", *flags)
    assert (done.exit_code, says in done.stderr) == (2, True)


def test_an_unreadable_session_of_a_folder_below_is_told_of(machine):
    machine.claude("whole")
    machine.claude("torn", machine.root / "src").write_bytes(b"\x1f\x8b no gzip")
    assert "torn.jsonl: left out" in machine.doubt()


def test_it_is_said_when_git_does_not_answer(machine, monkeypatch):
    machine.claude("one")
    monkeypatch.setenv("PATH", "")
    assert "git did not answer" in machine.doubt()
    assert "git did not answer" in machine.error("--branch", "main")
