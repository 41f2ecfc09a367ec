"""Where Claude Code works. Its shell keeps a `cd` between calls, and each line of a transcript has the folder."""

from typing import Any

from tracecheck.formats.claude.backlog import Backlog
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

# The key of each tool's result that says where the session goes on.
WORKTREE_TOOLS = {"EnterWorktree": "worktreePath", "ExitWorktree": "originalCwd"}


class Folders:
    def __init__(self, run: Recorder, backlog: Backlog) -> None:
        self.of_line: Any = None
        self.current: Any = None
        self._roots: set[str] = set()
        self._run = run
        self._events = backlog.events

    def move(self, at: Origin, path: Any, *, is_root: bool) -> None:
        if type(path) is not str or not path:
            return
        if self.current is None and type(first := self._run.meta.get("cwd")) is str:
            self.current = first
            self._roots.add(first)
        if path != self.current or (is_root and path not in self._roots):
            self.current = path
            if is_root:
                self._roots.add(path)
            self._events.append((self._run.working_folder, (at, path, is_root)))
