"""`tracecheck guard proxy` as a process: its pipes, its server and its end."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from guard.mcp_messages import NO_RM, TINY_SERVER, journals, line_of, outcomes, request, texts_of, tool_call
from helpers import COMMAND, rule
from tracecheck.guard.hooks.answering import answer
from tracecheck.guard.sessions import Sessions

TIMEOUT_S = 60
TINY = [sys.executable, TINY_SERVER, "received"]
# The same command, but it waits less for a peer that is stuck.
IMPATIENT = """
from tracecheck.cli.main import main
from tracecheck.guard.proxy import relay, server
relay.GRACE_S = relay.GRACE_TO_ANSWER_S = relay.PATIENCE_S = server._AFTER_SIGTERM_S = 0.3
main()
"""
MORE_THAN_A_PIPE = "x" * 300_000


def script(code):
    return [sys.executable, "-u", "-c", f"import os, signal, subprocess, sys, time\n{code}"]


@pytest.fixture
def start(project):
    """Starts a proxy. If a test hangs, the alarm fails it."""
    started = []

    def start(server, rules=NO_RM, *flags, impatient=False):
        project.write("rules.toml", rules)
        command = [sys.executable, "-c", IMPATIENT] if impatient else COMMAND
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = os.environ | {"HOME": str(project.folder)}
        arguments = ["guard", "proxy", "rules.toml", *flags, "--", *server]
        started.append(subprocess.Popen([*command, *arguments], env=environment, **pipes))
        return started[-1]

    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the proxy is stuck"))
    signal.alarm(TIMEOUT_S)
    yield start
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)
    for proxy in started:
        with suppress(BrokenPipeError), proxy:
            proxy.terminate()


def send(proxy, *messages):
    proxy.stdin.write(b"".join(map(line_of, messages)))
    proxy.stdin.flush()


def ask(proxy, message):
    send(proxy, message)
    return json.loads(proxy.stdout.readline())


def test_a_session_from_start_to_end(start, project):
    rules = NO_RM + rule("requires", "id = 'saves'\ntool = 'save'") + rule("order", "before = 'get'\nafter = 'refund'")
    proxy = start(TINY, rules, "--name", "shop")
    allowed = [b'{"id": 0,  "method": "initialize"}\r\n', line_of(tool_call(3, "get")), line_of(tool_call(4, "refund"))]
    assert ask(proxy, allowed[0])["id"] == 0
    assert "no-rm: forbidden call: mcp__shop__rm" in texts_of(ask(proxy, tool_call(1, "rm")))[0]
    assert ask(proxy, tool_call(2, "refund"))["result"]["isError"]
    assert texts_of(ask(proxy, allowed[1])) == ["get"]
    rest, log = proxy.communicate(allowed[2].rstrip())
    assert texts_of(json.loads(rest)) == ["refund"]
    assert proxy.returncode == 0
    assert (project.folder / "received").read_bytes() == b"".join(allowed).rstrip()
    assert [" ".join(line.split()) for line in log.decode().splitlines()[:3]] == [
        "tracecheck: enforcing 2 rules of rules.toml",
        "rule enforced why",
        "saves no the agent's stop is not seen here",
    ]


def test_a_line_may_be_large(start):
    text = "é\u2028 " * 1_000_000
    line = json.dumps(tool_call(1, "echo", _meta={"text": text}), ensure_ascii=False).encode() + b"\n"
    assert texts_of(ask(start(TINY), line)) == [text]


def test_a_client_may_write_all_before_it_reads_anything(start):
    """Replies, refusals and the log each fill their pipe."""
    proxy = start(TINY, rule("forbids", f"tool = 'rm'\nmessage = '{'No. ' * 500}'"))
    send(proxy, *(tool_call(n, "rm" if n % 2 else "echo", _meta={"text": "x" * 5000}) for n in range(200)))
    replies = [json.loads(proxy.stdout.readline()) for _ in range(200)]
    assert {reply["id"]: "isError" in reply["result"] for reply in replies} == {n: n % 2 == 1 for n in range(200)}
    proxy.stdin.close()
    assert proxy.wait() == 0


def test_a_server_that_does_not_read_holds_up_neither_refusals_nor_the_end(start, project):
    proxy = start(script("time.sleep(60)"), impatient=True)
    send(proxy, tool_call(1, "echo", {"text": MORE_THAN_A_PIPE}))
    assert ask(proxy, tool_call(2, "rm"))["id"] == 2
    assert b"so it is terminated" in proxy.communicate()[1]
    assert proxy.returncode == 128 + signal.SIGTERM
    assert outcomes(project.folder) == [(None, None)]


def test_a_client_that_does_not_read_does_not_hold_up_the_end(start):
    proxy = start(script("while True: print('x' * 9999)"), impatient=True)
    proxy.stdout.readline()
    proxy.stdin.close()
    assert proxy.wait() == 128 + signal.SIGTERM


def test_it_ends_when_the_client_has_closed_its_output(start):
    proxy = start(TINY)
    proxy.stdout.close()
    send(proxy, request(1, "ping"))
    assert proxy.wait() == 0
    assert b"Traceback" not in proxy.stderr.read()


@pytest.mark.parametrize(("ending", "exit_code"), [("sys.exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)])
def test_it_ends_with_the_server_after_its_last_words(start, project, ending, exit_code):
    proxy = start(script(f"input(); print('x' * 300_000, end=''); print('oh', file=sys.stderr); {ending}"))
    send(proxy, tool_call(1, "get"))
    assert proxy.stdout.read().decode() == MORE_THAN_A_PIPE
    assert proxy.wait() == exit_code
    assert b"oh" in proxy.stderr.read()
    assert outcomes(project.folder) == [(None, None)]


def test_it_ends_with_the_server_though_a_child_keeps_the_pipe(start):
    proxy = start(script("print(subprocess.Popen(['sleep', '99']).pid)"), impatient=True)
    child = int(proxy.stdout.readline())
    try:
        assert proxy.wait() == 0
    finally:
        os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize(("by_signal", "exit_code"), [(False, 128 + signal.SIGKILL), (True, 130)])
def test_a_stubborn_server_is_killed_with_its_children(start, by_signal, exit_code):
    stubborn = script(
        "signal.signal(15, signal.SIG_IGN); child = subprocess.Popen(['sleep', '99']); print(); child.wait()"
    )
    proxy = start(stubborn, impatient=True)
    proxy.stdout.readline()
    (proxy.terminate if by_signal else proxy.stdin.close)()
    assert b"Traceback" not in proxy.stderr.read()  # it returns once no process has that pipe
    assert proxy.wait() == exit_code


def test_a_server_that_cannot_start(start, project):
    proxy = start(["./absent"])
    assert proxy.communicate() == (b"", b"error: ./absent: the server cannot be started: No such file or directory\n")
    assert proxy.returncode == 2
    assert journals(project.folder) == []


@pytest.mark.parametrize(
    ("shell", "cause"),
    [
        ('"$@" --name "" -- cat', "--name is empty"),
        ('"$@" -- ""', "command is empty"),
        ('"$@" -- cat <&-', "standard input is closed"),
        ('mkdir gone; cd gone; rmdir ../gone; "$@" -- cat', "working directory cannot be used"),
    ],
)
def test_a_proxy_that_cannot_start(project, shell, cause):
    command = ["sh", "-c", shell, "sh", *COMMAND, "guard", "proxy", "tracecheck:secrets"]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=TIMEOUT_S)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_rules_own_code_needs_leave_and_cannot_touch_the_messages(start, project):
    project.write("checks.py", "import os\nos.system('echo stray; cat')\ndef fine(call):\n    os.write(1, b'noise')\n")
    rules = rule("code", "tool = '*'\nfield = 'code'\nchecks = ['checks.py:fine']")
    assert "--allow-exec" in texts_of(ask(start(TINY, rules), tool_call(1, "get", {"code": "f()"})))[0]
    replies, log = start(TINY, rules, "--allow-exec").communicate(line_of(tool_call(1, "get", {"code": "f()"})))
    assert texts_of(json.loads(replies)) == ["get"]
    assert b"stray" in log
    assert b"noise" in log


def test_codex_hooks_and_the_proxy_do_not_count_a_call_twice(start, project):
    proxy = start(TINY, rule("count", "tool = 'mcp__shop__refund'\nmax = 1"), "--name", "shop")
    payload = {"session_id": "s", "turn_id": "t", "cwd": str(project.folder), "hook_event_name": "PreToolUse"}
    payload |= {"tool_name": "mcp__shop__refund", "tool_input": {}, "tool_use_id": "c", "transcript_path": None}
    assert answer(Sessions("rules.toml"), b"1\0.\0" + line_of(payload)) == b""
    ids = {"sessionId": "s", "threadId": "s", "callId": "c"}
    assert texts_of(ask(proxy, tool_call(1, "refund", _meta=ids))) == ["refund"]
    assert [path.name for path in journals(project.folder)] == ["proxy-s.rules.jsonl", "s.rules.jsonl"]
