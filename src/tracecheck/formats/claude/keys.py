"""The keys and subtypes of Claude Code's lines that are read, or are known to be bookkeeping."""

from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import KnownKeys, sightings

_ANY_LINE = (
    "type uuid parentUuid logicalParentUuid isSidechain userType cwd sessionId session_id version gitBranch slug"
    " timestamp entrypoint agentId isMeta permissionMode forkedFrom teamName agentName "
)
_MESSAGE = KnownKeys(
    "role content model id type stop_reason stop_sequence stop_details usage context_management container diagnostics"
)
SPOKEN = KnownKeys(
    _ANY_LINE + "requestId request_id promptId parent_tool_use_id toolUseResult tool_use_result origin error todos"
    " thinkingMetadata sourceToolAssistantUUID sourceToolUseID planContent imagePasteIds subagent_type"
    " task_description isApiErrorMessage isCompactSummary isSynthetic isReplay isVisibleInTranscriptOnly mcpMeta"
    " toolDenialKind",
    message=_MESSAGE,
)
LINE, MESSAGE = SPOKEN.names, _MESSAGE.names
OTHER = KnownKeys(
    _ANY_LINE + "subtype attachment data toolUseID parentToolUseID snapshot messageId operation content summary"
    " leafUuid aiTitle lastPrompt prUrl prRepository level error hookInfos hookErrors stopReason compactMetadata"
    " compact_metadata microcompactMetadata tools mcp_servers model slash_commands agents skills plugins memory_paths"
    " apiKeySource claude_code_version output_style task_id tool_use_id tool_name tool_input description prompt"
    " subagent_type task_type last_tool_name patch status output_file usage modelUsage result permission_denials"
    " stop_reason terminal_reason structured_output deferred_tool_use errors origin rate_limit_info event request"
    " response request_id parent_tool_use_id hook_id hook_name hook_event output stdout stderr worktreeSession"
    " preceding_tool_use_ids cause capabilities betas tasks commands"
)
_ABOUT_CALLS_THAT_ARE_READ = ("hook_", "async_hook_", "mcp_", "bash_", "deferred_tools", "structured_output")
_SUBTYPES = frozenset(
    [
        "init",
        "compact_boundary",
        "microcompact_boundary",
        "status",
        "api_error",
        "api_retry",
        "stop_hook_summary",
        "turn_duration",
        "local_command",
        "local_command_output",
        "informational",
        "away_summary",
        "thinking_tokens",
        "task_started",
        "task_progress",
        "task_updated",
        "task_notification",
        "hook_started",
        "hook_progress",
        "hook_response",
        "session_state_changed",
        "permission_denied",
        "mirror_error",
    ]
)


def account_for_payload(file: TraceFile, at: Origin, payload: Any) -> None:
    """An attachment, or progress. Its texts are files and notes for the model, so only its structure is tested."""
    kind = str(dig(payload, "type"))
    if type(payload) is dict and not kind.startswith(_ABOUT_CALLS_THAT_ARE_READ):
        structure = {key: value for key, value in payload.items() if key not in ("content", "snippet", "stdout")}
        if not {"a call", "a result"}.isdisjoint(sightings(structure, may_be_settings=True)):
            file.unread(at, kind, structure)


def account_for_system_line(file: TraceFile, at: Origin, record: dict[str, Any]) -> None:
    subtype = record.get("subtype")
    if subtype in _SUBTYPES or not sightings(rest := other_keys(record, ("type",))):
        file.account(at, record, OTHER)
    else:
        file.unread(at, subtype or "system", rest)
