"""A saved session has an entry for each message. A stream has the same messages, in its `message_end` events."""

import re
from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.shared.leftovers import account_quietly, returned
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_ENTRY = KnownKeys("type id parentId timestamp message")
_HEADER = KnownKeys("type version id timestamp cwd title provider modelId thinkingLevel parentSession branchedFrom")
_RESULT = KnownKeys("role toolCallId toolName content details isError timestamp")
_OF_THE_PROVIDER = frozenset({"api", "provider", "responseId", "responseModel", "errorMessage", "timestamp"})
_SIGNATURES = ("thinkingSignature", "textSignature", "partialJson", "partialArgs")
_BOOKKEEPING = frozenset(
    {"custom", "label", "mode_change", "model_change", "service_tier_change", "session_info", "session_init", "title"}
    | {"thinking_level_change", "ttsr_injection", "auto_compaction_start", "compaction_start", "queue_update"}
    | {"auto_retry_start", "auto_retry_end", "turn_start", "turn_end", "message_start", "message_update"}
    | {"tool_execution_start", "tool_execution_update", "tool_execution_end"}
)
_COMPACTIONS = ("compaction", "compaction_end", "auto_compaction_end")
# What an extension or the person adds, such as a command typed after `!`.
_ASIDES = ("bashExecution", "branch_summary", "branchSummary", "custom", "custom_message", "hookMessage")
_SUBAGENT_TOOLS = frozenset({"subagent", "task", "sessions_spawn"})
# OpenClaw's copy of a message that it has sent.
_MIRROR = "delivery-mirror"
_NEVER_RAN = re.compile(r'Tool \S+ not found\Z|Validation failed for tool "|Tool execution was blocked').match


class PiReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._open: tuple[Recorder, Conversation] | None = None
        self._is_streaming: bool | None = None

    def read(self, at: Origin, record: Any) -> None:
        kind = record.get("type")
        if kind in _BOOKKEEPING:
            return
        at = at.when(record.get("timestamp"))
        if kind == "session":
            self.finish()
            self._run_at(at, record)[0].account(at, record, _HEADER)
        elif kind in ("message", "message_end") and "message" in record:
            self._run_at(at)[0].account(at, record, _ENTRY)
            self._message(at.inside("/message"), record["message"])
        elif kind in ("agent_start", "agent_end"):
            self._is_streaming = kind == "agent_start"
        elif kind in _COMPACTIONS:
            if summary := record.get("summary") or dig(record, "result", "summary"):
                self._message(at, {"role": "compactionSummary", "summary": summary})
        elif kind in _ASIDES:
            self._message(at, {**record, "role": kind})
        else:
            self.file.unread(at, kind or "unknown", record)

    def finish(self) -> None:
        if self._open is not None:
            (run, conversation), self._open = self._open, None
            is_streaming, self._is_streaming = self._is_streaming, None
            if is_streaming:
                self.file.lacks_end_marker(run, "agent_end")
            conversation.close(run, None if is_streaming is None else not (is_streaming or conversation.cut_short))

    def _run_at(self, at: Origin, header: Any = None) -> tuple[Recorder, Conversation]:
        if self._open is None:
            run = self.file.open_run(at, dig(header, "id"), header and {"cwd": header.get("cwd")})
            self._open = (run, Conversation(run))
        return self._open

    def _message(self, at: Origin, message: dict[str, Any]) -> None:
        (run, conversation), role = self._run_at(at), message["role"]
        if role == "toolResult":
            _result(run, at.when(at.time or message.get("timestamp")), message)
        elif role == "compactionSummary":
            run.compaction(at)
            run.aside(at, "a summary", message.get("summary"))
        elif role in _ASIDES or message.get("model") == _MIRROR:
            texts = [message[key] for key in ("content", "summary", "command", "output") if message.get(key)]
            run.aside(at, "what was added to the session", texts)
        else:
            conversation.read([(at, _reply(run, message) if role == "assistant" else message)])


def _reply(run: Recorder, message: dict[str, Any]) -> dict[str, Any]:
    """In Anthropic's words. Its own `timestamp` is left out, since that is when it was asked for."""
    content, usage = message["content"], message.get("usage") or {}
    if type(content) is list:
        content = [other_keys(block, _SIGNATURES) for block in content]
        for block in content:
            if block.get("type") == "toolCall":
                block["type"] = "tool_use"
                if block.get("name") in _SUBAGENT_TOOLS:
                    run.lacks_subagent()
    counts = {
        "input_tokens": usage.get("input"),
        "output_tokens": usage.get("output"),
        "cache_read_input_tokens": usage.get("cacheRead"),
        "cache_creation_input_tokens": usage.get("cacheWrite"),
        "cost": dig(usage, "cost", "total"),
    }
    return other_keys(message, _OF_THE_PROVIDER) | {"content": content, "usage": counts}


def _result(run: Recorder, at: Origin, message: dict[str, Any]) -> None:
    """OpenClaw's `exec` has its outcome in `details`."""
    account_quietly(run, at, message, _RESULT)
    call_id, output, failed = message["toolCallId"], returned(run, at, message["content"]), message.get("isError")
    if failed or dig(message, "details", "exitCode") or dig(message, "details", "status") == "error":
        run.result(at, call_id, output, False, denied=bool(_NEVER_RAN(output)) or None)
    elif dig(message, "details", "status") in ("running", "approval-pending"):
        run.launched(at, call_id, output)
    else:
        run.result(at, call_id, output, None if failed is None else True)
