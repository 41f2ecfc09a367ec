"""The transcript that Claude Code keeps of a session or of a subagent."""

from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.base import Reader
from tracecheck.formats.claude import keys
from tracecheck.formats.claude.files import SubagentFiles, noted_type
from tracecheck.formats.claude.forks import CopiedHistory
from tracecheck.formats.claude.transcript import MAIN, UNNAMED, Transcript
from tracecheck.formats.messages.content import ATTACHMENT, text_of
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import UNNAMED_AGENT, Origin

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
    }
)


class SessionReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._transcript: Transcript | None = None
        self._session: Any = None
        self._next_mode: Any = None
        # They came before any run, and go to the first.
        self._early_attachments: list[tuple[Origin, Any]] = []
        # Set if the whole run is a subagent's.
        self._agent: str | None = None
        self._files = None if file.path is None else SubagentFiles(file.path)
        self._copied = CopiedHistory(file.started_by.history) if file.started_by and file.started_by.history else None

    def read(self, at: Origin, record: Any) -> None:
        kind, at = record["type"], at.when(record.get("timestamp"))
        if kind == "assistant" or kind == "user":
            transcript = self._transcript
            if transcript is None or record.get("sessionId") != self._session:
                transcript = self._enter(at, record)
            transcript.folders.of_line = record.get("cwd")
            if mode := record.get("permissionMode", self._next_mode):
                self._next_mode = None
                transcript.set_mode(at, mode)
            thread = (record.get("agentId") or UNNAMED) if record.get("isSidechain") else MAIN
            if self._agent is not None:
                if self._copied is not None and not self._copied.is_over and self._copied.holds(record):
                    return
                at = at.by(self._agent)
            elif thread and transcript.subagents.has_own_file(at, None, thread):
                return
            if kind == "user":
                transcript.user(at, record, thread)
            else:
                transcript.assistant(at, record, thread)
            return
        if kind == "attachment":
            self._attachment(at, record)
        elif kind == "progress":
            self._progress(at, record)
        elif kind == "system":
            transcript = self._transcript_of(at, record)
            if transcript is not None and record.get("subtype") == "compact_boundary":
                transcript.compaction(at)
        elif kind == "permission-mode":
            self._next_mode = record.get("permissionMode")
        elif kind == "worktree-state":
            if self._transcript is not None:
                self._transcript.folders.move(at, dig(record, "worktreeSession", "worktreePath"), is_root=True)
        elif kind not in _BOOKKEEPING:
            self.file.unread(at, kind, record)
            return
        if kind == "system":
            keys.account_for_system_line(self.file, at, record)
        else:
            self.file.account(at, record, keys.OTHER)

    def finish(self) -> None:
        if (transcript := self._transcript) is not None:
            self._transcript = None
            transcript.close(False if transcript.broke_off else None)

    def _enter(self, at: Origin, record: dict[str, Any]) -> Transcript:
        """A resumed session changes its id but keeps its chain of parents. Another session starts a new chain."""
        session = record.get("sessionId", self._session)
        if session != self._session and not record.get("parentUuid") and not record.get("logicalParentUuid"):
            self.finish()
        self._session = session
        if self._files is not None:
            self._files.session = session
        transcript = self._transcript or self._open(at, record)
        if type(record.get("cwd")) is str and "cwd" not in transcript.run.meta:
            transcript.run.add_meta({"cwd": record["cwd"]})
        transcript.folders.of_line = record.get("cwd")
        return transcript

    def _open(self, at: Origin, record: dict[str, Any]) -> Transcript:
        is_subagent = record.get("isSidechain")
        link, self._agent = self.file.started_by, None
        if link is not None or (is_subagent and "agentId" in record):
            self._agent = (link.name if link else noted_type(self.file.path)) or UNNAMED_AGENT
        at = at.by(self._agent).when(None)  # a hook may run long before the first prompt
        run = self.file.open_run(at, (is_subagent and record.get("agentId")) or record.get("sessionId"))
        if self._agent is not None:
            run.lacks("user", "a subagent's transcript holds no user text")
        self._transcript = Transcript(run, trusts_output=True)
        self._transcript.subagents.files = self._files
        for attached_at, attachment in self._early_attachments:
            run.aside(attached_at, ATTACHMENT, attachment)
        self._early_attachments.clear()
        return self._transcript

    def _transcript_of(self, at: Origin, record: dict[str, Any]) -> Transcript | None:
        """Bookkeeping from outside the chain of parents opens no run."""
        return self._enter(at, record) if "parentUuid" in record else self._transcript

    def _attachment(self, at: Origin, record: dict[str, Any]) -> None:
        """What the user types while the agent works is saved as an attachment."""
        transcript, attachment = self._transcript_of(at, record), record.get("attachment")
        if type(attachment) is dict and attachment.get("type") == "queued_command":
            typed = attachment.get("commandMode", "prompt") == "prompt" and not record.get("isSidechain")
            (transcript or self._enter(at, record)).say(at, attachment, text_of(attachment.get("prompt")), typed)
        else:
            self._set_aside(at.inside("/attachment"), attachment)

    def _set_aside(self, at: Origin, attachment: Any) -> None:
        if dig(attachment, "content", "type") in ("image", "pdf"):
            return
        if self._transcript is None:
            self._early_attachments.append((at, attachment))
        else:
            self._transcript.run.aside(at, ATTACHMENT, attachment)
        keys.account_for_payload(self.file, at, attachment)

    def _progress(self, at: Origin, record: dict[str, Any]) -> None:
        """Some versions copy each step of a subagent into its parent's transcript."""
        transcript, data = self._transcript_of(at, record), record.get("data")
        if type(data) is not dict or type(step := data.get("message")) is not dict:
            keys.account_for_payload(self.file, at.inside("/data"), data)
            return
        transcript = transcript or self._enter(at, record)
        thread = record.get("parentToolUseID") or data.get("agentId") or UNNAMED
        if transcript.subagents.has_own_file(at, record.get("parentToolUseID"), data.get("agentId")):
            return
        kind, inner = step.get("type"), at.inside("/data/message").when(step.get("timestamp", at.time))
        if kind == "assistant":
            transcript.assistant(inner, step, thread)
        elif kind == "user":
            transcript.user(inner, step, thread)
        elif kind == "attachment":
            self._set_aside(inner.inside("/attachment"), step.get("attachment"))
        elif kind == "progress":
            keys.account_for_payload(self.file, inner.inside("/data"), step.get("data"))
        else:
            transcript.run.unread(inner, kind or "progress", step)
