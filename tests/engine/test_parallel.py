import json
import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from helpers import COMMAND, END, ROOT, call, jsonl, model, rule, user
from tracecheck.engine import check
from tracecheck.engine.parallel import processes
from tracecheck.engine.parallel import share as parallel
from tracecheck.inputs import limits, records
from tracecheck.inputs.sources import Source

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
RULES = (
    rule("forbids", "tool = 'wipe'")
    + rule("no_repeated_failure", "times = 2")
    + rule("requires", "tool = 'wipes'\nwhen = 'tool_calls_gt:2'\nseverity = 'warning'")
    + rule("max_steps", "tokens = 5\non_abstain = 'fail_open'")
)


def native_run(n):
    return [user(f"task {n}"), model(), *[call("wipe" if n % 3 else "ls", ok=None, output="Error")] * (n % 4), END]


def chat_run(n):
    request = {"id": "c", "function": {"name": "wipe" if n % 3 else "ls", "arguments": "{}"}}
    turn = [{"role": "assistant", "tool_calls": [request]}, {"role": "tool", "tool_call_id": "c", "content": "Error"}]
    messages = [{"role": "user", "content": f"go {n}"}, *turn * (n % 4 + 1)]
    return [{"messages": messages, **({"id": n} if n % 5 == 0 else {})}]


def runs(shape, count=60):
    return jsonl(record for n in range(count) for record in shape(n))


@pytest.fixture
def units(monkeypatch):
    """The units that were handed out, with files cut into small slices."""
    seen = []
    submit = processes.Processes.submit
    monkeypatch.setattr(parallel, "SMALLEST_UNIT", 1)
    monkeypatch.setattr(processes.Processes, "submit", lambda pool, unit: seen.append(unit) or submit(pool, unit))
    return seen


def same_report(project, *arguments, stdin=None):
    project.write("rules.toml", RULES)
    extra = ["--report", "junit=out.xml", "--report", "sarif=out.sarif", "--format", "json"]
    outputs = []
    for jobs in ("1", "2"):
        done = project.cli("run", "rules.toml", *arguments, *extra, "--jobs", jobs, stdin=stdin)
        outputs.append([done.stdout, *(path.read_text() for path in sorted(project.folder.glob("out.*")))])
    assert outputs[0] == outputs[1]
    return json.loads(outputs[0][0])


@pytest.mark.parametrize("shape", [native_run, chat_run])
@pytest.mark.parametrize("cap", ["10000", "7"])
def test_one_file_in_slices(project, units, shape, cap):
    text = "\ufeff" + runs(shape) + '\n{"torn": "li\n' + runs(shape).rstrip()
    report = same_report(project, project.write("t.jsonl", text), "--max-findings", cap)
    assert (report["summary"]["runs"], len(report["errors"])) == (120, 1)
    assert len(units) > 8
    assert all(unit.slice for unit in units)


@pytest.mark.parametrize(
    "text",
    [
        jsonl([call("wipe", run="long")]) + runs(native_run) + jsonl([call("wipe", run="long")]),
        runs(chat_run) + json.dumps(chat_run(1)[0], indent=1) + "\n" + runs(chat_run),
    ],
    ids=["a run spans the cuts", "a record spans lines"],
)
def test_a_file_whose_slices_do_not_stand_alone_is_read_whole(project, units, text):
    assert same_report(project, project.write("t.jsonl", text))["errors"] == []
    assert units[0].slice
    assert not units[-1].slice


def test_many_files_of_every_format_and_standard_input(project, units):
    project.write("t/README.md", "hi")
    project.write("t/config.json", "{}")
    project.write("t/empty.jsonl", "")
    project.write("t/large.jsonl", runs(chat_run, 600))
    report = same_report(project, "t", "-", ROOT / "tests/formats/samples", stdin=runs(native_run))
    assert [error["file"] for error in report["errors"]] == ["t/empty.jsonl"]
    assert any(len(unit.sources) > 1 for unit in units)


