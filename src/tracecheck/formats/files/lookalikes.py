"""What people save by mistake, or in a shape that no reader knows, and how each agent or framework is saved rightly."""

import re
from typing import Any, BinaryIO

from tracecheck._util.values import leaves
from tracecheck.inputs.encoding import UnreadableError, peek

# docs/recording.md has the same lines.
SAVED_WITH = {
    "Agent Framework": "json.dump(session.to_dict(), file)",
    "AutoGen": "file.write(result.model_dump_json())",
    "Claude Code": "claude -p PROMPT --output-format stream-json --verbose",
    "CrewAI": "file.write(crew.kickoff().model_dump_json())",
    "Cursor": "cursor-agent -p PROMPT --output-format stream-json",
    "Google ADK": "file.write(session.model_dump_json())",
    "Inspect": "inspect eval TASK",
    "LangChain": "json.dump(messages_to_dict(messages), file)",
    "LangGraph": 'json.dump(messages_to_dict(state["messages"]), file)',
    "LiteLLM": 'print(json.dumps(kwargs["standard_logging_object"], default=str), file=file)',
    "LlamaIndex": 'json.dump([m.model_dump(mode="json") for m in memory.get_all()], file)',
    "MLflow": "file.write(mlflow.get_trace(trace_id).to_json())",
    "OpenAI Agents SDK": "json.dump(result.to_state().to_json(), file)",
    "OpenCode": "opencode export SESSION_ID",
    "OpenHands": 'json.dump([e.model_dump(mode="json") for e in conversation.state.events], file)',
    "pydantic-ai": "file.write(result.all_messages_json().decode())",
    "smolagents": "json.dump(agent.memory.get_succinct_steps(), file, default=str)",
    "Strands": "json.dump(agent.messages, file)",
    "Vercel AI SDK": "fs.writeFileSync(path, JSON.stringify(messages))",
}
_HEAD = 256
_CLINE = "check the task's api_conversation_history.json"
# How the text of each framework's objects opens, as `str()` or `default=str` gives it.
_PRINTED = {
    "pydantic-ai": rb"(?:ModelRequest|ModelResponse)\(parts=|AgentRunResult\(",
    "Google ADK": rb"Event\((?:model_version|content)=|model_version=|id='[^']*' app_name=",
    "AutoGen": rb"(?:TaskResult\()?messages=\[TextMessage\(|TextMessage\(|(?:id='[^']*' )?source='",
    "smolagents": rb"(?:Task|Action|Planning)Step\(|RunResult\(output=",
    "MLflow": rb"Trace\((?:trace|request)_id=",
    "LangChain": rb"(?:Human|System|AI)Message\(|content=['\"]",
    "LangGraph": rb"\{['\"]messages['\"]:\s*\[\s*(?:HumanMessage\(|\"content=)|StateSnapshot\(",
    "LlamaIndex": rb"(?:ChatMessage|AgentOutput)\(",
    "OpenAI Agents SDK": rb"RunResult(?:Streaming)?(?::|\(input=)|(?:MessageOutput|ToolCall)Item\(",
    "Agent Framework": rb"<agent_framework\.",
    "Strands": rb"AgentResult\(stop_reason=",
    "CrewAI": rb"(?:Crew|Task)Output\(",
    "LiteLLM": rb"ModelResponse\(id=",
}
_OTHER_TEXTS = {
    rb"SQLite format 3\0": "this file is a SQLite database; export the run as JSON, as docs/recording.md shows",
    rb"\s*# aider chat started at": "this is Aider's chat history, which is Markdown and records no tool calls",
    rb"\*\*User:\*\*": f"this looks like a task that Cline exported as Markdown; {_CLINE}",
    rb"\[?\{'(?:role|type|messages|content)': (?!\[Human)": "this is Python's text of the data; save it with json.dump",
    rb"(?:trace|request)_id,trace,": f"this looks like MLflow's traces as CSV; save one with: {SAVED_WITH['MLflow']}",
}
# Keys that one record has all of, or with "-" lacks; what it then is; and whose line saves it or what else to do.
_SHAPES = (
    ("event_kind", "pydantic-ai's stream events", "pydantic-ai"),
    ("event timestamp working_start", "Inspect's events without their sample", "Inspect"),
    ("projectID directory title", "a session of OpenCode's without its messages", "OpenCode"),
    ("sessionID messageID type", "one part of a message of OpenCode's", "OpenCode"),
    ("sessionID role time -content -parts -text", "a message of OpenCode's without its parts", "OpenCode"),
    ("execution_status workspace agent", "OpenHands' state without its events", "OpenHands"),
    ("query expected_tool_use", "what an eval set of Google ADK's expects", "Google ADK"),
    ("provider component_type config", "a configuration of AutoGen's", "AutoGen"),
    ("class tools prompt_templates", "a configuration of smolagents'", "smolagents"),
    ("trace_id trace_location", "an MLflow trace without its spans", "MLflow"),
    ("request_id request_metadata", "an MLflow trace without its spans", "MLflow"),
    ("agentType toolUseId", "a note on a subagent of Claude Code's", "check the session's .jsonl file"),
    ("task tokensIn totalCost", "Cline's list of tasks", _CLINE),
    ("instance_id model_patch", "a patch for SWE-bench", "check the agent's trajectory"),
)
# Words that give a framework away, wherever they stand in a record.
_TELLTALES = {
    "pydantic-ai": "part_kind",
    "Google ADK": "invocationId invocation_id appName app_name",
    "AutoGen": "models_usage llm_context agent_states",
    "smolagents": "model_output_message step_number",
    "MLflow": "mlflow.spanType mlflow.traceRequestId mlflow.traceInputs",
    "LangGraph": "langgraph_node checkpoint_ns checkpoint_id",
    "LangChain": "response_metadata additional_kwargs lc_kwargs",
    "LlamaIndex": "block_type current_agent_name",
    "LiteLLM": "litellm_call_id litellm_params",
    "CrewAI": "tasks_output json_dict",
    "Agent Framework": "usage_details service_session_id",
    "OpenAI Agents SDK": "raw_item raw_responses",
    "Strands": "conversation_manager_state accumulated_usage",
    "Vercel AI SDK": "providerMetadata toolInvocations",
    "Inspect": "model_usage eval_id",
    "OpenCode": "sessionID",
    "OpenHands": "tool_call_metadata llm_response_id",
    "Claude Code": "parentUuid parent_tool_use_id",
    "Cursor": "bubbleId composerId",
}


