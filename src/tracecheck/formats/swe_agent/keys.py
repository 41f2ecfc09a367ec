"""The keys of the two agents' records that are read, or are known to be bookkeeping."""

from tracecheck.trace.unread import KnownKeys

_TOOL_CALL = KnownKeys("id type index", function=KnownKeys("name arguments"))
_INFO = KnownKeys(
    "exit_status submission config review summarizer edited_files30 edited_files50 edited_files70",
    model_stats=KnownKeys("instance_cost total_cost tokens_sent tokens_received api_calls"),
)

TRAJECTORY = KnownKeys("environment trajectory history replay_config", info=_INFO)
ATTEMPTS = TRAJECTORY.names | {"attempts"}
# `query`, once `messages`, is the history so far.
STEP = KnownKeys("action observation response thought execution_time state query messages extra_info")
HISTORY_ITEM = KnownKeys(
    "role content message_type agent is_demo thought action tags cache_control thinking_blocks reasoning_content",
    tool_call_ids=KnownKeys(""),
    tool_calls=_TOOL_CALL,
)

MINI_TRAJECTORY = KnownKeys("messages trajectory_format instance_id", info=_INFO)
_RESPONSE = KnownKeys(
    "id created model object choices output tools",
    usage=KnownKeys("prompt_tokens completion_tokens total_tokens prompt_tokens_details completion_tokens_details"),
)
_EXTRA = "cost timestamp raw_output returncode exception_info exit_status submission interrupt_type model_response"
MINI_MESSAGE = KnownKeys(
    "role type content output tool_call_id call_id timestamp", extra=KnownKeys(_EXTRA, response=_RESPONSE)
)
MINI_REPLY = KnownKeys(
    "role type object content output tools timestamp reasoning_content thinking_blocks",
    tool_calls=_TOOL_CALL,
    extra=KnownKeys(_EXTRA, response=_RESPONSE, actions=KnownKeys("command tool_call_id")),
)
