import gzip
import json
import logging
import pickle
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import fsspec
import pytest
from distributed import Client
from fsspec.implementations.memory import MemoryFile

from helpers import ROOT, call, jsonl, rule
from tracecheck.engine import check
from tracecheck.engine.parallel import cluster
from tracecheck.engine.parallel import share as parallel
from tracecheck.engine.parallel.units import check_unit
from tracecheck.inputs.remote import describe, shown
from tracecheck.rules.kinds import KINDS, rule_class

RULES = rule("forbids", "tool = 'wipe'") + rule("no_repeated_failure", "times = 2")
SAMPLES = ROOT / "tests/formats/samples"


def chats(count):
    def chat(n):
        request = {"id": "c", "function": {"name": "wipe" if n % 3 else "ls", "arguments": "{}"}}
        answer = {"role": "tool", "tool_call_id": "c", "content": "Error"}
        turn = [{"role": "assistant", "tool_calls": [request]}, answer]
        return [{"role": "user", "content": f"go {n}"}, *turn * (n % 4 + 1)]

    return jsonl({"messages": chat(n)} for n in range(count))


def report(project, *arguments):
    done = project.cli("run", "rules.toml", *arguments, "--format", "json")
    return done.exit_code, done.stdout


def errors(project, *arguments):
    project.write("rules.toml", RULES)
    found = project.json("run", "rules.toml", *arguments)
    assert found["exit"] == 2
    return [error["message"] for error in found["errors"]]


