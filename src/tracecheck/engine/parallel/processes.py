"""A pool of forked processes. They inherit the compiled rules, so nothing is loaded twice."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from tracecheck.engine.engine import PartialCheck
from tracecheck.engine.parallel.units import Job, PoolError, Unit, check_unit

_CANNOT_START = "cannot start worker processes ({}); use --jobs 1"
_DIED = "a worker process died, perhaps for lack of memory"
_inherited: list[Job] = []


class Processes:
    def __init__(self, workers: int, job: Job) -> None:
        self.workers = workers
        self._others = set(multiprocessing.active_children())
        try:
            self._executor = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (job,))
        except (OSError, NotImplementedError) as error:
            raise PoolError(_CANNOT_START.format(error)) from None

    def submit(self, unit: Unit) -> Callable[[], PartialCheck]:
        try:
            future = self._executor.submit(_check, unit)
        except BrokenExecutor:
            raise PoolError(_DIED) from None
        except (OSError, RuntimeError) as error:  # the latter if there is no memory for a thread
            raise PoolError(_CANNOT_START.format(error)) from None

        def wait() -> PartialCheck:
            try:
                return future.result()
            except BrokenExecutor:
                raise PoolError(_DIED) from None

        return wait

    def close(self) -> None:
        for worker in set(multiprocessing.active_children()) - self._others:
            worker.kill()
        self._executor.shutdown()


def _start(job: Job) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.SIG_DFL)
    _inherited.append(job)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        threading.Event().wait(0.5)
    os._exit(1)


def _check(unit: Unit) -> PartialCheck:
    return check_unit(_inherited[0], unit)
