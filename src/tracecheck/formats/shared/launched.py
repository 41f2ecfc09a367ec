"""Calls that outlive their first result, by the name under which the agent later reports on them."""

from typing import Any

from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder


class LaunchedCalls:
    def __init__(self, run: Recorder) -> None:
        self._run = run
        self._calls: dict[str, tuple[Call, str]] = {}
        self._names: dict[Any, str] = {}

    def name_of(self, call_id: Any) -> str | None:
        return self._names.get(call_id)

    def add(self, at: Origin, name: str, call_id: Any, output: str) -> None:
        """If the name is in use, the call that had it never gets an outcome."""
        if name in self._calls:
            self._take(name)
        if (call := self._run.launched(at, call_id, output)) is not None:
            self._calls[name] = (call, output)
            self._names[call.id] = name

    def end(self, at: Origin, name: str, ok: bool, last_output: str = "") -> bool:
        """False if no call waits under this name."""
        if name not in self._calls:
            return False
        call, first_output = self._take(name)
        output = last_output if last_output.startswith(first_output) else first_output + last_output
        self._run.result(at, call, output, ok)
        return True

    def _take(self, name: str) -> tuple[Call, str]:
        call, output = self._calls.pop(name)
        self._names.pop(call.id, None)
        return call, output
