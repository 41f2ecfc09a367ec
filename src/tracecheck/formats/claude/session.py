"""The transcript that Claude Code keeps of a session or of a subagent."""

from typing import Any

from tracecheck.formats.base import text_of
from tracecheck.formats.claude.conversation import MAIN, UNNAMED, Conversation
from tracecheck.formats.claude.reader import ClaudeReader
from tracecheck.trace.file import Trace

_BOOKKEEPING = frozenset(
    {
        "agent-color",
        "agent-name",
        "agent-setting",
        "ai-title",
        "custom-title",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "pr-link",
        "queue-operation",
        "summary",
        "tag",
        "worktree-state",
    }
)


class SessionReader(ClaudeReader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._next_mode: Any = None

    def read(self, line: int, pointer: str, record: Any) -> None:
        kind = record["type"]
        if kind == "assistant" or kind == "user":
            conversation = self._conversation
            if conversation is None or record.get("sessionId") != self._session:
                conversation = self._enter(line, pointer, record)
            if mode := record.get("permissionMode", self._next_mode):
                self._next_mode = None
                conversation.set_mode(line, mode)
            thread = (record.get("agentId") or UNNAMED) if record.get("isSidechain") else MAIN
            if kind == "user":
                conversation.user(line, pointer, record, thread)
            else:
                conversation.assistant(line, pointer, record, thread)
        elif kind == "attachment":
            self._attachment(line, pointer, record)
        elif kind == "progress":
            self._progress(line, pointer, record)
        elif kind == "system":
            conversation = self._enter(line, pointer, record) if "parentUuid" in record else self._conversation
            if conversation is not None and record.get("subtype") == "compact_boundary":
                conversation.compaction(line, pointer)
        elif kind == "permission-mode":
            self._next_mode = record.get("permissionMode")
        elif kind not in _BOOKKEEPING:
            self._skip(line, pointer, record)

    def finish(self) -> None:
        if (conversation := self._conversation) is not None:
            self._conversation = None
            conversation.close(False if conversation.broke_off else None)

    def _enter(self, line: int, pointer: str, record: dict[str, Any]) -> Conversation:
        """A resumed session changes its id but keeps its chain of parents. Another session starts a new chain."""
        session = record.get("sessionId", self._session)
        if session != self._session and not record.get("parentUuid") and not record.get("logicalParentUuid"):
            self.finish()
        self._session = session
        conversation = self._conversation or self._open(line, pointer, record)
        if type(record.get("cwd")) is str:
            conversation.run.meta.setdefault("cwd", record["cwd"])
        return conversation

    def _open(self, line: int, pointer: str, record: dict[str, Any]) -> Conversation:
        is_subagent = record.get("isSidechain")
        run = self.trace.open_run(line, pointer, (is_subagent and record.get("agentId")) or record.get("sessionId"))
        if is_subagent and "agentId" in record:
            run.hide("user", "a subagent's transcript holds no user text")
        self._conversation = Conversation(run, self, trusts_output=True)
        return self._conversation

    def _attachment(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        """What the user types while the agent works is saved as an attachment."""
        if "parentUuid" not in record:
            return
        conversation = self._enter(line, pointer, record)
        attachment = record.get("attachment")
        if type(attachment) is dict and attachment.get("type") == "queued_command":
            typed = attachment.get("commandMode", "prompt") == "prompt" and not record.get("isSidechain")
            conversation.say(line, pointer, attachment, text_of(attachment.get("prompt")), typed)

    def _progress(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        """Some versions copy each step of a subagent into its parent's transcript."""
        if "parentUuid" not in record:
            return
        conversation = self._enter(line, pointer, record)
        data = record.get("data")
        if type(data) is dict and data.get("type") == "agent_progress" and (step := data.get("message")):
            thread = record.get("parentToolUseID") or data.get("agentId") or UNNAMED
            if step.get("type") == "assistant":
                conversation.assistant(line, f"{pointer}/data/message", step, thread)
            elif step.get("type") == "user":
                conversation.user(line, f"{pointer}/data/message", step, thread)
