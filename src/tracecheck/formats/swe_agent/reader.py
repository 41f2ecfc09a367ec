"""Tells the two agents' records apart, and finds where their runs start."""

from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.shared.each import read_each
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.formats.swe_agent import keys
from tracecheck.formats.swe_agent.mini import MiniRun
from tracecheck.formats.swe_agent.trajectory import read_trajectory
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import list_at
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import sightings


class SweAgentReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._bare: MiniRun | None = None  # a run whose messages are records of their own
        self._array = 0

    def read(self, at: Origin, record: Any) -> None:
        if type(record) is list:
            self._read_mini(at, record, MiniRun(self.file.open_run(at)))
        elif record.get("attempts"):  # the top level only repeats the best one
            for index, attempt in enumerate(list_at(record, "attempts")):
                read_trajectory(self.file, at.inside(f"/attempts/{index}"), attempt)
            for key, value in other_keys(record, keys.ATTEMPTS).items():
                if sightings({key: value}, record["attempts"]):
                    self.file.unread(at, key, {key: value})
        elif "trajectory" in record:
            read_trajectory(self.file, at, record)
        elif "messages" in record:
            messages = list_at(record, "messages")
            self._read_mini(at.inside("/messages"), messages, self._open_mini(at, record))
        else:
            if self._bare is None or self._array != at.array:
                self.finish()
                self._bare, self._array = MiniRun(self.file.open_run(at)), at.array
            self._bare.message(at, record)

    def finish(self) -> None:
        bare, self._bare = self._bare, None
        if bare is not None:
            bare.close()

    def _open_mini(self, at: Origin, record: Any) -> MiniRun:
        meta, config = other_keys(record, ("messages",)), dig(record, "info", "config")
        if cwd := dig(config, "environment", "cwd"):
            meta.setdefault("cwd", cwd)
        if mode := dig(config, "agent", "mode"):
            meta.setdefault("auto", mode == "yolo")
        run = self.file.open_run(at, record.get("instance_id"), meta)
        account_quietly(run, at, record, keys.MINI_TRAJECTORY, is_whole_run=True)
        status, cost = dig(record, "info", "exit_status") or "", dig(record, "info", "model_stats", "instance_cost")
        return MiniRun(run, dig(config, "model", "model_name"), status, cost)

    def _read_mini(self, at: Origin, messages: list[Any], mini: MiniRun) -> None:
        read_each(self.file, at.each("", messages), mini.message)
        mini.close()
