"""The keys of an ATIF trajectory that are read, or are known to be bookkeeping."""

from tracecheck.trace.unread import KnownKeys

# Harbor's converters keep the agent's own record of a call or a result under these.
_EXTRA = KnownKeys(
    "raw_arguments tool_use_name tool_call_details metadata tool_metadata tool_result_metadata"
    " cwd is_sidechain stop_reason tool_result_is_error"
)
TRAJECTORY = KnownKeys(
    "schema_version session_id trajectory_id steps notes continued_trajectory_ref subagent_trajectories",
    agent=KnownKeys("name version model_name tool_definitions extra"),
    final_metrics=KnownKeys(
        "total_prompt_tokens total_completion_tokens total_cached_tokens total_cost_usd total_steps extra"
    ),
)
STEP = KnownKeys(
    "step_id timestamp source model_name reasoning_effort message reasoning_content is_copied_context llm_call_count",
    extra=_EXTRA,
    metrics=KnownKeys(
        "prompt_tokens completion_tokens cached_tokens cost_usd prompt_token_ids completion_token_ids logprobs extra"
    ),
    tool_calls=KnownKeys("tool_call_id function_name arguments", extra=_EXTRA),
    observation=KnownKeys(
        "",
        results=KnownKeys(
            "source_call_id content",
            extra=_EXTRA,
            subagent_trajectory_ref=KnownKeys("trajectory_id session_id trajectory_path extra"),
        ),
    ),
)
