"""Runs the agent command once a sample, and keeps each trace on disk."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from tracecheck._util.files import write_atomically
from tracecheck._util.process import run_child
from tracecheck._util.workers import Workers
from tracecheck.suites.suite import Item
from tracecheck.suites.tables import AgentTable

MAX_TRACE = 256 << 20


class Sample(NamedTuple):
    """`crash` says why there is no trace; `path` then holds what the agent wrote on standard error."""

    item: Item
    number: int
    path: Path
    crash: str | None = None


class Sampling(NamedTuple):
    samples: int
    folder: Path
    resume: bool
    jobs: int


def take_samples(
    agent: AgentTable, items: Sequence[Item], how: Sampling, progress: Callable[[int], None] | None
) -> list[Sample]:
    """Raises OSError if the folder cannot be written. A sample is on disk as soon as it has finished."""
    folders = [_prepare(agent, item, how) for item in items]
    workers = Workers(how.jobs)
    try:
        futures = [
            workers.submit(partial(_take, agent, item, number, folder))
            for number in range(1, how.samples + 1)
            for item, folder in zip(items, folders, strict=True)
        ]
        samples = []
        for future in futures:
            samples.append(future.result())
            if progress is not None:
                progress(1)
    except BaseException:
        workers.close(interrupted=True)
        raise
    workers.close()
    return samples


def _prepare(agent: AgentTable, item: Item, how: Sampling) -> Path:
    """The item's folder, holding only samples that may be reused: those of the same request and command."""
    digest = hashlib.sha256(json.dumps([agent.cmd, _request(item, 0)], sort_keys=True).encode()).hexdigest()
    folder = how.folder / _folder_name(item.id)
    stamp = folder / "request.sha256"
    if not (how.resume and stamp.is_file() and stamp.read_bytes() == digest.encode()):
        for stale in folder.glob("sample-[0-9]*.*"):
            stale.unlink()
        write_atomically(stamp, digest)
    return folder


def _folder_name(item_id: str) -> str:
    """The id, where every file system would keep it apart from other ids."""
    name = quote(item_id, safe="", errors="replace")
    if name == name.lower() and len(name) < 100 and not name.startswith("."):
        return name
    return f"{name.lstrip('.')[:60]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _request(item: Item, number: int) -> dict[str, object]:
    return {"id": item.id, "setup": item.setup, "before": item.before, "turn": item.turn, "sample": number}


def _take(agent: AgentTable, item: Item, number: int, folder: Path) -> Sample:
    trace, errors = folder / f"sample-{number}.jsonl", folder / f"sample-{number}.stderr"
    if trace.is_file():
        return Sample(item, number, trace)
    request = json.dumps(_request(item, number)).encode() + b"\n"
    timeout = agent.timeout_ms / 1000
    try:
        done = run_child(agent.cmd, stdin=request, timeout=timeout, max_output=MAX_TRACE)
    except OSError as error:
        return Sample(item, number, folder, f"the agent cannot start: {agent.cmd[0]}: {error.strerror or error}")
    if done.timed_out:
        crash = f"the agent timed out after {timeout:g} s"
    elif done.exit_code:
        crash = f"the agent crashed with exit code {done.exit_code}"
    elif done.overflowed:
        crash = f"the agent printed more than {MAX_TRACE >> 20} MiB"
    else:
        errors.unlink(missing_ok=True)
        write_atomically(trace, done.stdout)
        return Sample(item, number, trace)
    write_atomically(errors, done.stderr)
    write_atomically(trace.with_suffix(".partial"), done.stdout)
    return Sample(item, number, errors, crash)


def set_aside(sample: Sample) -> Path:
    """Rename a trace that cannot be read, so that a resumed run takes the sample again."""
    return sample.path.replace(sample.path.with_suffix(".partial"))