def test_a_baseline_is_the_same_in_a_pool(project, units):
    project.write("t/a.jsonl", runs(native_run))
    project.write("t/b.jsonl", runs(chat_run))
    known = same_report(project, "t", "--write-baseline", "base.json")["summary"]["known_findings"]
    project.write("t/a.jsonl", runs(native_run, 62))
    summary = same_report(project, "t", "--baseline", "base.json")["summary"]
    assert (summary["known_findings"], summary["failed_runs"]) == (known, 1)


def test_jobs_picks_itself():
    assert check._jobs(None, [Source("t.jsonl", 1 << 20)]) == 1
    assert check._jobs(None, [Source("t.jsonl", 1 << 30)]) > 1 or os.cpu_count() == 1


def custom(project, body):
    project.write("checks.py", f"import os, time\ndef check(run): {body}")
    project.write("rules.toml", rule("custom", "call = 'checks.py:check'"))
    project.write("t.jsonl", [call("t")])
    return ["run", "rules.toml", "t.jsonl", "--allow-exec", "--jobs", "2"]


def test_a_worker_that_dies_is_exit_2(project):
    report = project.json(*custom(project, "os._exit(0)"))
    assert (report["exit"], report["errors"][0]["file"]) == (2, "t.jsonl")
    assert "worker process died" in report["errors"][0]["message"]


def test_nothing_is_left_running_after_an_interrupt(project):
    child = subprocess.Popen([*COMMAND, *custom(project, "open('busy', 'w'); time.sleep(60)")], start_new_session=True)
    try:
        while child.poll() is None and not (project.folder / "busy").exists():
            time.sleep(0.02)
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 130
        with pytest.raises(ProcessLookupError):
            os.killpg(child.pid, 0)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def when_cut(monkeypatch, action):
    cut = parallel.cut
    monkeypatch.setattr(parallel, "cut", lambda *arguments: (cut(*arguments), action())[0])


@pytest.mark.parametrize("change", ["replaced", "cut short", "removed"])
def test_a_file_that_is_gone_after_it_was_cut_is_exit_2(project, units, monkeypatch, change):
    clean = jsonl([call("look"), END])
    trace = project.write("t.jsonl", clean * 200 + jsonl([call("wipe"), END]))
    changes = {
        "replaced": lambda: project.write("new", clean * 201).replace(trace),
        "cut short": lambda: os.truncate(trace, len(clean) * 100),
        "removed": trace.unlink,
    }
    when_cut(monkeypatch, changes[change])
    report = project.json("run", project.write("rules.toml", RULES), "t.jsonl", "--jobs", "2")
    assert report["exit"] == 2
    assert "replaced, cut short or rewritten" in report["errors"][0]["message"]


@pytest.mark.parametrize("grows", [False, True])
def test_a_file_that_is_written_to_between_slices_is_read_again_whole(project, units, monkeypatch, grows):
    clean, bad = jsonl([call("look"), END]), jsonl([call("wipe"), END])
    trace = project.write("t.jsonl", clean * 200)
    add = parallel._Merger.add

    def add_then_write(merger, unit, wait):
        add(merger, unit, wait)
        if unit.slice and unit.slice.start == 0:
            with trace.open("a" if grows else "r+") as stream:
                stream.write(bad)

    monkeypatch.setattr(parallel._Merger, "add", add_then_write)
    report = project.json("run", project.write("rules.toml", rule("forbids", "tool = 'wipe'")), trace, "--jobs", "2")
    assert (report["errors"], report["summary"]["runs"]) == ([], 200 + grows)
    assert [finding["line"] for finding in report["findings"]] == [401 if grows else 1]


def test_too_many_errors_stop_a_pool_where_they_stop_one_process(project, units, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNREADABLE", 50)
    monkeypatch.setattr(records, "LINES_BLOCK", 512)
    report = same_report(project, project.write("t.jsonl", (runs(native_run, 1) + "torn\n" + jsonl([END])) * 100))
    assert "more than 50 records could not be read" in report["errors"][-2]["message"]
