"""Whether the steps of each subagent that a run started are in its file."""

import re
from typing import Any

from tracecheck._util.values import dig

SPAWN_TOOLS = frozenset({"Task", "Agent", "Workflow"})
_REFUSED = re.compile(
    r"(?i)tool_use_error|InputValidationError|want to proceed|not found|permission|denied|blocked"
).search


class Subagents:
    """A subagent's lines name the call that started it, or its own id, or in old versions nothing."""

    def __init__(self) -> None:
        self._waiting: dict[Any, tuple[Any, int]] = {}  # by call id: its agent's id, and `_loose` as it started
        self._seen: set[Any] = set()
        self._loose = 0  # responses that name no call

    def start(self, call_id: Any) -> None:
        self._waiting[call_id] = (None, self._loose)

    def note_response(self, thread: Any) -> None:
        self._seen.add(thread)
        self._loose += thread not in self._waiting

    def is_absent_at_result(self, call_id: Any, *, ok: bool, is_launch: bool, output: Any, detail: Any) -> bool:
        if call_id not in self._waiting:
            is_forked_skill = type(detail) is dict and detail.get("status") == "forked"
            return is_forked_skill and self._seen.isdisjoint((call_id, detail.get("agentId")))
        self._waiting[call_id] = (dig(detail, "agentId"), self._waiting[call_id][1])
        if is_launch:
            return False
        never_started = not ok and _REFUSED(str(output)[:300]) is not None
        is_absent = self._is_absent(call_id) and not never_started and dig(detail, "totalToolUseCount") != 0
        del self._waiting[call_id]
        return is_absent

    @property
    def is_any_absent(self) -> bool:
        return any(map(self._is_absent, self._waiting))

    def _is_absent(self, call_id: Any) -> bool:
        agent, loose_before = self._waiting[call_id]
        if call_id in self._seen or (agent is not None and agent in self._seen):
            return False
        return self._loose == loose_before or (agent is not None and "" not in self._seen)
