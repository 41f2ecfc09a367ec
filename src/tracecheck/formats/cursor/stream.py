"""The output of `cursor-agent -p --output-format stream-json`."""

from typing import Any

from tracecheck._util.values import dig, first, other_keys
from tracecheck.formats.cursor.tools import SHELL, CursorCalls
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.shared.leftovers import account_quietly, spoken
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import MalformedError, amount, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_OF_ANY_EVENT = "type subtype session_id model_call_id timestamp_ms "
_MESSAGE = KnownKeys(_OF_ANY_EVENT, message=KnownKeys("role content"))
EVENTS = {
    "system": KnownKeys(_OF_ANY_EVENT + "apiKeySource cwd model permissionMode"),
    "user": _MESSAGE,
    "assistant": _MESSAGE,
    "thinking": KnownKeys(_OF_ANY_EVENT + "text"),
    "tool_call": KnownKeys(_OF_ANY_EVENT + "call_id tool_call"),
    "result": KnownKeys(_OF_ANY_EVENT + "duration_ms duration_api_ms is_error result request_id usage error"),
}
_SUFFIX = "ToolCall"
# Any other tool is its key with a capital.
_NAMES = {
    "edit": "Write",
    "ls": "LS",
    "mcp": "CallMcpTool",
    "semSearch": "SemanticSearch",
    "updateTodos": "TodoWrite",
}
# Cursor adds these to the model's arguments.
_ADDED = frozenset(
    {"toolCallId", "conversationId", "requestId", "simpleCommands", "parsingResult", "hasInputRedirect"}
    | {"hasOutputRedirect", "fileOutputThresholdBytes", "skipApproval", "timeoutBehavior", "hardTimeout"}
    | {"requestedSandboxPolicy", "closeStdin", "workingDirectory"}
)
_REFUSALS = ("rejected", "permissionDenied", "writePermissionDenied")
_TEXTS = ("content", "message", "modelVisibleError", "errorMessage", "error", "reason")


class CursorStream:
    def __init__(self, run: Recorder) -> None:
        self.run = run
        self.ended: bool | None = None
        self._calls = CursorCalls(run)
        self._open: dict[Any, list[Call]] = {}
        self._start: Origin | None = None
        self._texts: list[str] = []
        self._deltas: list[str] = []
        self._thoughts: list[str] = []
        self._response: Any = None
        self._takes_calls = False

    def take(self, at: Origin, kind: str, record: dict[str, Any]) -> None:
        run = self.run
        account_quietly(run, at, record, EVENTS[kind])
        if kind == "thinking":
            self._thoughts.append(text_of(record.get("text")))
        elif kind == "assistant":
            self._text(at, record)
        elif kind == "tool_call":
            self._tool_call(at, record)
        elif kind == "user":
            self._release()
            self._takes_calls = False
            run.user(at, spoken(run, at, record["message"]["content"], "user"))
        elif kind == "result":
            self._release()
            self.ended = record.get("subtype") == "success" and not record.get("is_error")
            self._totals(at, record.get("usage") or {}, amount(record.get("duration_ms")))

    def close(self) -> None:
        self._release()
        self.run.close(bool(self.ended))

    def _text(self, at: Origin, record: dict[str, Any]) -> None:
        """With --stream-partial-output, the pieces of a text are followed by the whole of it."""
        text = spoken(self.run, at, record["message"]["content"], "assistant")
        self._start, self._response = self._start or at, record.get("model_call_id")
        if "timestamp_ms" in record and self._response is None:
            self._deltas.append(text)
        else:
            pieces, self._deltas = "".join(self._deltas), []
            self._texts.append(text if text.startswith(pieces) else pieces + text)

    def _release(self) -> None:
        thoughts, self._thoughts = "".join(self._thoughts), []
        self.run.aside(self._start or self.run.last, "a thought", thoughts)
        if self._start is not None:
            start, text = self._start, "".join(self._texts + self._deltas)
            self._start, self._texts, self._deltas, self._takes_calls = None, [], [], True
            self.run.turn(start, text, self.run.meta.get("model"))

    def _tool_call(self, at: Origin, record: dict[str, Any]) -> None:
        call_id, phase = record.get("call_id") or record["tool_call"].get("toolCallId"), record["subtype"]
        if phase not in ("started", "completed"):
            self.run.unread(at, f"tool_call/{phase}", record)
            return
        tool, args, result = _parts(record["tool_call"])
        if phase == "started" or not self._open.get(call_id):
            response = record.get("model_call_id")
            is_same = response == self._response if response and self._response else self._takes_calls
            self._start, self._response = self._start or (None if is_same else at), response
            self._release()
            self._open.setdefault(call_id, []).append(self._calls.record(at, tool, args, call_id))
        if phase == "completed":
            self._takes_calls = False
            call = self._open[call_id].pop(0)
            if not self._open[call_id]:
                del self._open[call_id]
            self._result(at, call, result)

    def _result(self, at: Origin, call: Call, result: Any) -> None:
        """Its one object is named after the outcome."""
        run = self.run
        outcomes = [item for item in result.items() if type(item[1]) is dict] if type(result) is dict else []
        if not outcomes:
            if not result:
                run.lacks("tool_outputs", "a call completed with no result")
            run.result_without_outcome(at, call, result or None)
            return
        outcome, body = next((one for one in outcomes if one[0] != "sandboxPolicy"), outcomes[0])
        ok, output = outcome == "success" and not body.get("isError"), _output(body)
        if ok and call.tool == SHELL and result.get("isBackground"):
            run.launched(at, call, output)
        else:
            run.result(at, call, output, ok and not body.get("exitCode"), denied=outcome in _REFUSALS or None)

    def _totals(self, at: Origin, usage: dict[str, Any], milliseconds: float | None) -> None:
        """`inputTokens` leaves out the cache."""
        read, cached = token_count(usage.get("inputTokens")), token_count(usage.get("cacheReadTokens"))
        if read is not None:
            read += (cached or 0) + (token_count(usage.get("cacheWriteTokens")) or 0)
        self.run.totals(at, read, usage.get("outputTokens"), cached, seconds=milliseconds and milliseconds / 1000)


def _parts(tool_call: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The tool, its arguments and its result."""
    if function := tool_call.get("function"):
        return function["name"], function.get("arguments"), function.get("result")
    key = next((key for key in tool_call if key.endswith(_SUFFIX)), None)
    if key is None:
        raise MalformedError('"tool_call" names no tool')
    name, body = key.removesuffix(_SUFFIX), tool_call[key]
    args = body.get("args")
    if type(args) is dict:
        folder = args.get("workingDirectory")
        args = other_keys(args, _ADDED) | ({"working_directory": folder} if folder else {})
    return _NAMES.get(name) or name[:1].upper() + name[1:], args, body.get("result")


def _output(body: dict[str, Any]) -> Any:
    if "stdout" in body or "stderr" in body:
        return body.get("interleavedOutput") or text_of([body.get("stdout"), body.get("stderr")])
    said = first(body, *_TEXTS)
    if type(said) is list:  # an MCP server's blocks
        return text_of([dig(block, "text", "text") or block for block in said])
    return said if type(said) is str else body
