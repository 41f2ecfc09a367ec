"""A pool on a Dask cluster. Jobs, units and parts travel as bytes, so the scheduler needs no tracecheck."""

import io
import logging
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from tracecheck._version import __version__
from tracecheck.engine.engine import PartialCheck
from tracecheck.engine.parallel.units import Job, PoolError, Unit, check_unit
from tracecheck.inputs.remote import describe, shown
from tracecheck.predicates.keys import Table

CONNECT_SECONDS = 5.0
# How long the cluster may be without a worker, or its scheduler silent.
PATIENCE_SECONDS = 60.0
POLL_SECONDS = 1.0

# A check swaps sys.stdout and the warning filters, which a worker's threads share. The GIL leaves them little to gain.
_one_at_a_time = threading.Lock()


class Cluster:
    def __init__(self, address: str, job: Job) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise PoolError("--cluster needs Dask: run `pip install '.[cluster]'` in a clone of tracecheck") from None
        _silence("distributed", "tornado", "asyncio")
        self._address = address
        self._submitted = 0
        connect: Any = Client
        with self._failing_as("cannot reach the scheduler"), warnings.catch_warnings(action="ignore"):
            self._client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False, name="tracecheck")
        try:
            with self._failing_as("cannot start the check on the cluster"):
                self._await_workers()
                self._refuse_unlike_workers()
                # A task, unlike scattered data, is made again if the worker that holds it is lost.
                self._job = self._client.submit(bytes, pack(job), pure=False)
        except BaseException:
            self.close()
            raise
        self.workers = len(self._addresses)

    def submit(self, unit: Unit) -> Callable[[], PartialCheck]:
        def tracecheck_unit(version: str, job: bytes, unit: bytes) -> bytes:  # nested, so that it is sent by value
            from tracecheck.engine.parallel.cluster import check_packed

            return check_packed(version, job, unit)

        # Without a hint, Dask would queue every unit on the one worker that holds the job.
        hint = {"workers": [self._addresses[self._submitted % len(self._addresses)]], "allow_other_workers": True}
        self._submitted += 1
        with self._failing_as("lost the scheduler"):
            future = self._client.submit(tracecheck_unit, _version(), self._job, pickle.dumps(unit), pure=False, **hint)
        return lambda: self._result(future)

    def close(self) -> None:
        """The scheduler cancels the work of a client that has left."""
        with suppress(Exception):
            self._client.close(timeout=CONNECT_SECONDS)

    def _result(self, future: Any) -> PartialCheck:
        with self._failing_as("work was lost on the cluster"):
            while True:
                try:
                    part: PartialCheck = pickle.loads(
                        future.result(PATIENCE_SECONDS if future.done() else POLL_SECONDS)
                    )
                    return part
                except TimeoutError:
                    if future.status == "error":
                        raise
                    self._await_workers()

    def _await_workers(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (addresses := self._client.nthreads(callback_timeout=PATIENCE_SECONDS)):
            if time.monotonic() > deadline:
                raise PoolError(f"the cluster at {shown(self._address)} had no worker for {PATIENCE_SECONDS:g} seconds")
            time.sleep(POLL_SECONDS)
        self._addresses: list[str] = sorted(addresses)

    def _refuse_unlike_workers(self) -> None:
        def version_there() -> str:  # nested, so that it runs where tracecheck is missing
            try:
                from tracecheck.engine.parallel.cluster import _version
            except ImportError:
                return "no tracecheck"
            return _version()

        versions = self._client.run(version_there, on_error="ignore", callback_timeout=PATIENCE_SECONDS)
        for worker, version in sorted(versions.items()):
            if version != _version():
                raise PoolError(f"the worker {worker} has {version}, but this is {_version()}")

    @contextmanager
    def _failing_as(self, what: str) -> Iterator[None]:
        from asyncio import CancelledError

        try:
            yield
        except PoolError:
            raise
        except (Exception, CancelledError) as error:
            raise PoolError(f"{what} at {shown(self._address)}: {describe(error, self._address)}") from None


def _silence(*packages: str) -> None:
    """They log tracebacks for what the report says in a line. Dask gives some inner loggers a level of their own."""
    for name in (*packages, *logging.root.manager.loggerDict):
        if name.partition(".")[0] in packages:
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def pack(job: Job) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, Table):
                return super().reducer_override(value)
            # What a rule has cached stays behind: it may not pickle, and is made again on first use.
            fields = {name: getattr(value, name) for name in type(value).model_fields}
            return object.__new__, (type(value),), {**value.__getstate__(), "__dict__": fields}

    packed = io.BytesIO()
    Pickler(packed).dump(job)
    return packed.getvalue()


def check_packed(version: str, job: bytes, unit: bytes) -> bytes:
    """Runs on a worker, which may have joined after the versions were compared."""
    if version != _version():
        raise PoolError(f"a worker has {_version()}, but this is {version}")
    with _one_at_a_time:
        return pickle.dumps(check_unit(_unpack(job), pickle.loads(unit)))


@lru_cache(maxsize=4)
def _unpack(packed: bytes) -> Job:
    job: Job = pickle.loads(packed)
    return job


def _version() -> str:
    """Pickled functions are bytecode, which differs between Python's minor versions."""
    return f"tracecheck {__version__} on Python {sys.version_info.major}.{sys.version_info.minor}"
