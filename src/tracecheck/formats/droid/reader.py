"""A header, and then Anthropic's messages, each in an entry with its time."""

import re
from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.trace.events import Todo
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.todos import todos_of
from tracecheck.trace.unread import KnownKeys

_ENTRY = KnownKeys("type id parentId timestamp message visibility title sessionTitle owner version cwd")
_STEPS = ("session_start", "message", "todo_state", "compaction_state", "agent_turn_outcome")
_FAILED_COMMAND = re.compile(r"\[Process exited with code -?[1-9]\d*\]\s*\Z").search
_TRAILER_LENGTH = 100
_LISTED_TODOS = re.compile(r"^[\d. -]*\[(\w+)\] *(.*)", re.MULTILINE).findall


class DroidReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._open: tuple[Recorder, Conversation] | None = None
        self._ended: bool | None = None

    def read(self, at: Origin, record: Any) -> None:
        kind, at = record.get("type"), at.when(record.get("timestamp"))
        if kind not in _STEPS or (kind == "message" and "message" not in record):
            if kind != "session_end":
                self.file.unread(at, kind or "unknown", record)
            return
        if kind == "session_start":
            self.finish()
        if self._open is None:
            name = record.get("id") if kind == "session_start" else None
            run = self.file.open_run(at, name, {key: record[key] for key in ("cwd", "title") if key in record})
            run.follows_todo_tools = False
            self._open = (run, Conversation(run))
        run, conversation = self._open
        if kind == "compaction_state":
            run.compaction(at)
            run.aside(at, "a summary", record.get("summaryText"))
            return
        account_quietly(run, at, record, _ENTRY)
        if kind == "todo_state":
            run.todos(at, _todos(dig(record, "todos", "todos") or record.get("todos")))
        elif kind == "agent_turn_outcome":
            self._ended = record.get("reason") == "completed"
        elif kind == "message" and (message := _message(run, at, record)):
            self._ended = None
            conversation.read([(at.inside("/message"), message)])

    def finish(self) -> None:
        if self._open is not None:
            self._open[1].close(self._open[0], self._ended)
            self._open = self._ended = None


def _message(run: Recorder, at: Origin, entry: dict[str, Any]) -> dict[str, Any] | None:
    """None for what is no step: a notice that only the person sees, or a thought on a line of its own."""
    message = entry["message"]
    role, content = message["role"], message["content"]
    blocks = content if type(content) is list else [{"type": "text", "text": content}]
    kinds, visibility = {block.get("type") for block in blocks}, message.get("visibility") or entry.get("visibility")
    if kinds == {"thinking"} or (visibility == "user_only" and kinds <= {"text"}):
        run.aside(at, "a thought or a notice", [block.get("thinking") or block.get("text") for block in blocks])
        return None
    if role == "user" and visibility == "llm_only" and kinds == {"text"}:
        role = "system"
    model = message.get("modelId") or message.get("model")
    return other_keys(message, ("id",)) | {"role": role, "model": model, "content": list(map(_flagged, blocks))}


def _flagged(block: dict[str, Any]) -> dict[str, Any]:
    output = block.get("content")
    return {**block, "is_error": True} if type(output) is str and _FAILED_COMMAND(output[-_TRAILER_LENGTH:]) else block


def _todos(listed: Any) -> tuple[Todo, ...]:
    """Newer versions keep the list as text."""
    if type(listed) is str:
        listed = [{"content": text, "status": status} for status, text in _LISTED_TODOS(listed)]
    return todos_of(listed) or ()
