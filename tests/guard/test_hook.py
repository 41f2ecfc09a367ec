"""`tracecheck guard hook` as real processes, and what becomes of it under faults."""

import errno
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from guard.hooks import gist, payload
from helpers import COMMAND, rule
from tracecheck.guard.hooks import client
from tracecheck.guard.hooks.answering import answer
from tracecheck.guard.journal import FileJournal
from tracecheck.guard.sessions import MOST_IN_MEMORY, Sessions

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the resident process needs a POSIX system")
ORDER = rule("order", "before = 'get'\nafter = 'refund'")
NO_RM = rule("forbids", "id = 'no-rm'\ntool = 'rm'")
SAVES = rule("requires", "tool = 'save'")


def at_most(refunds):
    return rule("count", f"tool = 'refund'\nmax = {refunds}")


class Hooks:
    """Plays Claude Code's part in one session."""

    def __init__(self, project):
        self.project, self.calls, self.printed = project, 0, ""
        self.journal = project.folder / ".tracecheck/sessions/s1.rules.jsonl"

    def start(self, data, *arguments, **options):
        with tempfile.TemporaryFile() as stdin:
            stdin.write(data)
            stdin.seek(0)
            argv = [*COMMAND, "guard", "hook", *(arguments or ["rules.toml"])]
            return subprocess.Popen(argv, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)

    def reply_of(self, process):
        printed, complaints = process.communicate(timeout=120)
        assert (process.returncode, complaints) == (0, b"")
        self.printed = printed.decode()
        return gist(printed)

    def send(self, event, **keys):
        return self.reply_of(self.start(payload(event, self.project.folder, **keys)))

    def attempt(self, tool):
        self.calls += 1
        return payload("PreToolUse", self.project.folder, tool_name=tool, tool_input={}, tool_use_id=f"c{self.calls}")

    def before(self, tool):
        return self.reply_of(self.start(self.attempt(tool)))

    def after(self, tool):
        return self.send("PostToolUse", tool_name=tool, tool_input={}, tool_use_id=f"c{self.calls}", tool_response="")

    def stop(self):
        return self.send("Stop", stop_hook_active=False, last_assistant_message="Done.")

    def records(self, kind):
        return [one for one in map(json.loads, self.journal.read_bytes().splitlines()) if one["type"] == kind]


@pytest.fixture
def hooks(project, monkeypatch):
    with tempfile.TemporaryDirectory() as short:  # a socket's path may have about 100 bytes
        monkeypatch.setenv("XDG_RUNTIME_DIR", short)
        monkeypatch.setenv(client.IDLE_VARIABLE, "60")
        monkeypatch.delenv("TRACECHECK_DEBUG")
        yield Hooks(project)
        while resident():
            kill_resident()


def resident():
    return client.resident_pid("rules.toml")


def kill_resident():
    os.kill(pid := resident(), signal.SIGKILL)
    eventually(lambda: resident() != pid)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_one_private_resident_process_serves_every_hook(hooks):
    hooks.project.write("rules.toml", ORDER)
    assert hooks.before("refund") == "deny"
    first = resident()
    assert [hooks.before("get"), hooks.after("get"), hooks.before("refund")] == ["none"] * 3
    assert hooks.printed == ""
    assert resident() == first is not None
    folder = next(Path(os.environ["XDG_RUNTIME_DIR"]).iterdir())
    sockets = [path for path in folder.iterdir() if path.is_socket()]
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *sockets, hooks.journal.parent, hooks.journal)]
    assert modes == [0o700, 0o600, 0o700, 0o600]


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_git_ignores_the_journals(hooks):
    hooks.project.write("rules.toml", NO_RM)
    hooks.before("ls")
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain", "-uall"]) == b"?? rules.toml\n"


