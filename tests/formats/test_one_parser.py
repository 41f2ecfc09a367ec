"""The same content gives the same steps in a list of messages, in a span and in a transcript."""

import pytest

from helpers import timelines
from tracecheck.trace.events import Result

TEXT = {"type": "text", "text": "Done."}
REPLIES = {
    "MCP connector": (
        {"type": "mcp_tool_use", "id": "c", "name": "rm", "input": {"all": True}},
        {"type": "mcp_tool_result", "tool_use_id": "c", "is_error": True, "content": "no"},
    ),
    "return code": (
        {"type": "server_tool_use", "id": "c", "name": "rm", "input": {"all": True}},
        {"type": "bash_code_execution_tool_result", "tool_use_id": "c", "content": {"type": "r", "return_code": 1}},
    ),
    "hosted item": ({"type": "mcp_call", "id": "c", "name": "rm", "arguments": '{"all":true}', "error": "no"},),
}


def as_list(blocks):
    return [{"role": "assistant", "content": blocks}]


def as_span(blocks):
    outputs = {"role": "assistant", "content": blocks}
    return [{"id": "r", "trace_id": "r", "run_type": "llm", "start_time": 1, "end_time": 2, "outputs": outputs}]


def as_transcript(blocks):
    return [{"type": "assistant", "sessionId": "s", "message": {"id": "m", "content": blocks}}]


@pytest.mark.parametrize("shape", [as_list, as_span, as_transcript])
@pytest.mark.parametrize("blocks", REPLIES.values(), ids=REPLIES)
def test_a_call_that_the_provider_ran_and_that_failed(shape, blocks):
    (timeline,) = timelines(shape([*blocks, TEXT]))
    results = [event for event in timeline.events if isinstance(event, Result)]
    assert [(one.call.tool, one.call.args, one.ok, one.answered) for one in results] == [
        ("rm", {"all": True}, False, True)
    ]
    assert timeline.run.last_turn.text == "Done."
