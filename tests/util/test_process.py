import os
import select
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tracecheck._util.process import Finished, end_all_children, run_child

LARGE = b"0123456789" * 300_000


def sh(script, stdin=b"", timeout=60, max_output=100, **keys):
    return run_child(["sh", "-c", script], stdin=stdin, timeout=timeout, max_output=max_output, **keys)


@pytest.fixture
def lifeline(project):
    """A named pipe that the children hold open. Reading gives what they wrote, and b"" once all of them are gone."""
    os.mkfifo("lifeline")
    pipe = os.open("lifeline", os.O_RDONLY | os.O_NONBLOCK)
    yield lambda: os.read(pipe, 100) if select.select([pipe], [], [], 30)[0] else None
    os.close(pipe)


def test_exit_code_streams_and_environment():
    done = sh('cat; echo "$WORD" >&2; exit 3', b"in", env={**os.environ, "WORD": "err"})
    assert done == Finished(3, b"in", b"err\n", timed_out=False, overflowed=False)


def test_arguments_reach_no_shell():
    assert run_child(["echo", "$HOME; *"], stdin=b"", timeout=60, max_output=100).stdout == b"$HOME; *\n"


@pytest.mark.parametrize("argv", [["./no-such-program"], [], ["echo", "\0"]])
def test_a_program_that_cannot_start(argv):
    with pytest.raises(OSError, match=r"No such file|empty|null byte"):
        run_child(argv, stdin=b"", timeout=60, max_output=1)


def test_large_input_and_output_do_not_wait_on_each_other():
    assert sh("cat", LARGE, max_output=len(LARGE)) == Finished(0, LARGE, b"", False, False)


def test_output_is_capped_and_the_child_still_finishes():
    assert sh("cat", LARGE, max_output=4) == Finished(0, b"0123", b"", False, True)
    assert sh("cat >&2", b"01234", max_output=4) == Finished(0, b"", b"0123", False, True)
    assert sh("cat", LARGE, max_output=0) == Finished(0, b"", b"", False, False)


def test_a_child_may_leave_its_input_unread():
    assert sh("echo hi", LARGE) == Finished(0, b"hi\n", b"", False, False)


@pytest.mark.parametrize("script", ["sleep 100", "sleep 100 &", "exec <&- >&- 2>&-; sleep 100", "yes"])
def test_the_timeout_covers_the_whole_exchange(script):
    assert sh(script, LARGE, timeout=0.2).timed_out


def test_the_group_is_ended_after_a_success(lifeline):
    assert sh("exec 3>lifeline; sleep 100 >&- 2>&- &") == Finished(0, b"", b"", False, False)
    assert lifeline() == b""


def test_the_group_is_ended_on_keyboard_interrupt(lifeline):
    script = (
        "import signal; from tracecheck._util.process import run_child\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "command = 'exec 3>lifeline; sleep 100 & cat; kill -INT $PPID; wait'\n"
        "run_child(['sh', '-c', command], stdin=b'', timeout=99, max_output=1)"
    )
    done = run_child([sys.executable, "-c", script], stdin=b"", timeout=60, max_output=10_000)
    assert done.stderr.endswith(b"KeyboardInterrupt\n")
    assert lifeline() == b""


def test_the_main_thread_ends_the_children_of_others(lifeline):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sh, "exec 3>lifeline; sleep 100 & echo up >&3; wait")
        echoes = pool.map(lambda number: sh("cat", b"%d" % number).stdout, range(4))
        assert (list(echoes), lifeline()) == ([b"0", b"1", b"2", b"3"], b"up\n")
        end_all_children()
    assert waiting.result() == Finished(-signal.SIGKILL, b"", b"", False, False)
    assert lifeline() == b""
