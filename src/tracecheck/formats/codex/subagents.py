"""The threads that a rollout spawned, and their own rollouts."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from tracecheck._util.values import decoded, dig, first
from tracecheck.formats.files.neighbours import files_in, first_record, plain_name
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.subagents import Subagent

_IS_A_DAY = re.compile(r".*[/\\]\d{4}[/\\]\d\d[/\\]\d\d").fullmatch
_MESSAGE_TOOLS = frozenset({"send_input", "followup_task"})


def parent_of(header: Any) -> Any:
    """The thread that spawned this one, if any."""
    spawned_by = dig(header, "source", "subagent", "thread_spawn", "parent_thread_id")
    return spawned_by or (header.get("parent_thread_id") if dig(header, "thread_source") == "subagent" else None)


def role_of(header: Any) -> str:
    """Its type, as Codex's hooks name it. Its nickname is random, and the model makes up the name of its task."""
    source = dig(header, "source", "subagent")
    spawn = dig(source, "thread_spawn")
    role = first(header, "agent_role", "agent_type") or dig(spawn, "agent_role") or dig(spawn, "agent_type")
    name = role or ("default" if spawn else dig(source, "other") or source)
    return name if type(name) is str else UNNAMED_AGENT


class Threads:
    """Versions differ in what names a spawned thread: the call's result, an event, or only the thread's own header."""

    def __init__(self, run: Recorder, thread_id: Any) -> None:
        # A thread's file may open with a replay of these.
        self._turn_ids: set[str] = set()
        self._run = run
        self._id = thread_id
        self._spawning: set[Any] = set()
        # The ids, paths and task names of the threads whose files were found.
        self._found: set[str] = set()

    def note_turn(self, holder: dict[str, Any]) -> None:
        if type(turn_id := holder.get("turn_id")) is str:
            self._turn_ids.add(turn_id)

    def call(self, at: Origin, tool: str, args: Any, call_id: Any) -> None:
        if tool == "spawn_agent" and self._run.file.path is not None:
            self._spawning.add(call_id)
        elif tool in _MESSAGE_TOOLS and self._run.file.started_by is not None:
            return  # whoever spawned that thread accounts for it
        elif not self._include(at, first(args, "target", "id") if type(args := decoded(args)) is dict else None):
            self._run.lacks_subagent()

    def activity(self, at: Origin, event: dict[str, Any]) -> None:
        call_id, thread = first(event, "event_id", "call_id", "id"), event.get("agent_thread_id")
        if self._include(at, thread):
            self._spawning.discard(call_id)
        elif self._run.file.started_by is None or event.get("kind") == "started" or thread is None:
            self._run.lacks_subagent()

    def result(self, at: Origin, call_id: Any, output: Any) -> None:
        if call_id in self._spawning:
            self._spawning.remove(call_id)
            answer = decoded(output)
            if not (self._include(at, dig(answer, "agent_id")) or self._include_task(at, dig(answer, "task_name"))):
                self._run.lacks_subagent()

    def close(self) -> None:
        if self._spawning:
            self._run.lacks_subagent()

    def _include(self, at: Origin, thread: Any) -> bool:
        if type(thread) is str and thread not in self._found and plain_name(thread):
            for path, header in self._children(at, f"{thread}.jsonl"):
                if header.get("id") == thread:
                    self._take_in(at, path, header)
                    break
        return type(thread) is str and thread in self._found

    def _include_task(self, at: Origin, task: Any) -> bool:
        for path, header in self._children(at, ".jsonl") if type(task) is str else ():
            if _task_of(header) == task and str(header.get("id")) not in self._found:
                self._take_in(at, path, header)
                return True
        return False

    def _take_in(self, at: Origin, path: str, header: dict[str, Any]) -> None:
        task = _task_of(header)
        self._found.update((str(header.get("id")), *((task, task.rpartition("/")[2]) if task else ())))
        self._run.subagent(Subagent(at, path, role_of(header), history=self._turn_ids))

    def _children(self, at: Origin, ending: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for folder in self._folders(at):
            for path in files_in(folder, end=ending):
                header = first_record(path).get("payload")
                if type(header) is dict and self._id is not None and parent_of(header) == self._id:
                    yield path, header

    def _folders(self, at: Origin) -> Iterator[str]:
        """A rollout is filed under the local date of its start, and the times in it are UTC."""
        if self._run.file.path is None:
            return
        yield (own := os.path.dirname(self._run.file.path))
        if _IS_A_DAY(whole := os.path.abspath(own)) and (time := at.seconds) is not None and 1e6 < time < 1e10:
            sessions = whole[: -len("0000/00/00")]
            for days in (0, 1, -1):
                day = datetime.fromtimestamp(time, UTC) + timedelta(days)
                if (folder := os.path.join(sessions, f"{day:%Y}", f"{day:%m}", f"{day:%d}")) != whole:
                    yield folder


class Replay:
    """The lines of a subagent's rollout that repeat its parent's history."""

    def __init__(self, header: dict[str, Any], parents_turns: set[str]) -> None:
        start = header.get("subagent_history_start_ordinal")
        self._start = start if type(start) is int else None
        self._parents_turns = parents_turns
        self._is_fork = bool(header.get("forked_from_id"))
        self.can_be_told = self._start is not None or bool(parents_turns)

    def goes_on(self, record: dict[str, Any]) -> bool:
        """For each record after the header, until the answer is no."""
        if self._start is not None and type(record.get("ordinal")) is int:
            return bool(record["ordinal"] < self._start)
        self._is_fork |= record.get("type") == "session_meta"
        turn = dig(record, "payload", "turn_id")
        return self._is_fork and bool(self._parents_turns) and (type(turn) is not str or turn in self._parents_turns)


def _task_of(header: dict[str, Any]) -> str | None:
    task = header.get("agent_path") or dig(header, "source", "subagent", "thread_spawn", "agent_path")
    return task if type(task) is str else None
