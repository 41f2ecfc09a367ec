"""A thread pool that Ctrl-C can walk away from. The standard one is joined at exit, even if a call hangs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from tracecheck._util.process import end_all_children

T = TypeVar("T")


class Workers:
    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._stopped = False

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, job))
        if len(self._threads) < self._count:
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        return future

    def close(self, *, interrupted: bool = False) -> None:
        """Drop the jobs that have not started. If `interrupted`, also end the programs that the others run."""
        self._stopped = True
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads if interrupted else ():
            end_all_children()
            thread.join(0.02)  # it may have been just about to start one
        if interrupted:
            end_all_children()

    def _work(self) -> None:
        while (item := self._jobs.get()) is not None and not self._stopped:
            future, job = item
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