def refusing_other_text(stream: BinaryIO) -> BinaryIO:
    """Raises UnreadableError if it opens as one of the files do that are known to be no trace."""
    head, stream = peek(stream, _HEAD)
    if re.match(rb'[\s\[]*\{\s*"(?!messages":\s*\[\s*"content=)', head):
        return stream
    for opening, message in _OTHER_TEXTS.items():
        if re.match(opening, head):
            raise UnreadableError(message)
    for name, opening in _PRINTED.items():
        if re.match(rb'[\s\["]*(?:%b)' % opening, head):
            raise UnreadableError(f"this looks like {name} objects as Python prints them; {_advice(name)}")
    return stream


def advice_on(record: dict[str, Any]) -> str | None:
    """For a record that no format reads."""
    if (shape := shape_of(record)) is not None:
        return shape
    words = {leaf for leaf in leaves(record) if type(leaf) is str}
    name = next((name for name, telltales in _TELLTALES.items() if not words.isdisjoint(telltales.split())), None)
    return None if name is None else f"it looks like data from {name}; {_advice(name)}"


def shape_of(record: dict[str, Any]) -> str | None:
    """With the advice, if it is known to hold no run, though it may have a role or a type as messages do."""
    for keys, what, whose in _SHAPES:
        if all((key.removeprefix("-") in record) != key.startswith("-") for key in keys.split()):
            return f"it looks like {what}; {_advice(whose)}"
    return None


def _advice(whose: str) -> str:
    return f"save the run with: {SAVED_WITH[whose]}" if whose in SAVED_WITH else whose
