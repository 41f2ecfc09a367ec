"""The keys of Gemini CLI's records that are read, or are known to be bookkeeping."""

from tracecheck.trace.unread import KnownKeys

SESSION = KnownKeys("sessionId projectHash startTime lastUpdated messages summary memoryScratchpad directories kind")
SET = KnownKeys("$set")
REWIND = KnownKeys("$rewindTo")
PATCH = KnownKeys("", **{"$patch": KnownKeys("", updates=KnownKeys("id content"))})
MESSAGE = KnownKeys("id timestamp type content displayContent")
RESPONSE = KnownKeys(
    "id timestamp type content displayContent model",
    thoughts=KnownKeys("subject description timestamp"),
    tokens=KnownKeys("input output cached thoughts tool total"),
    toolCalls=KnownKeys(
        "id name args result status timestamp agentId displayName description resultDisplay renderOutputAsMarkdown"
    ),
)
CALL_PART = KnownKeys("thought thoughtSignature", functionCall=KnownKeys("id name args"))
RESULT_PART = KnownKeys("thought thoughtSignature", functionResponse=KnownKeys("id name response parts"))
TOOL_RESPONSE = KnownKeys("output error")

STREAM_EVENTS = {
    "init": KnownKeys("type timestamp session_id model"),
    "message": KnownKeys("type timestamp role content delta"),
    "tool_use": KnownKeys("type timestamp tool_name tool_id parameters"),
    "tool_result": KnownKeys("type timestamp tool_id status output", error=KnownKeys("type message")),
    "error": KnownKeys("type timestamp severity message"),
    "result": KnownKeys(
        "type timestamp status",
        error=KnownKeys("type message"),
        stats=KnownKeys("total_tokens input_tokens output_tokens cached input duration_ms tool_calls models"),
    ),
}
