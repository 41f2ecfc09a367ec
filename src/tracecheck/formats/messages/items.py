"""The items of the OpenAI Responses API that are not messages: calls and their outputs."""

from typing import Any

from tracecheck.formats.messages.message import Compaction, Message, Part, Result, first, output_of, request

_OUTPUTS = ("_call_output", "_call_result", "tool_search_output")
_FAILED = ("failed", "incomplete")


def read_item(kind: str, item: dict[str, Any]) -> Message | None:
    """None if this is no known type of item."""
    if kind.endswith("_call") and kind != "tool_call":
        return Message("assistant", call_parts(kind, item), fragment=True)
    if kind.endswith(_OUTPUTS):
        return Message("tool", [_output(item)])
    if kind == "reasoning":
        return Message("assistant", [], fragment=True)
    if kind == "compaction":
        return Message("tool", [Compaction()])
    return None


def call_parts(kind: str, item: dict[str, Any]) -> list[Part]:
    """A call and, if the server ran it, its result."""
    call_id = item.get("call_id") or item.get("callId")
    tool = item.get("name") or kind.removesuffix("_call")
    if kind == "function_call":
        return [request(item["name"], item.get("arguments"), call_id)]
    if kind == "custom_tool_call":
        return [request(tool, {"input": item.get("input")}, call_id)]
    args = first(item, "arguments", "action", "operation")
    if args is None:
        args = {key: item[key] for key in ("actions", "queries", "code", "revised_prompt") if item.get(key)} or None
    if call_id is not None or kind == "tool_search_call":
        return [request(tool, args, call_id)]
    output = first(item, "error", "output", "outputs", "results")
    ok = not item.get("error") and item.get("status") not in _FAILED
    return [request(tool, args, item.get("id")), Result(item.get("id"), output_of(output), ok)]


def _output(item: dict[str, Any]) -> Result:
    kind, output = item["type"], item.get("output")
    ok = None
    if item.get("status") == "failed":
        ok = False
    elif kind == "apply_patch_call_output" and item.get("status") == "completed":
        ok = True
    elif kind == "shell_call_output" and type(output) is list:
        ok = all(command["outcome"].get("exit_code", command["outcome"].get("exitCode")) == 0 for command in output)
        output = "\n".join(text for command in output for key in ("stdout", "stderr") if (text := command.get(key)))
    elif type(output) is dict and output.get("type") == "text":
        output = output.get("text")
    call_id = first(item, "call_id", "callId") or (item.get("id") if kind == "local_shell_call_output" else None)
    return Result(call_id, output_of(output), ok)
