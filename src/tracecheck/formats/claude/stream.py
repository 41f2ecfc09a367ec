"""What `claude -p` and the Agent SDK print: lines, one array of them, or only the result."""

from typing import Any

from tracecheck.formats.base import text_of
from tracecheck.formats.claude.conversation import MAIN, Conversation
from tracecheck.formats.claude.prompts import is_notification
from tracecheck.formats.claude.reader import ClaudeReader
from tracecheck.formats.claude.response import input_tokens
from tracecheck.trace.events import GAPS
from tracecheck.trace.file import Trace
from tracecheck.trace.run import token_count

_BOOKKEEPING = frozenset(
    {
        "auth_status",
        "control_cancel_request",
        "control_request",
        "control_response",
        "keep_alive",
        "prompt_suggestion",
        "rate_limit_event",
        "stream_event",
        "tool_progress",
        "tool_use_summary",
    }
)
_NO_PROMPT = "a Claude Code stream does not hold the prompt"
_ONLY_RESULT = "it holds only Claude Code's result; record with --output-format stream-json --verbose"


class StreamReader(ClaudeReader):
    """The output count on an assistant line is an early snapshot, so the run's comes from its results."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._array = 0
        self._reset()

    def _reset(self) -> None:
        self._output: int | None = 0
        self._responses_at_result = 0
        self._has_init = self._has_result = self._ended = self._expects_init = False

    def read(self, line: int, pointer: str, record: Any) -> None:
        kind = record["type"]
        if self.trace.arrays != self._array:
            self._array = self.trace.arrays
            self.finish()
        if kind == "assistant" or kind == "user":
            conversation = self._conversation or self._open(line, pointer, record)
            thread = record.get("parent_tool_use_id") or MAIN
            if kind == "user":
                conversation.user(line, pointer, record, thread)
                return
            if not conversation.has_prompt and not conversation.responses:
                conversation.run.hide("user", _NO_PROMPT)
            if thread is MAIN:
                self._ended = self._expects_init = False
            conversation.assistant(line, pointer, record, thread)
        elif kind == "system":
            self._system(line, pointer, record)
        elif kind == "result":
            self._result(line, pointer, record)
        elif kind not in _BOOKKEEPING:
            self._skip(line, pointer, record)

    def finish(self) -> None:
        conversation, ended = self._conversation, self._ended
        if conversation is None:
            return
        conversation.flush()
        run = conversation.run
        is_covered = not conversation.subagent_responses and conversation.responses == self._responses_at_result
        if conversation.responses and is_covered and (self._output or 0) >= conversation.backlog.output_tokens:
            run.state_totals(run.last_line, run.last_pointer, None, self._output)
        if not conversation.has_prompt:
            run.hide("user", _NO_PROMPT)
        self._conversation = None
        self._reset()
        conversation.close(ended)

    def _open(self, line: int, pointer: str, record: dict[str, Any]) -> Conversation:
        self._session = record.get("session_id")
        self._conversation = Conversation(self.trace.open_run(line, pointer, self._session), self, trusts_output=False)
        return self._conversation

    def _system(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        subtype = record.get("subtype")
        if subtype == "init":
            self._init(line, pointer, record)
        elif self._conversation is None:
            return
        elif subtype == "compact_boundary":
            self._conversation.compaction(line, pointer)
            self._expects_init |= not self._has_result
        elif subtype == "task_notification":
            self._expects_init |= self._ended
        if self._conversation is not None and "permissionMode" in record:
            self._conversation.set_mode(line, record["permissionMode"])

    def _init(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        """An init starts an invocation, unless Claude Code itself is starting another turn of this one."""
        earlier = self._conversation
        if earlier is not None and (self._has_init or self._has_result or earlier.responses):
            is_same_session = record.get("session_id") == self._session
            if not (is_same_session and self._expects_init):
                self.finish()
        conversation = self._conversation or self._open(line, pointer, record)
        self._has_init, self._expects_init = True, False
        if type(record.get("cwd")) is str:
            conversation.run.meta["cwd"] = record["cwd"]

    def _result(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        if self._has_result and record.get("session_id") != self._session:
            self.finish()
        conversation = self._conversation or self._open(line, pointer, record)
        conversation.flush()
        run = conversation.run
        run.last_line, run.last_pointer = line, pointer
        is_injected = is_notification(record)
        if is_injected and not self._has_result:
            self._expects_init = True
        else:
            self._has_result = True
            self._ended = not record.get("is_error") and not str(record.get("subtype")).startswith("error")
            run.meta.update((key, value) for key, value in record.items() if key != "type")
        usage = record.get("usage") or {}
        read, written = input_tokens(usage), token_count(usage.get("output_tokens"))
        if conversation.responses or is_injected or (self._has_init and not written):
            self._responses_at_result = conversation.responses
            if read and read == conversation.backlog.input_tokens:  # it covers every turn so far
                self._output = written
            else:
                self._output = None if written is None or self._output is None else self._output + written
            return
        for gap in GAPS:
            run.hide(gap, _ONLY_RESULT)
        if self._ended:
            run.model(line, pointer, text_of(record.get("result")))
        run.state_totals(line, pointer, read, written)
        self.finish()