class Dask:
    """A scheduler and its workers, in a working directory of their own."""

    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        options = ["--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
        self.scheduler = self._start("scheduler", *options)
        client = stack.enter_context(Client(scheduler_file=self._written(), set_as_default=False))
        self.client, self.address, self.workers = client, client.scheduler.address, []

    def with_workers(self, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            options = ["--no-nanny", "--nthreads", "2", "--dashboard-address", "127.0.0.1:0", "--local-directory", "."]
            self.workers.append(self._start("worker", self.address, *options))
        self.client.wait_for_workers(count, timeout=60)
        return self

    def _start(self, role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        process = subprocess.Popen([*command, *options], cwd=self._folder, stderr=subprocess.DEVNULL)
        self._stack.callback(end, process)
        return process

    def _written(self):
        path = self._folder / "scheduler.json"
        while not path.exists():
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        return str(path)


def end(process):
    process.kill()
    process.wait()


@contextmanager
def started(folder):
    with ExitStack() as stack:
        yield Dask(stack, folder)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with started(tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture
def large(project, monkeypatch):
    monkeypatch.setattr(parallel, "SMALLEST_UNIT", 1)
    project.write("rules.toml", RULES)
    return project.write("large.jsonl", chats(400)).name


def at_unit(monkeypatch, number, action):
    """Act once this many units were handed out. The list that is returned holds them all."""
    units, submit = [], cluster.Cluster.submit

    def counting(pool, unit):
        wait = submit(pool, unit)
        units.append(unit)
        if len(units) == number:
            action()
        return wait

    monkeypatch.setattr(cluster.Cluster, "submit", counting)
    return units


def test_many_files_and_a_url(project, dask, large):
    project.write("mine.py", "def check(run):\n    return 'seen'\n")
    project.write("rules.toml", RULES + rule("custom", "call = 'mine.py:check'"))
    arguments = [SAMPLES, large, project.write("far/t.jsonl", chats(9)).parent.as_uri(), "--allow-exec"]
    alone = report(project, *arguments)
    assert alone[0] == 1
    assert report(project, *arguments, "--cluster", dask.with_workers(2).address) == alone


def test_an_html_report(project, dask, large):
    project.write("rules.toml", RULES)
    arguments = ["run", "rules.toml", SAMPLES, large, "--format", "html"]
    alone = project.cli(*arguments).stdout
    assert "Runs with findings" in alone
    assert project.cli(*arguments, "--cluster", dask.with_workers(2).address).stdout == alone


@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_one_large_file(project, dask, large, monkeypatch, lose_a_worker):
    dask.with_workers(2)
    units = at_unit(monkeypatch, 11, lambda: lose_a_worker and end(dask.workers[0]))
    alone = report(project, large)
    assert json.loads(alone[1])["summary"]["runs"] == 400
    assert report(project, large, "--cluster", dask.address) == alone
    assert len(units) > 11
    assert all(unit.slice for unit in units)


def test_a_worker_of_another_version(project, dask, large, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "0.0.0")
    (message,) = errors(project, large, "--cluster", dask.with_workers(1).address)
    assert "but this is tracecheck 0.0.0 on Python" in message


def test_no_worker_is_left(project, dask, large, monkeypatch):
    dask.with_workers(1)
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.1)

    def end_all():
        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
        for worker in dask.workers:
            end(worker)

    at_unit(monkeypatch, 1, end_all)
    (message,) = errors(project, large, "--cluster", dask.address)
    assert "had no worker for 1 seconds; this file and" in message


def test_the_scheduler_is_lost(project, large, monkeypatch, tmp_path_factory):
    with started(tmp_path_factory.mktemp("doomed")) as doomed:
        doomed.with_workers(1).client.close()
        at_unit(monkeypatch, 2, lambda: end(doomed.scheduler))
        (message,) = errors(project, ".", "--cluster", doomed.address)
    assert "were not checked" in message
    assert not logging.getLogger("distributed.client").isEnabledFor(logging.CRITICAL)


def test_a_file_that_is_replaced(project, dask, large, monkeypatch):
    other = project.write("other", chats(400).replace("wipe", "wish"))
    at_unit(monkeypatch, 2, lambda: other.replace(large))
    (message,) = errors(project, large, "--cluster", dask.with_workers(1).address)
    assert "replaced, cut short or rewritten" in message


def test_a_closed_port(project, large, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        (message,) = errors(project, large, "--cluster", address)
    assert message.startswith(f"cannot reach the scheduler at {address}: ")


def test_the_extra_is_missing(project, large, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    assert errors(project, large, "memory://t", "--cluster", "unused") == [
        "a URL needs fsspec: run `pip install '.[cluster]'` in a clone of tracecheck",
        "--cluster needs Dask: run `pip install '.[cluster]'` in a clone of tracecheck",
    ]


class Repacking:
    """A pool that checks here, with a job that went through the cluster's pickling."""

    workers = 1

    def __init__(self, job, jobs):
        self._job = pickle.loads(cluster.pack(job))

    def submit(self, unit):
        return lambda: check_unit(self._job, unit)

    def close(self):
        pass


def survives_packing(project, monkeypatch, rules, *traces):
    project.write("rules.toml", rules)
    monkeypatch.setattr(check, "_pool", Repacking)
    alone = report(project, *traces, "--allow-exec")
    assert alone[0] == 1, alone
    assert report(project, *traces, "--allow-exec", "--cluster", "unused") == alone


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rule_can_be_sent(project, monkeypatch, kind):
    example = rule_class(kind).example
    for name, text in {**example.files, "bad.jsonl": example.failing, "good.jsonl": example.passing}.items():
        project.write(name, text)
    rules = f"{example.preamble}\n{rule(kind, example.rule)}"
    survives_packing(project, monkeypatch, rules, "bad.jsonl", "good.jsonl", SAMPLES)


def test_packs_and_conditions_can_be_sent(project, monkeypatch):
    rules = "include = ['tracecheck:coding-agent', 'tracecheck:secrets']\n[input]\nfailure_match = '^oops'\n"
    rules += rule("requires", "tool = 'x'\nwhen = 'tool_calls_gt:1'")
    trace = [call("Bash", {"command": "git push --force"}), call("Read", {"file_path": ".env"}, ok=None, output="oops")]
    survives_packing(project, monkeypatch, rules, project.write("t.jsonl", trace), SAMPLES)


def test_an_input_map_can_be_sent(project, monkeypatch):
    rules = RULES + "[input.map.call]\nwhere = { kind = 'act' }\ntool = 'name'\nok = { code = { lt = 1 } }\n"
    trace = [{"kind": "act", "name": "wipe", "code": 1}] * 2 + [{"kind": "act", "name": "ls"}]
    survives_packing(project, monkeypatch, rules, project.write("t.jsonl", trace))


@pytest.fixture(params=["memory", "file"])
def store(request, project):
    url = f"{request.param}://{project.folder}/store"
    system, root = fsspec.url_to_fs(url)
    trace = jsonl([call("wipe")]).encode()
    files = {"b.jsonl": trace, "a/c.jsonl.gz": gzip.compress(trace), ".git/d.jsonl": trace, "docs/notes.md": b"hi"}
    for name, content in files.items():
        system.makedirs(f"{root}/{name}".rpartition("/")[0], exist_ok=True)
        system.pipe_file(f"{root}/{name}", content)
    project.write("rules.toml", RULES)
    yield url
    system.rm(root, recursive=True)


@pytest.mark.parametrize(
    ("argument", "files"),
    [
        ("", ["/b.jsonl", "/a/c.jsonl.gz"]),
        ("/", ["/b.jsonl", "/a/c.jsonl.gz"]),
        ("/b.jsonl", ["/b.jsonl"]),
        ("/?.jsonl", ["/b.jsonl"]),
        ("/**/*.gz", ["/a/c.jsonl.gz"]),
        ("/[ab]*", ["/a/c.jsonl.gz", "/b.jsonl"]),
    ],
)
def test_a_url_is_a_file_a_folder_or_a_pattern(project, store, argument, files):
    found = project.json("run", "rules.toml", store + argument)
    assert found["errors"] == []
    assert sorted(finding["file"] for finding in found["findings"]) == sorted(store + file for file in files)


def test_a_url_that_leads_to_no_trace(project, store):
    assert errors(project, f"{store}/docs", f"{store}/no.jsonl", f"{store}/*.traj", "nonesuch://x") == [
        "this folder holds no trace",
        "no such file or folder",
        "no file matches this pattern",
        "Protocol not known: nonesuch",
    ]


@pytest.mark.parametrize("store", ["memory"], indirect=True)
def test_a_failure_while_reading(project, store, monkeypatch):
    def read(self, size):
        raise RuntimeError("throttled")

    monkeypatch.setattr(MemoryFile, "read", read)
    assert errors(project, f"{store}/b.jsonl") == ["cannot read this file: throttled"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("sftp://me:hun@ter2@host:22/a@b.jsonl", "sftp://***@host:22/a@b.jsonl"),
        ("ftp://me:hun/ter2@host/t.jsonl", "ftp://***@host/t.jsonl"),
        ("https://token@host/t.jsonl?signature", "https://***@host/t.jsonl"),
        ("s3://bucket/t.jsonl?versionId=1234", "s3://bucket/t.jsonl"),
        ("abfs://container@account/run-?.jsonl", "abfs://container@account/run-?.jsonl"),
        ("hdfs://host:8020/a@b.jsonl", "hdfs://host:8020/a@b.jsonl"),
    ],
)
def test_credentials_are_hidden(url, expected):
    assert shown(url) == expected
    assert describe(ValueError(f"refused {url}"), url) == f"refused {expected}"
