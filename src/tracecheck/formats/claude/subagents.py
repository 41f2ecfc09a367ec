"""The subagents that a run started: their names, and whether their steps are in its file, in their own, or absent."""

import re
from typing import Any

from msgspec import Struct

from tracecheck._util.values import dig
from tracecheck.formats.claude.backlog import Backlog, KnownResponses
from tracecheck.formats.claude.files import SubagentFiles, noted_type
from tracecheck.formats.files.neighbours import stem_of
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.messages.parts import Request
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.subagents import Subagent

SPAWN_TOOLS = frozenset({"Task", "Agent", "Workflow"})
_REFUSED = re.compile(
    r"(?i)tool_use_error|InputValidationError|want to proceed|not found|permission|denied|blocked"
).search
_AGENT_IDS = re.compile(r"^agentId: ([\w-]+)", re.MULTILINE).findall


def type_asked_for(tool: Any, args: Any) -> str | None:
    name = dig(args, "subagent_type")
    return name if type(name) is str and name else None if tool == "Workflow" else "general-purpose"


class _Spawn(Struct):
    at: Origin
    prompt: Any
    # How many responses had named no call as it started.
    loose_before: int
    agent_id: Any = None


class Subagents:
    """A subagent's lines name the call that started it, or its own id, or in old versions nothing."""

    def __init__(self, run: Recorder, backlog: Backlog, responses: KnownResponses) -> None:
        # Set by a reader whose file may have those of its subagents beside it.
        self.files: SubagentFiles | None = None
        self._run = run
        self._events = backlog.events
        self._responses = responses
        self._waiting: dict[Any, _Spawn] = {}
        # These three go by the ids of calls and of agents alike.
        self._names: dict[Any, str | None] = {}
        self._seen: set[Any] = set()
        self._in_own_file: dict[Any, str] = {}
        self._loose = 0

    def start(self, at: Origin, request: Request) -> None:
        self._waiting[request.id] = _Spawn(at.without_line_text(), dig(request.args, "prompt"), self._loose)
        self._names[request.id] = type_asked_for(request.tool, request.args)
        if self.files is not None and (path := self.files.of_call(request.id)):
            self._include(at, request.id, path)

    def name_of(self, thread: Any) -> str:
        """Lines that name no call are those of a subagent that is at work."""
        names = {self._names[thread]} if thread in self._names else {self._names[one] for one in self._waiting}
        return (names.pop() if len(names) == 1 else None) or UNNAMED_AGENT

    def has_own_file(self, at: Origin, call_id: Any, agent_id: Any) -> bool:
        """Asked of a subagent's line in its parent's file, which is then only a copy."""
        if call_id in self._in_own_file or agent_id in self._in_own_file:
            return True
        if self.files is None or call_id in self._seen or agent_id in self._seen:
            return False
        if path := self.files.of_agent(agent_id):
            self._include(at, call_id, path)
        return path is not None

    def note_response(self, thread: Any) -> None:
        self._seen.add(thread)
        self._loose += thread not in self._waiting

    def answer(self, at: Origin, call_id: Any, *, ok: bool, is_launch: bool, output: Any, detail: Any) -> None:
        """For each result, before it is recorded."""
        spawn = self._waiting.get(call_id)
        if spawn is None:
            if type(detail) is dict and detail.get("status") == "forked":  # a skill
                self.has_own_file(at, call_id, detail.get("agentId"))
                if self._seen.isdisjoint((call_id, detail.get("agentId"))):
                    self._run.lacks_subagent()
            return
        spawn.agent_id, calls = dig(detail, "agentId"), dig(detail, "totalToolUseCount")
        if self.files is not None:
            self._find_file(at, call_id, self.files, output, detail)
        if call_id in self._in_own_file and not is_launch:
            self._include(at, call_id, self._in_own_file[call_id], calls if type(calls) is int else 0)
        if not is_launch:
            never_started = not ok and _REFUSED(str(output)[:300]) is not None
            if self._is_absent(call_id) and not never_started and calls != 0:
                self._run.lacks_subagent()
            del self._waiting[call_id]

    def find_unanswered(self) -> None:
        for call_id, spawn in self._waiting.items():
            if self.files is not None and spawn.agent_id is None and self._is_absent(call_id):
                self._find_by_prompt(call_id, self.files, None)

    @property
    def is_any_absent(self) -> bool:
        return any(map(self._is_absent, self._waiting))

    def _find_file(self, at: Origin, call_id: Any, files: SubagentFiles, output: Any, detail: Any) -> None:
        if dig(detail, "runId"):
            paths, are_all = files.of_workflow(detail["runId"])
            for one in paths:
                self._include(at, None, one)
            if are_all:
                self._seen.add(call_id)
        elif self._is_absent(call_id):
            agent_id = self._waiting[call_id].agent_id or next(reversed(_AGENT_IDS(text_of(output))), None)
            if agent_id is None:
                self._find_by_prompt(call_id, files, at.seconds)
            elif path := self._in_own_file.get(agent_id) or files.of_agent(agent_id):
                self._include(at, call_id, path)
        elif (path := self._in_own_file.get(self._waiting[call_id].agent_id)) is not None:
            self._in_own_file[call_id] = path  # it was resumed

    def _find_by_prompt(self, call_id: Any, files: SubagentFiles, until: float | None) -> None:
        """A call that was interrupted does not name its subagent."""
        spawn = self._waiting[call_id]
        for path in files.of_prompt(spawn.prompt, spawn.at.seconds, until):
            if _agent_id(path) not in self._in_own_file:
                self._include(spawn.at, call_id, path)
                return

    def _include(self, at: Origin, call_id: Any, path: str, calls: int | None = None) -> None:
        """`calls` is given once the call has returned from the subagent's task."""
        for key in (_agent_id(path), *([] if call_id is None else [call_id])):
            self._seen.add(key)
            self._in_own_file[key] = path
        name = noted_type(path) or self._names.get(call_id)
        history = self._responses.older | self._responses.recent
        link = Subagent(at, path, name, None if calls is None else call_id, calls or 0, history)
        self._events.append((self._push, (at, link)))

    def _push(self, _: Origin, link: Subagent) -> None:
        self._run.subagent(link)

    def _is_absent(self, call_id: Any) -> bool:
        spawn = self._waiting[call_id]
        if call_id in self._seen or (spawn.agent_id is not None and spawn.agent_id in self._seen):
            return False
        return self._loose == spawn.loose_before or (spawn.agent_id is not None and "" not in self._seen)


def _agent_id(path: str) -> str:
    return stem_of(path).removeprefix("agent-")
