"""What the readers of transcripts and of streams have in common."""

from typing import Any

from tracecheck.formats.base import Reader
from tracecheck.formats.claude.conversation import Conversation
from tracecheck.trace.file import Trace


class ClaudeReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._conversation: Conversation | None = None
        self._session: Any = None

    def _open(self, line: int, pointer: str, record: dict[str, Any]) -> Conversation:
        raise NotImplementedError

    def _skip(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        kind = record["type"]
        if kind in self.trace.options.ignore_types:
            return
        self.trace.skip(kind)
        if "tool" in str(kind) or _holds_call(record.get("message")):
            conversation = self._conversation or self._open(line, pointer, record)
            conversation.run.hide("tool_calls", "it has records of an unknown type that may be tool calls")


def _holds_call(message: Any) -> bool:
    content = message.get("content") if type(message) is dict else None
    return type(content) is list and any(type(block) is dict and block.get("type") == "tool_use" for block in content)