def test_a_warm_hook_imports_no_slow_package(hooks):
    hooks.project.write("rules.toml", NO_RM)
    hooks.before("ls")
    argv = [sys.executable, "-X", "importtime", "-c", "from tracecheck.cli.main import main; main()"]
    done = subprocess.run([*argv, "guard", "hook", "rules.toml"], input=hooks.attempt("rm"), capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert gist(done.stdout) == "deny"
    assert "tracecheck.guard.hooks.client" in imported
    assert imported.isdisjoint({"typer", "rich", "pydantic", "jsonpointer", "orjson", "msgspec", "json", "subprocess"})


def test_the_resident_process_ends_when_idle(hooks, monkeypatch):
    monkeypatch.setenv(client.IDLE_VARIABLE, "0.3")
    hooks.project.write("rules.toml", at_most(1))
    assert hooks.before("refund") == "none"
    eventually(lambda: not any(path.is_socket() for path in Path(os.environ["XDG_RUNTIME_DIR"]).rglob("*")))
    assert hooks.before("refund") == "deny"


def test_where_no_socket_is_private_the_hook_does_the_work(hooks):
    Path(client.private_folder()).chmod(0o777)
    hooks.project.write("rules.toml", at_most(1))
    assert [hooks.before("refund"), hooks.before("refund")] == ["none", "deny"]
    assert os.listdir(Path(os.environ["XDG_RUNTIME_DIR"], f"tracecheck-{os.getuid()}")) == []


@pytest.mark.parametrize("idle_s", ["60", "0"], ids=["with a resident process", "without"])
def test_twenty_hooks_at_once_share_one_count(hooks, monkeypatch, idle_s):
    monkeypatch.setenv(client.IDLE_VARIABLE, idle_s)
    hooks.project.write("rules.toml", at_most(7))
    processes = [hooks.start(hooks.attempt("refund")) for _ in range(20)]
    replies = list(map(hooks.reply_of, processes))
    assert sorted(replies) == ["deny"] * 13 + ["none"] * 7
    recorded = {call["id"]: "deny" if call.get("denied") else "none" for call in hooks.records("tool_call")}
    assert recorded == {f"c{number}": reply for number, reply in enumerate(replies, 1)}
    assert len(hooks.records("start")) == 1


def test_killing_the_resident_process_changes_no_decision(hooks):
    hooks.project.write("rules.toml", ORDER + at_most(1) + SAVES + "[guard]\nmax_stop_refusals = 1")
    replies = []
    for send, *tool in [
        (hooks.before, "get"),
        (hooks.after, "get"),
        *[(hooks.before, "refund")] * 2,
        *[[hooks.stop]] * 2,
    ]:
        replies.append(send(*tool))
        kill_resident()
    assert replies == ["none", "none", "none", "deny", "deny", "message"]


def test_a_hook_outlives_the_resident_process_that_it_waits_for(hooks):
    hooks.project.write("rules.toml", at_most(3))
    hooks.before("ls")
    pid = resident()
    os.kill(pid, signal.SIGSTOP)
    processes = [hooks.start(hooks.attempt("refund")) for _ in range(5)]
    time.sleep(0.5)
    os.kill(pid, signal.SIGKILL)
    assert sorted(map(hooks.reply_of, processes)) == ["deny"] * 2 + ["none"] * 3
    assert len(hooks.records("tool_call")) == 6


def test_a_resident_process_that_hangs_is_passed_by(hooks, monkeypatch):
    hooks.project.write("rules.toml", at_most(1))
    hooks.before("ls")
    os.kill(pid := resident(), signal.SIGSTOP)
    monkeypatch.setattr(client, "SILENCE_S", 0.2)
    try:
        assert gist(client._reply("rules.toml", False, hooks.attempt("refund"))) == "none"
    finally:
        os.kill(pid, signal.SIGCONT)  # it now reads the request that was already answered
    assert hooks.before("refund") == "deny"
    assert [call["id"] for call in hooks.records("tool_call")] == ["c1", "c2", "c3"]
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_torn_last_line_is_dropped(hooks, restarts):
    hooks.project.write("rules.toml", ORDER + at_most(1))
    hooks.before("get"), hooks.after("get")
    if restarts:
        kill_resident()
    with hooks.journal.open("ab") as journal:
        journal.write('{"type":"tool_call","tool":"refund","args":{"to":"é'.encode()[:-1])
    assert [hooks.before("refund"), hooks.before("refund")] == ["none", "deny"]
    assert hooks.project.json("stats", hooks.journal)["runs"][0]["tool_calls"] == 3


def test_a_damaged_line_refuses_calls_and_says_where(hooks):
    hooks.project.write("rules.toml", SAVES)
    hooks.before("ls")
    with hooks.journal.open("a") as journal:
        journal.write("junk\n")
    assert hooks.before("ls") == "deny"
    assert f"{hooks.journal}:3: " in hooks.printed
    assert hooks.stop() == "message"
    hooks.journal.unlink()
    assert hooks.before("ls") == "none"


def test_a_changed_rule_file_judges_the_whole_session(hooks):
    hooks.project.write("rules.toml", 'include = ["more.toml"]\n' + NO_RM)
    hooks.project.write("more.toml", at_most(5))
    assert [hooks.before("refund"), hooks.before("refund")] == ["none", "none"]
    hooks.project.write("more.toml", at_most(2))
    assert hooks.before("refund") == "deny"
    hooks.project.write("rules.toml", NO_RM)
    assert hooks.before("refund") == "none"


@pytest.mark.parametrize("broken", ["[[rules", rule("forbidz"), 'include = ["absent.toml"]', None])
def test_a_broken_rule_file_refuses_calls_and_loses_no_event(hooks, broken):
    path = hooks.project.write("rules.toml", ORDER)
    assert hooks.before("get") == "none"
    path.unlink() if broken is None else path.write_text(broken)
    assert hooks.after("get") == "message"
    assert hooks.before("ls") == "deny"
    assert "rules.toml" in hooks.printed
    assert [hooks.send("UserPromptSubmit", prompt="Go on."), hooks.stop()] == ["message", "message"]
    path.write_text(ORDER)
    assert hooks.before("refund") == "none"


def test_on_error_is_read_from_a_rule_file_that_has_a_mistake(hooks):
    hooks.project.write("rules.toml", "[guard]\non_error = 'allow'\n" + rule("forbidz"))
    assert hooks.before("ls") == "message"
    assert "forbidz" in hooks.printed


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")
def test_a_journal_that_cannot_grow_refuses_calls_and_loses_no_event(hooks):
    import resource

    hooks.project.write("rules.toml", ORDER + SAVES)
    assert hooks.before("get") == "none"
    whole = hooks.journal.read_bytes()
    limits = resource.prlimit(resident(), resource.RLIMIT_FSIZE)
    resource.prlimit(resident(), resource.RLIMIT_FSIZE, (len(whole) + 10, limits[1]))
    assert [hooks.after("get"), hooks.before("refund")] == ["message", "deny"]
    assert f"{hooks.journal} cannot be written" in hooks.printed
    assert [hooks.send("UserPromptSubmit", prompt="Go on."), hooks.stop()] == ["message", "message"]
    assert hooks.journal.read_bytes() == whole
    resource.prlimit(resident(), resource.RLIMIT_FSIZE, limits)
    assert hooks.before("refund") == "none"
    assert [len(hooks.records(kind)) for kind in ("tool_result", "user")] == [1, 1]


@pytest.mark.parametrize("other_sessions", [0, MOST_IN_MEMORY])
def test_a_full_disk_at_the_first_event(hooks, monkeypatch, other_sessions):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    hooks.project.write("rules.toml", rule("confirmed", "tool = 'refund'\nuser_match = 'Yes'"))
    sessions = Sessions("rules.toml")
    with monkeypatch.context() as patch:
        patch.setattr(FileJournal, "_write", full)
        told = answer(sessions, b"1\0\0" + payload("UserPromptSubmit", hooks.project.folder, prompt="Yes."))
        refused = answer(sessions, b"2\0\0" + hooks.attempt("refund"))
    assert [gist(told), gist(refused)] == ["message", "deny"]
    assert b"No space left" in refused
    for number in range(other_sessions):
        answer(sessions, b"0\0\0" + payload("UserPromptSubmit", hooks.project.folder, session_id=f"o{number}"))
    assert gist(answer(sessions, b"3\0\0" + hooks.attempt("refund"))) == "none"


@pytest.mark.parametrize("arguments", [["--nonsense"], ["rules.toml", "more"], ["absent.toml"]])
def test_a_wrong_command_refuses_a_call_but_never_a_stop(hooks, monkeypatch, arguments):
    monkeypatch.setenv(client.IDLE_VARIABLE, "0")
    stop = payload("Stop", hooks.project.folder, last_assistant_message="Done.")
    assert [hooks.reply_of(hooks.start(data, *arguments)) for data in (hooks.attempt("ls"), stop)] == [
        "deny",
        "message",
    ]


def test_input_that_cannot_be_read(hooks):
    hooks.project.write("rules.toml", NO_RM)
    call = hooks.attempt("ls")
    nameless = payload("PreToolUse", hooks.project.folder, tool_input={})
    assert [hooks.reply_of(hooks.start(data)) for data in (call[:-5], nameless)] == ["deny"] * 2
    assert [hooks.reply_of(hooks.start(data)) for data in (b"", b"[]", b"\xff\0")] == ["message"] * 3
    assert hooks.reply_of(hooks.start(b"\xef\xbb\xbf" + call + b"\r\n")) == "none"


def test_a_session_id_cannot_lead_out_of_the_folder(hooks):
    hooks.project.write("rules.toml", NO_RM)
    hooks.send("UserPromptSubmit", prompt="Go.", session_id="../../out")
    assert [path.parent for path in hooks.project.folder.rglob("*.jsonl")] == [hooks.journal.parent]


def test_a_packs_journal_stays_in_the_first_working_directory(hooks, monkeypatch):
    monkeypatch.setenv(client.IDLE_VARIABLE, "0")
    folders = [hooks.project.write(f"{name}/file", "").parent for name in ("first", "first/below", "elsewhere")]
    for folder in folders:
        hooks.reply_of(hooks.start(payload("UserPromptSubmit", folder, prompt="Go."), "tracecheck:secrets"))
    (journal,) = hooks.project.folder.rglob("*.jsonl")
    assert journal == folders[0] / ".tracecheck/sessions/s1.pack.secrets.jsonl"
    assert journal.read_text().count('"user"') == 3


def test_a_pack_and_a_file_of_the_same_name_both_judge_a_call(hooks, monkeypatch):
    monkeypatch.setenv(client.IDLE_VARIABLE, "0")
    hooks.project.write("safety.toml", NO_RM)
    call = hooks.attempt("rm")
    assert [hooks.reply_of(hooks.start(call, rules)) for rules in ("tracecheck:safety", "safety.toml")] == [
        "none",
        "deny",
    ]


@pytest.mark.parametrize("broken", ["[[rules", None])
@pytest.mark.parametrize("lenient", ["mode = 'log'", "on_error = 'allow'"])
def test_the_settings_outlive_a_file_that_cannot_be_read(hooks, lenient, broken):
    path = hooks.project.write("rules.toml", f"[guard]\n{lenient}\n{NO_RM}")
    assert hooks.before("ls") == "none"
    path.unlink() if broken is None else path.write_text(broken)
    kill_resident()
    assert hooks.before("ls") == "message"
    path.write_text(NO_RM)
    assert hooks.before("ls") == "none"
    path.write_text("[[rules")
    assert hooks.before("ls") == "deny"


def test_a_mistyped_path_makes_no_folder(hooks):
    assert hooks.reply_of(hooks.start(hooks.attempt("ls"), "absent/rules.toml")) == "deny"
    assert "the rule file is broken" in hooks.printed
    assert not (hooks.project.folder / "absent").exists()


def test_what_a_rules_code_prints_is_no_part_of_the_reply(hooks, monkeypatch):
    monkeypatch.setenv(client.IDLE_VARIABLE, "0")
    hooks.project.write("checks.py", "def loud(run):\n    print('hello')\n    yield 'no'\n")
    hooks.project.write("rules.toml", rule("custom", "call = 'checks.py:loud'"))
    stop = payload("Stop", hooks.project.folder, last_assistant_message="Done.")
    assert hooks.reply_of(hooks.start(stop, "rules.toml", "--allow-exec")) == "deny"
