"""The trajectories of SWE-agent and mini-swe-agent."""

from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader
from tracecheck.formats.common import dig, list_at, other_keys
from tracecheck.formats.swe_agent.mini import MiniRun
from tracecheck.formats.swe_agent.trajectory import read_trajectory
from tracecheck.trace.file import Trace


class SweAgentReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._bare: MiniRun | None = None  # a run whose messages are records of their own
        self._array = 0

    def read(self, line: int, pointer: str, record: Any) -> None:
        if type(record) is list:
            self._read_mini(line, pointer, record, MiniRun(self.trace.open_run(line, pointer)))
        elif record.get("attempts"):  # the top level only repeats the best one
            for index, attempt in enumerate(list_at(record, "attempts")):
                read_trajectory(self, line, f"{pointer}/attempts/{index}", attempt)
        elif "trajectory" in record:
            read_trajectory(self, line, pointer, record)
        elif "messages" in record:
            messages = list_at(record, "messages")
            self._read_mini(line, f"{pointer}/messages", messages, self._open_mini(line, pointer, record))
        else:
            if self._bare is None or self._array != self.trace.arrays:
                self.finish()
                self._bare, self._array = MiniRun(self.trace.open_run(line, pointer)), self.trace.arrays
            self._bare.message(line, pointer, record)

    def finish(self) -> None:
        bare, self._bare = self._bare, None
        if bare is not None:
            bare.close()

    def _open_mini(self, line: int, pointer: str, record: Any) -> MiniRun:
        meta, config = other_keys(record, ("messages",)), dig(record, "info", "config")
        if cwd := dig(config, "environment", "cwd"):
            meta.setdefault("cwd", cwd)
        if mode := dig(config, "agent", "mode"):
            meta.setdefault("auto", mode == "yolo")
        run = self.trace.open_run(line, pointer, record.get("instance_id"), meta)
        return MiniRun(run, dig(config, "model", "model_name"), dig(record, "info", "exit_status") or "")

    def _read_mini(self, line: int, pointer: str, messages: list[Any], mini: MiniRun) -> None:
        for index, message in enumerate(messages):
            at = f"{pointer}/{index}"
            try:
                mini.message(line, at, message)
            except SHAPE_ERRORS as error:
                self.reject(line, message, error, at)
        mini.close()
