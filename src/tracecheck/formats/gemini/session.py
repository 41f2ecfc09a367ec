"""One Gemini CLI session, as what happened: a rewind or a compaction erases nothing."""

from collections import OrderedDict
from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader
from tracecheck.formats.common import SUBAGENT_ELSEWHERE, answer
from tracecheck.formats.gemini.parts import outcome_of, spoken_text, usage_of, workspace_in
from tracecheck.trace.run import Run

REMEMBERED_IDS = 20_000
EARLIER_HISTORY = "this session starts from a copy of an earlier one, whose calls are not counted"
_FINISHED = frozenset({"success", "error", "cancelled"})
_INJECTED = (
    "<session_context>",
    "<hook_context>",
    "This is the Gemini CLI. We are setting up",
    "System: Please continue.",
)


class Session:
    """The journal writes a response again as its calls finish, so each is held until the next message begins."""

    def __init__(self, reader: Reader, run: Run) -> None:
        self.run = run
        self._reader = reader
        self._held: tuple[int, str, Any] | None = None
        self._held_id: Any = None
        # Calls and results that are parts of a message. They matter only if `toolCalls` never lists them.
        self._loose: dict[Any, tuple[int, str, dict[str, Any]]] = {}
        self._seen: OrderedDict[Any, None] = OrderedDict()
        self._summary_id: Any = None
        self._may_continue = self._interrupted = False

    def message(self, line: int, pointer: str, message: Any) -> None:
        kind = message["type"]
        if kind == "gemini":
            self._response(line, pointer, message)
        elif kind == "user":
            self._user(line, pointer, message)
        elif kind in ("info", "warning", "error"):
            text = spoken_text(message.get("content"))
            unanswered = kind == "error" and (self._held is None or "API Error" in text)
            self._interrupted |= unanswered or text.startswith("Request cancelled")
        elif kind not in self.run.trace.options.ignore_types:
            self.run.trace.skip(kind)
            if message.get("toolCalls"):
                self.run.hide("tool_calls", "a message of an unknown type holds calls")

    def snapshot_message(self, line: int, pointer: str, message: Any) -> None:
        """A message of a replaced history: a copy, unless it has usage of its own or opens the session."""
        key = message.get("id")
        if key in self._seen or key == self._held_id:
            return
        opening = self._held is None and not self.run.model_calls
        if message["type"] == "user" and "<state_snapshot>" in spoken_text(message.get("content")):
            if key != self._summary_id:
                self._summary_id = key
                self._release()
                self.run.compaction(line, pointer)
        elif message.get("tokens"):
            if len(self._seen) < REMEMBERED_IDS:  # beyond that, an id that looks new may only be forgotten
                self.message(line, pointer, message)
        elif opening and message["type"] == "user":
            self._user(line, pointer, {"id": key, "content": spoken_text(message.get("content"))})
        elif opening and message["type"] == "gemini":
            self.run.trace.warn(line, EARLIER_HISTORY)

    def close(self) -> None:
        self._release()
        self.run.close(ended=False if self._interrupted else None)

    def _response(self, line: int, pointer: str, message: Any) -> None:
        key = message.get("id")
        if key is None or key != self._held_id:
            self._release()
            self._interrupted = False
        self._held = (line, pointer, message)
        self._held_id = key

    def _user(self, line: int, pointer: str, message: Any) -> None:
        content = message.get("content")
        if type(content) is list and self._note_parts(line, pointer, content):
            return
        text = spoken_text(content)
        if not (content and self._is_new(message.get("id"))):
            return
        self._release()
        self._may_continue = False
        if text.startswith(_INJECTED):
            if cwd := workspace_in(text):
                self.run.meta.setdefault("cwd", cwd)
            self.run.system(line, pointer, text)
        elif self.run.meta.get("kind") == "subagent":
            self.run.system(line, pointer, text)
        else:
            self.run.user(line, pointer, text)

    def _note_parts(self, line: int, pointer: str, parts: list[Any]) -> bool:
        """Whether the message carries calls or results."""
        found = False
        for index, part in enumerate(parts):
            if type(part) is dict and (body := part.get("functionResponse") or part.get("functionCall")):
                found = True
                key = body.get("id") or body["name"]
                if key not in self._loose:
                    self._loose[key] = (
                        line,
                        f"{pointer}/content/{index}",
                        {"id": body.get("id"), "name": body["name"]},
                    )
                if "functionCall" in part:
                    self._loose[key][2]["args"] = body.get("args")
                else:
                    self._loose[key][2]["result"] = part
        return found

    def _release(self) -> None:
        if self._held is not None:
            line, pointer, message = self._held
            self._held = self._held_id = None
            try:
                self._push_response(line, pointer, message)
            except SHAPE_ERRORS as error:
                self._reader.reject(line, message, error, pointer)
        if self._loose:
            loose, self._loose = self._loose, {}
            for line, pointer, call in loose.values():
                if call["id"] not in self._seen:
                    self._push_call(line, pointer, call)

    def _push_response(self, line: int, pointer: str, message: Any) -> None:
        key, content, tokens = message.get("id"), message.get("content"), message.get("tokens")
        calls = message.get("toolCalls") or ()
        text = spoken_text(content)
        is_new = self._is_new(key)
        # If a notice comes between a response and its calls, the CLI files them under a message of their own.
        if is_new and not (self._may_continue and calls and not tokens and not text):
            self.run.model(line, pointer, text, message.get("model"), *usage_of(tokens))
        self._may_continue = not calls
        if is_new and type(content) is list:
            self._note_parts(line, pointer, content)
        for index, call in enumerate(calls):
            call_id = call.get("id")
            if self._loose:
                self._loose.pop(call_id, None)
                self._loose.pop(call.get("name"), None)
            if self._is_new(call_id or (key, index)) or is_new:
                self._push_call(line, f"{pointer}/toolCalls/{index}", call)

    def _push_call(self, line: int, pointer: str, call: Any) -> None:
        try:
            tool, result, status = call["name"], call.get("result"), call.get("status")
            started = self.run.call(line, pointer, tool, call.get("args"), call.get("id"))
            if result or status in _FINISHED:
                answer(started, line, pointer, *outcome_of(tool, result, status))
            if call.get("agentId"):
                self.run.trace.warn(line, SUBAGENT_ELSEWHERE)
        except SHAPE_ERRORS as error:
            self._reader.reject(line, call, error, pointer)

    def _is_new(self, key: Any) -> bool:
        seen = self._seen
        if key in seen:
            return False
        if key is not None:
            seen[key] = None
            if len(seen) > REMEMBERED_IDS:
                seen.popitem(last=False)
        return True
