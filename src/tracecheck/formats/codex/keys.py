"""The keys of Codex's records that are read, or are known to be bookkeeping."""

from tracecheck.trace.unread import KnownKeys

_USAGE = KnownKeys(
    "input_tokens cached_input_tokens cache_write_input_tokens output_tokens reasoning_output_tokens total_tokens"
)

ENVELOPE = KnownKeys("timestamp ordinal type payload metadata")
STATE = KnownKeys("record_type previous_response_id")
HEADER = KnownKeys(
    "id session_id timestamp cwd originator cli_version source thread_source model_provider git instructions"
    " base_instructions dynamic_tools history_mode context_window runtime_workspace_roots forked_from_id"
    " parent_thread_id agent_nickname agent_role agent_path multi_agent_version"
)
CONTEXT = KnownKeys(
    "turn_id root_turn_id cwd workspace_roots current_date timezone approval_policy approvals_reviewer sandbox_policy"
    " file_system_sandbox_policy permission_profile network model comp_hash personality collaboration_mode effort"
    " summary multi_agent_version realtime_active user_instructions developer_instructions truncation_policy"
    " final_output_json_schema disabled_plugin_ids"
)
COMPACTED = KnownKeys(
    "message replacement_history replacement_history_metadata retained_context window_id window_number first_window_id"
    " previous_window_id compaction_response_id latest_token_usage_record resume_metadata"
)
QUIET_RECORDS = {
    "world_state": KnownKeys("full state"),
    "inter_agent_communication_metadata": KnownKeys("trigger_turn"),
    "token_usage_record": KnownKeys(
        "thread_id turn_id session_id root_turn_id response_id model usage turn_token_usage thread_token_usage"
    ),
}

_ANY_ITEM = "type id status encrypted_content metadata internal_chat_message_metadata_passthrough "
MESSAGE = KnownKeys(_ANY_ITEM + "role content phase end_turn author recipient")
REASONING = KnownKeys(_ANY_ITEM + "summary content")
DECLARATION = KnownKeys(_ANY_ITEM + "role tools")
OUTPUT = KnownKeys(_ANY_ITEM + "call_id name namespace output execution tools")
_ANY_CALL = _ANY_ITEM + "call_id name namespace "
OTHER_CALL = KnownKeys(_ANY_CALL + "arguments action")
CALLS = {
    "function_call": KnownKeys(_ANY_CALL + "arguments encrypted_function_args"),
    "custom_tool_call": KnownKeys(_ANY_CALL + "input"),
    "tool_search_call": KnownKeys(_ANY_CALL + "arguments execution"),
    "image_generation_call": KnownKeys(_ANY_CALL + "revised_prompt result"),
}
QUIET_ITEMS = {
    **dict.fromkeys(
        ("compaction", "compaction_summary", "compaction_trigger", "context_compaction", "other"), KnownKeys(_ANY_ITEM)
    ),
    "configuration_update": KnownKeys(_ANY_ITEM + "reasoning"),
    "ghost_snapshot": KnownKeys(_ANY_ITEM + "ghost_commit"),
}

TOKEN_COUNT = KnownKeys(
    "type rate_limits",
    info=KnownKeys(
        "model_context_window last_usage_includes_reasoning", total_token_usage=_USAGE, last_token_usage=_USAGE
    ),
)
TURN_EVENT = KnownKeys(
    "type turn_id root_turn_id started_at completed_at duration_ms time_to_first_token_ms model_context_window"
    " collaboration_mode_kind turn_attribution last_agent_message reason error"
)
USER_EVENT = KnownKeys("type message kind client_id images image_details local_images text_elements")
ITEM_EVENT = KnownKeys("type thread_id turn_id item started_at_ms completed_at_ms")
USER_ITEM = KnownKeys("type id client_id content")
USER_INPUT = KnownKeys("type text text_elements image_url audio_url url detail file_id name path")
TEXT_EVENT = KnownKeys(
    "type id message text phase memory_citation delivery questions summary_text raw_content fragments",
    content=KnownKeys("type text"),
)
CALL_EVENT = KnownKeys(
    "type id call_id turn_id status success error duration result command cwd parsed_cmd source process_id stdout"
    " stderr aggregated_output formatted_output exit_code interaction_input changes invocation server tool namespace"
    " arguments content_items query action results path revised_prompt saved_path prompt sender_thread_id"
    " receiver_thread_ids receiver_agents agents_states"
)
QUIET_EVENT = KnownKeys("type id turn_id unified_diff review_output")
ASSESSMENT = KnownKeys("type id turn_id action rationale")

EXEC_ITEM_EVENT = KnownKeys("type item")
EXEC_EVENT = KnownKeys("type thread_id", usage=_USAGE, error=KnownKeys("message"))
EXEC_TEXT = KnownKeys("id type text message")
EXEC_TODOS = KnownKeys("id type", items=KnownKeys("text completed"))
EXEC_OTHER_CALL = KnownKeys("id type status tool server name arguments result error")
EXEC_CALLS = {
    "command_execution": KnownKeys("id type status command aggregated_output exit_code"),
    "file_change": KnownKeys("id type status", changes=KnownKeys("path kind")),
    "web_search": KnownKeys("id type status query action results"),
    "mcp_tool_call": EXEC_OTHER_CALL,
    "collab_tool_call": KnownKeys("id type status tool prompt sender_thread_id receiver_thread_ids agents_states"),
}
